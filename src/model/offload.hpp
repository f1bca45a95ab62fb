// What a process did with OpenMP's target constructs, and the runtimes and libraries involved.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/vocabulary.hpp"
#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

using format::Construct;
using format::LibraryKind;

struct Library {
  LibraryKind kind{};
  ModuleId module{};
  bool operator==(const Library&) const = default;
};

struct LoadFailure {
  ModuleId module{};  // its path is the one that the program asked for
  std::string text;   // the dynamic loader's message
  StackId stack{};
};

// A request for a GPU that got none.
struct GpuRefusal {
  std::string function;
  std::string error;
  StackId stack{};
};

struct UntracedProgram {
  format::Obstacle obstacle{};
  std::string path;
  bool operator==(const UntracedProgram&) const = default;
};

// See format::OffloadSetup.
struct OffloadSetup {
  format::Toolchain toolchain{};
  uint32_t devices = 0;
  bool plugin_loaded = false;
  bool driver_loaded = false;
  bool names_host = false;
  std::string runtime;
  std::string displaced;
  std::string plugin;
};

enum class Placement : uint8_t {
  kDevice,
  kHost,
  kHostByChoice,
  kRefused,  // the runtime ended the program instead
};

// The runs of one construct, from one stack, with one outcome.
struct ConstructRuns {
  Construct construct{};
  StackId stack{};
  ModuleId module{};
  Placement placement{};
  int32_t device = 0;           // the device number that was requested
  std::optional<size_t> setup;  // none if no runtime was called
  bool has_image = false;
  bool names_device = false;
  bool image_rejected = false;
  bool is_shown = true;

  uint64_t runs = 0;
  uint64_t timed_runs = 0;
  uint64_t total_ns = 0;
  uint32_t most_teams = 0;  // 0 if unknown

  uint64_t mapped_bytes = 0;  // named in its clauses, whether or not they had to be copied
  uint64_t to_device_bytes = 0;
  uint64_t from_device_bytes = 0;
  uint64_t copies = 0;
  uint64_t launches = 0;
  std::vector<uint32_t> kernels;  // indexes into Process::work
  uint64_t kernel_ns = 0;
  // The most memory that was mapped on a device while the region ran on the host.
  uint64_t bytes_left_on_device = 0;
  // The host addresses that have been the largest array of a run's map(to:) clauses.
  static constexpr size_t kMostArrays = 256;
  std::set<format::Handle> largest_arrays;
  // Of the arrays that were compared, the bytes of those that the host had and had not changed.
  uint64_t changed_bytes = 0;
  uint64_t unchanged_bytes = 0;
};

// The function names that a construct's device memory is attributed to.
inline constexpr const char* kEnterDataFunction = "omp target enter data";
inline constexpr const char* kMapFunction = "omp target map";

}  // namespace gpuwhy::model
