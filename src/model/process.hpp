// What one process did: all that the rules and the reports read.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/records.hpp"
#include "model/command_pattern.hpp"
#include "model/device_use.hpp"
#include "model/history.hpp"
#include "model/kernel_counters.hpp"
#include "model/offload.hpp"
#include "model/profile.hpp"
#include "model/work_times.hpp"

namespace gpuwhy::model {

using format::CommandKind;
using format::ErrorKind;
using format::Role;

struct Device {
  std::string name;
  uint64_t memory_bytes = 0;
  uint64_t max_allocation_bytes = 0;
  bool uses_host_memory = false;
  format::DeviceUnits units;
};

struct ApiFunction {
  std::string api;
  std::string name;
  Role role{};
  uint64_t calls = 0;
  uint64_t failed = 0;
  uint64_t total_ns = 0;
  // The part of those that is in view.
  uint64_t shown_calls = 0;
  uint64_t shown_failed = 0;
  uint64_t shown_ns = 0;
};

struct Launch {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t registers;  // for each thread; 0 if it and the local memory are unknown
  uint32_t local_bytes;
  uint64_t shared_bytes;

  [[nodiscard]] double threads() const {
    return static_cast<double>(grid[0]) * grid[1] * grid[2] * block[0] * block[1] * block[2];
  }
};

inline CommandKind direction_of(bool from_device, bool to_device) {
  if (from_device) return to_device ? CommandKind::kDeviceToDevice : CommandKind::kDeviceToHost;
  return to_device ? CommandKind::kHostToDevice : CommandKind::kHostToHost;
}

// One kernel, or the transfers of one kind and size class.
struct Work {
  CommandKind kind{};
  std::string api;
  std::string name;
  uint64_t calls = 0;
  uint64_t bytes = 0;
  WorkTimes times;
  std::optional<Launch> largest_launch;
  bool is_shown = true;     // what is out of view is counted apart
  uint64_t latency_ns = 0;  // from the enqueue to the start, summed over those that were timed
  uint32_t device = 0;
  KernelCounters counters;
};

// Where a process's resident memory was when it was greatest. The parts add up to `rss_bytes`.
struct HostSplit {
  uint64_t rss_bytes = 0;
  uint64_t program_bytes = 0;
  uint64_t driver_bytes = 0;
  uint64_t allocator_bytes = 0;  // freed, but kept by malloc
  uint64_t file_bytes = 0;       // code and mapped files
  uint64_t gpuwhy_bytes = 0;
  uint64_t unexplained_bytes = 0;
};

// A stack's part of some total.
struct Share {
  StackId stack{};
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// The commands that were enqueued and had not finished, at the worst moment.
struct Backlog {
  uint64_t peak_pending = 0;
  double bytes_per_command = 0;  // 0 if memory was not seen to grow with them
  std::vector<Share> enqueues;
  // How often the program waited for a backlog of about that size, and then built another.
  uint64_t repeats = 0;
};

// The buffers that the program had released and pending commands still held, at the worst moment.
struct DeferredMemory {
  uint64_t peak_bytes = 0;
  uint64_t buffers = 0;
  uint64_t pending = 0;
  bool in_host_memory = false;
  std::vector<Share> enqueues;
};

// What --fix backlog did.
struct Throttling {
  uint32_t asked_window = 0;  // see format::kChosenWindow
  uint64_t window = 0;        // the last at which a hold ended well
  uint64_t holds = 0;
  uint64_t held_ns = 0;
  StackId stack{};                                    // of the last hold
  std::map<format::Hold::Obstacle, uint64_t> stalls;  // the holds that gave up
  uint64_t stalled_ns = 0;

  void add(const format::Hold& hold, StackId at);
};

// Who held a device's memory when an allocation failed.
struct MemoryAccount {
  Device device;
  uint64_t requested_bytes = 0;
  uint64_t largest_request_bytes = 0;  // of one buffer among those
  uint64_t used_bytes = 0;       // in buffers that a command has used, which surely have memory
  uint64_t untouched_bytes = 0;  // in other buffers, apart from those requested
  uint64_t deferred_bytes = 0;   // the part of used_bytes that only pending commands hold
  uint64_t address_space_bytes = 0;
  uint64_t address_space_limit_bytes = 0;
  std::vector<Share> holders;    // largest first
  std::vector<Share> requested;  // for a command: the buffers that it was the first to use
  // Where the driver says what is free, this takes the place of the figures on buffers.
  std::optional<CardAccount> card;
};

// The failures of one function, with one error, at one stack.
struct Failure {
  std::string function;
  std::string error;
  std::string kernel;
  Role role{};
  ErrorKind kind{};
  ObjectKind product{};
  StackId stack{};
  uint64_t calls = 0;
  uint64_t first_ns = 0;

