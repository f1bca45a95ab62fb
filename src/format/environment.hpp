// How the launcher tells the collector what to do: variables that the whole process tree inherits.
#pragma once

#include <array>
#include <string_view>

namespace gpuwhy::format {

inline constexpr std::string_view kVariablePrefix = "GPUWHY_RUN_";
inline constexpr const char* kFolderVariable = "GPUWHY_RUN_FOLDER";  // where recordings go
inline constexpr const char* kHeapVariable = "GPUWHY_RUN_HEAP";      // a HeapMode, as a digit
inline constexpr const char* kTimingVariable = "GPUWHY_RUN_TIMING";  // a TimingMode, as a digit

inline constexpr std::string_view kCollectorFileName = "libgpuwhy_collector.so";
// Lists of libraries, separated by colons, that the collector must be in.
inline constexpr std::array<std::string_view, 2> kLibraryListVariables = {"LD_PRELOAD",
                                                                          "OPENCL_LAYERS"};
// The one library that the CUDA driver loads as it starts. Another profiler's is left in place.
inline constexpr const char* kCudaInjectionVariable = "CUDA_INJECTION64_PATH";

}  // namespace gpuwhy::format
