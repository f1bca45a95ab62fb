// What one process did: all that the rules and the reports read.
#pragma once

#include "model/failure.hpp"
#include "model/host/samples.hpp"
#include "model/loops/loops.hpp"
#include "model/memory/history.hpp"
#include "model/memory/memory_curve.hpp"
#include "model/offload.hpp"
#include "model/profile.hpp"

namespace gpuwhy::model {

enum class Ending : uint8_t { kUnknown, kExited, kSignalled, kReplaced, kRunning, kDetached };

struct Process {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::optional<size_t> parent;  // an index into Run::processes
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
  uint64_t counters_cost_ns = 0;  // how long reading the counters delayed the process

  uint64_t start_unix_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t last_child_ns = 0;  // when it last started a child
  uint64_t python_end_ns = 0;  // the first free after Python's interpreter had ended, or 0
  Ending ending = Ending::kUnknown;
  uint32_t status = 0;  // the exit status, or the signal
  bool cut = false;
  uint32_t stop_errno = 0;
  uint64_t dropped_records = 0;
  std::map<format::NoticeKind, std::string> notices;

  HostUse host_memory;
  DeviceUse device_memory;
  std::vector<Device> devices;
  std::vector<ApiFunction> functions;
  std::vector<Work> work;
  History history;
  MemoryCurve host_curve;  // these two are empty unless the view is for plots
  MemoryCurve device_curve;
  std::vector<Beat> beats{1};
  std::vector<Loop> loops;
  uint64_t set_up_ns = 0;  // time in imports and waits (such as downloads) before the first loop
  Backlog backlog;
  DeferredMemory deferred;
  std::vector<Failure> failures;
  std::vector<OffloadSetup> setups;
  std::vector<ConstructRuns> constructs;
  Profile profile;
  std::string iteration_range;  // what --iteration named, if there was such a range
  Throttling throttling;
  uint64_t detail_from_ns = 0;  // before this, only totals are left
  // By pid: the signals that ended children it waited for.
  std::map<uint32_t, uint32_t> child_signals;
  std::map<uint64_t, uint32_t> shell_signals;  // by Unix time: the same, for system and pclose
  std::optional<std::string> region;           // the name of View::region, if it was found
  HostSamples samples;
  std::optional<HostRefusal> host_refusal;
  std::optional<OomKill> oom_kill;
  uint32_t cores = 0;  // how many it was allowed to use at its start; 0 if unknown
  std::vector<LoadFailure> load_failures;
  std::optional<GpuRefusal> gpu_refusal;  // the first
  bool was_granted_gpu = false;
  int64_t earlier_releases = 0;  // releases of device blocks and handles with no recorded creation
  std::optional<HostFault> host_fault;
  std::optional<ScriptError> script_error;
  std::optional<MapConflict> map_conflict;
  std::string device_assertion;  // see format::DeviceAssertion

  [[nodiscard]] const Beat& beat(BeatId id) const { return beats[static_cast<size_t>(id)]; }
  // The stacks that this process holds references to. They may leave the StackTable once released.
  [[nodiscard]] std::vector<StackId> held_stacks() const {
    std::vector<StackId> held = history.host_stacks();
    for (const HostSample& sample : samples.all) held.push_back(sample.stack);
    return held;
  }
  [[nodiscard]] uint64_t launches() const {
    uint64_t calls = 0;
    for (const Work& kind : work) calls += kind.kind == CommandKind::kKernel ? kind.calls : 0;
    return calls;
  }

  struct DeviceLoad {
    uint64_t launches = 0;
    uint64_t transfers = 0;
    uint64_t kernel_ns = 0;
  };
  [[nodiscard]] DeviceLoad load_of(size_t device) const;
  [[nodiscard]] bool is_warm_up(const Loop& loop) const {
    return std::ranges::any_of(loops, [&](const Loop& other) { return loop.warms_up(other); });
  }
  [[nodiscard]] bool is_part_of_another(const Loop& loop) const {
    return std::ranges::any_of(loops, [&](const Loop& other) { return is_part_of(loop, other); });
  }
  // Whether `time_ns` is within a single forward pass of a model that ended by running out of
  // memory.
  [[nodiscard]] bool is_in_fatal_pass(uint64_t time_ns) const {
    return std::ranges::any_of(failures, [&](const Failure& failure) {
      const auto* card =
          failure.account && failure.account->card ? &*failure.account->card : nullptr;
      return card != nullptr && card->pass.is_single() && card->pass.start_ns <= time_ns &&
             time_ns <= failure.first_ns;
    });
  }
  // If true, what the process created and did before the recording began is unknown.
  [[nodiscard]] bool was_attached() const {
    return notices.contains(format::NoticeKind::kAttached);
  }
  [[nodiscard]] bool is_timed_by_events() const {
    return notices.contains(format::NoticeKind::kTimesNeedCupti);
  }
  // Only an OpenACC region records an OffloadSetup without also recording a construct.
  [[nodiscard]] bool has_run_openacc() const { return !setups.empty() && constructs.empty(); }
  // If true, the waiting times of the host and the device say little about the program.
  [[nodiscard]] bool is_slowed_by_counters() const {
    return 20 * static_cast<double>(counters_cost_ns) > static_cast<double>(profile.working_ns);
  }

  // Whether this is an MPI launcher or rank whose only GPU calls list the devices. MPI does that at
  // start-up, so it is not GPU use by the program.
  [[nodiscard]] bool only_lists_devices() const;
  [[nodiscard]] bool calls_gpu() const { return !functions.empty() && !only_lists_devices(); }
  // Whether the process made a GPU object or gave a command. Asking which devices exist is neither.
  [[nodiscard]] bool has_used_device() const;

  [[nodiscard]] bool has_ended_well() const { return ending == Ending::kExited && status == 0; }
  // The process exited or called exec, and its recording is complete.
  [[nodiscard]] bool is_complete() const {
    return (ending == Ending::kExited || ending == Ending::kReplaced) && !cut && stop_errno == 0;
  }
};

// The records that say what a process is and how it ended.
void describe(Process& process, const format::Process& record);
void describe(Process& process, const format::Exit& record);
void describe(Process& process, const format::Notice& record);
void describe(Process& process, const format::Variable& record);
void describe(Process& process, const format::Untraced& record);
void describe(Process& process, const format::ChildSignalled& record, uint64_t time_ns);

// Each argument in `text` ends in a NUL.
std::vector<std::string> split_arguments(std::string_view text);

}  // namespace gpuwhy::model