  // A call that failed for want of what an earlier one should have made is an echo of that one.
  bool is_echo = false;
  uint64_t echoes = 0;

  // What the program did next, which tells probing from loss.
  uint64_t streaks = 0;  // runs of failures with no launch of the kernel between them
  uint64_t launches_here = 0;
  uint64_t launches_before = 0;  // of the same kernel, from anywhere, up to the last failure
  uint64_t launches_after = 0;
  bool commands_followed = false;
  bool build_followed = false;
  bool outgrew_last_allocation = false;  // which was smaller, and came from the same stack
  uint64_t retried_calls = 0;            // for memory: the next attempt at the same thing succeeded
  uint64_t times_caught =
      0;  // a pool raised it, and the program came back to that line and went on

  uint64_t commands_before = 0;          // when the account was taken
  std::optional<MemoryAccount> account;  // for the first failure that was not retried
};

enum class Ending : uint8_t { kUnknown, kExited, kSignalled, kReplaced, kRunning };

struct Process {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::optional<size_t> parent;  // its place in the run
  std::string host;
  std::string executable;
  std::vector<std::string> command;
  std::optional<uint32_t> rank;  // a rank's children have it too
  uint32_t job_size = 0;
  bool ranked_by_scheduler = false;
  std::map<std::string, std::string> variables;
  std::vector<Library> libraries;
  std::vector<UntracedProgram> untraced;
  format::HeapMode heap{};
  format::TimingMode timing{};
  std::string counted;            // the kernels whose hardware counters were asked for
  uint64_t counters_cost_ns = 0;  // by which reading them held it up

  uint64_t start_unix_ns = 0;
  uint64_t duration_ns = 0;
  Ending ending = Ending::kUnknown;
  uint32_t status = 0;  // the exit status, or the signal
  bool cut = false;
  uint32_t stop_errno = 0;
  uint64_t dropped_records = 0;
  std::map<format::NoticeKind, std::string> notices;

  uint64_t peak_rss_bytes = 0;
  uint64_t peak_device_bytes = 0;
  std::optional<uint64_t> available_bytes;  // on the machine, at the peak of RSS
  HostSplit split;

  std::vector<Device> devices;
  std::vector<ApiFunction> functions;
  std::vector<Work> work;
  History history;
  CommandPattern pattern;
  Backlog backlog;
  DeferredMemory deferred;
  std::vector<Failure> failures;
  std::vector<DeviceLine> device_lines;  // the greatest peak first
  std::vector<PoolUse> pools;            // each figure at its own peak
  std::vector<Regrowth> regrowths;
  std::vector<OffloadSetup> setups;
  std::vector<ConstructRuns> constructs;
  Profile profile;
  std::string iteration_range;  // which Epoch::iterations counts
  Throttling throttling;
  uint64_t detail_from_ns = 0;                 // before this, only totals are left
  std::map<uint32_t, uint32_t> child_signals;  // by pid: what ended the children that it waited for
  std::map<uint64_t, uint32_t> shell_signals;  // by Unix time: likewise, in system and pclose
  std::optional<std::string> region;           // the name of the view's, if it was found

  [[nodiscard]] uint64_t launches() const {
    uint64_t calls = 0;
    for (const Work& kind : work) calls += kind.kind == CommandKind::kKernel ? kind.calls : 0;
    return calls;
  }

  // Then what the host and the device waited for says little about the program.
  [[nodiscard]] bool is_slowed_by_counters() const {
    return 20 * static_cast<double>(counters_cost_ns) > static_cast<double>(profile.working_ns);
  }

  // An MPI's launcher and ranks list the devices as they start, which is not the program's doing.
  [[nodiscard]] bool only_lists_devices() const;
  [[nodiscard]] bool calls_gpu() const { return !functions.empty() && !only_lists_devices(); }

  // It ended in good order, and its recording is all there.
  [[nodiscard]] bool is_complete() const {
    return (ending == Ending::kExited || ending == Ending::kReplaced) && !cut && stop_errno == 0;
  }
};

}  // namespace gpuwhy::model
