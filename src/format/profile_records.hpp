// The records that say where time goes: pauses, the program's own markers, and what the hints need.
// The rules at the top of records.hpp hold here too.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "format/steering.hpp"
#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// A pause or a resume. While paused, everything is still recorded but nothing is timed, and the
// analysis leaves it out of its tables.
struct Steer {
  static constexpr uint8_t kTag = 42;
  Collection state{};
  Steerer by{};
  static void fields(auto& r, auto& io) { io(r.state, r.by); }
};

struct Marker {
  static constexpr uint8_t kTag = 43;
  enum Kind : uint8_t {
    kPush,  // these nest, within a thread and a domain
    kPop,
    kStart,  // these are matched by `id`, on any thread
    kEnd,
    kMark,
    kPast,        // a range that is over, and took `id` nanoseconds
    kThreadName,  // of thread `id`
  };
  Kind kind{};
  uint64_t id = 0;
  std::string_view domain;
  std::string_view name;
  static void fields(auto& r, auto& io) { io(r.kind, r.id, r.domain, r.name); }
};

// A region that the program profiles by itself is a start/end range in this domain. Region ids
// count up from kFirstRegionId, so they do not collide with NVTX's. ITT's ids are hashes.
inline constexpr std::string_view kRegionDomain = "gpuwhy";
inline constexpr uint64_t kFirstRegionId = uint64_t{1} << 48U;

// A gap between a thread's calls is recorded, with its CPU time, if it is at least this long.
inline constexpr uint64_t kLongGapNs = 200'000;

// The thread is entering an API call, after this long outside any.
struct HostGap {
  static constexpr uint8_t kTag = 44;
  uint64_t duration_ns = 0;
  uint64_t cpu_ns = 0;
  static void fields(auto& r, auto& io) { io(r.duration_ns, r.cpu_ns); }
};

// What a thread is doing. From kSleeping on, it is blocked in the kernel.
enum class ThreadActivity : uint8_t {
  kRunning,
  kWaitingForCore,
  kSleeping,
  kReading,  // a file, a pipe or a socket, or a page that is not in memory
  kWriting,
  kPolling,  // for a message on any of several descriptors
  kLocked,   // on a lock, a condition or another thread's end
  kWaitingForChild,
  kBlocked,  // in something else
};

// A sample of a thread's stack, which stands for `duration_us` of its time. Samples have their own
// lanes.
struct HostSample {
  static constexpr uint8_t kTag = 55;
  uint32_t tid = 0;
  StackSlot stack{};
  ThreadActivity activity{};
  uint64_t duration_us = 0;
  bool is_in_api_call = false;
  bool is_in_collection = false;  // Python's cycle collector was running, on any thread
  static void fields(auto& r, auto& io) {
    io(r.tid, r.stack, r.activity, r.duration_us);
    if (!io.has_more(r.is_in_api_call || r.is_in_collection)) return;
    io(r.is_in_api_call);
    io.trailing(r.is_in_collection);
  }
};

// The lane's last call waited for the device.
struct Wait {
  static constexpr uint8_t kTag = 45;
  StackSlot stack{};
  static void fields(auto& r, auto& io) { io(r.stack); }
};

// The lane's last call compiled or loaded device code.
struct Build {
  static constexpr uint8_t kTag = 46;
  StackSlot stack{};
  uint64_t hash = 0;  // of the code, the options and the device; 0 if unknown
  static void fields(auto& r, auto& io) { io(r.stack, r.hash); }
};

// What the lane's last command sent to the device.
struct Upload {
  static constexpr uint8_t kTag = 47;
  uint64_t offset = 0;  // in its target
  uint64_t sample_hash = 0;
  uint64_t whole_hash = 0;  // 0 if only the sample was read
  static void fields(auto& r, auto& io) { io(r.offset, r.sample_hash, r.whole_hash); }
};

// The launch size of the kernel in the lane's last Command, if that command is timed.
struct Shape {
  static constexpr uint8_t kTag = 48;
  uint64_t threads = 0;
  uint32_t group_threads = 0;  // 0 if the driver chooses
  static void fields(auto& r, auto& io) { io(r.threads, r.group_threads); }
};

// What kernels may write, if the API reports it. `writable` has a bit for each argument of a
// kernel, and is 0 for a read-only buffer.
struct Access {
  static constexpr uint8_t kTag = 49;
  Handle object{};
  uint64_t writable = 0;
  static void fields(auto& r, auto& io) { io(r.object, r.writable); }
};

// What hardware counters measure, each as a share of the most that the device could do.
enum class Gauge : uint8_t {
  kActivity,   // cycles in which a multiprocessor had a warp
  kOccupancy,  // warps, in those cycles
  kIssue,      // instructions, in those cycles
  kFloat32,
  kFloat64,
  kTensor,
  kLoadStore,  // the path to a multiprocessor's shared memory and first cache
  kCache,      // the device's last one
  kMemory,
};
inline constexpr size_t kGauges = 9;

// Three texts of NoticeKind::kNoCounters.
inline constexpr std::string_view kOldCupti = "old-cupti";
inline constexpr std::string_view kOldHeaders = "old-headers";
inline constexpr std::string_view kOldDriver = "old-driver";

// Three more for Level Zero. Any other text from Level Zero begins with the function that failed.
inline constexpr std::string_view kNoMetricsSwitch = "no-metrics-switch";
inline constexpr std::string_view kNoMetricGroup = "no-metric-group";
inline constexpr std::string_view kEmptyMetrics = "empty-metrics";

// The hardware counters of one launch.
struct Counters {
  static constexpr uint8_t kTag = 50;
  static constexpr uint32_t kWhole = 1'000'000;
  static constexpr uint32_t kNoMemoryBytes = 1U << 31U;
  static constexpr uint32_t bit_of(Gauge gauge) { return 1U << static_cast<unsigned>(gauge); }
  uint64_t launch = 0;        // from 1, among that kernel's launches of about that size
  uint64_t cost_ns = 0;       // how long the reading delayed the program
  uint64_t duration_ns = 0;   // 0 if the reading failed
  uint64_t memory_bytes = 0;  // read and written
  std::array<uint32_t, kGauges> shares{};
  uint32_t unmeasured = 0;  // a bit for each gauge that this device cannot give, and kNoMemoryBytes
  uint64_t cache_bytes = 0;  // read and written in the device's last cache; CUDA gives none
  std::string_view kernel;   // empty for the kernel of the lane's last StreamCommand
  static void fields(auto& r, auto& io) {
    io(r.launch, r.cost_ns, r.duration_ns, r.memory_bytes);
    for (auto& share : r.shares) io(share);
    io(r.unmeasured, r.cache_bytes, r.kernel);
  }
};

}  // namespace gpuwhy::format
