// How the launcher tells the collector what to do: variables that the whole process tree inherits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace gpuwhy::format {

inline constexpr std::string_view kVariablePrefix = "GPUWHY_RUN_";
inline constexpr const char* kFolderVariable = "GPUWHY_RUN_FOLDER";    // where recordings go
inline constexpr const char* kHeapVariable = "GPUWHY_RUN_HEAP";        // a HeapMode, as a digit
inline constexpr const char* kTimingVariable = "GPUWHY_RUN_TIMING";    // a TimingMode, as a digit
inline constexpr const char* kCompareVariable = "GPUWHY_RUN_COMPARE";  // a CompareMode, as a digit
inline constexpr const char* kSamplingVariable = "GPUWHY_RUN_SAMPLING";  // 1, to sample threads
inline constexpr const char* kSteeringVariable = "GPUWHY_RUN_STEERING";  // the parent's last change
inline constexpr const char* kWindowVariable = "GPUWHY_RUN_WINDOW";      // as in the Process record
inline constexpr const char* kProgramVariable = "GPUWHY_RUN_PROGRAM";    // gpuwhy itself
inline constexpr const char* kLauncherVariable = "GPUWHY_RUN_LAUNCHER";  // its socket
// The kernels whose hardware counters are read: kEveryKernel, or their names, a line each.
inline constexpr const char* kCountersVariable = "GPUWHY_RUN_COUNTERS";
inline constexpr std::string_view kEveryKernel = "*";
inline constexpr size_t kMaxCountedBytes = 2048;

inline constexpr std::string_view kCollectorFileName = "libgpuwhy_collector.so";
// `gpuwhy attach` makes a running process load this library and call this function with three
// consecutive strings: gpuwhy's version, the folder of recordings and the launcher's socket. The
// function returns null or an error message.
inline constexpr std::string_view kAttachFileName = "libgpuwhy_attach.so";
inline constexpr const char* kAttachFunction = "gpuwhy_attach";
// Lists of libraries, separated by colons, that the collector must be in.
inline constexpr std::array<std::string_view, 2> kLibraryListVariables = {"LD_PRELOAD",
                                                                          "OPENCL_LAYERS"};
// Each names the one library that an API loads as it starts. Another profiler's is left in place.
inline constexpr const char* kCudaInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr std::array<std::string_view, 3> kInjectionVariables = {
    kCudaInjectionVariable, "NVTX_INJECTION64_PATH", "INTEL_LIBITTNOTIFY64"};
inline constexpr std::string_view kTracingLayerSetting = "ZE_ENABLE_TRACING_LAYER=1";

// What the launchers of parallel jobs tell a rank. One launcher may start another, whose ranks
// inherit its variables, so the innermost comes first.
enum class Launcher : uint8_t { kTorch, kMpi, kPals, kSlurm };
struct RankVariables {
  Launcher launcher;
  const char* rank;
  const char* size;
  const char* mark = nullptr;  // must be set too
};
inline constexpr std::array kRankVariables = {
    RankVariables{Launcher::kTorch, "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    RankVariables{Launcher::kMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    RankVariables{Launcher::kMpi, "PMI_RANK", "PMI_SIZE"},
    // PALS gives only the number of ranks on the node.
    RankVariables{Launcher::kPals, "PALS_RANKID", "PALS_LOCAL_SIZE"},
    // A batch script has a SLURM_PROCID too, but no step.
    RankVariables{Launcher::kSlurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

inline constexpr std::array kLibgompPlugins = {"libgomp-plugin-nvptx.so.1",
                                               "libgomp-plugin-gcn.so.1"};

inline constexpr const char* kLaunchBlockingVariable = "CUDA_LAUNCH_BLOCKING";

// The variables that can keep work off a device.
inline constexpr std::array kDeviceVariables = {
    "OMP_TARGET_OFFLOAD", "OMP_DEFAULT_DEVICE", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
    "JAX_PLATFORMS",      "JAX_PLATFORM_NAME",  "OCL_ICD_VENDORS",      "ACC_DEVICE_TYPE"};

}  // namespace gpuwhy::format
