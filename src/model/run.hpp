#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/host_clocks.hpp"
#include "model/process.hpp"
#include "model/recordings.hpp"
#include "model/result_folder.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {

// One or more results, read as one.
struct Run {
  struct Result {
    std::string path;
    Manifest manifest;  // for a job: its longest time, and the ending of the first rank that failed
    std::vector<Manifest> ranks;
  };
  std::vector<Result> results;
  std::vector<Process> processes;
  StackTable stacks;
  View view;
  HostClocks clocks;
  std::vector<Machine> machines;  // saved only where they bear on a finding
  // The regions that Clang compiled for the host alone, which may have run with no recorded call.
  std::map<ModuleId, std::vector<StackId>> host_only_regions;
  std::map<ModuleId, StackId> ignored_directives;  // see Binary::ignored_directive
  // The lines of the user's scripts that may hold a setting which explains a finding. They are not
  // known to have run.
  std::vector<StackId> script_settings;
  Absences absent;
  bool symbols_damaged = false;
  bool symbols_unsaved = false;

  // The process's own machine if that was saved, else another host of the run, else null.
  [[nodiscard]] const Machine* machine_of(const Process& process) const;
  // The module that called the GPU runtime at that stack, if the user built it. Otherwise unknown.
  [[nodiscard]] ModuleId launcher_of(StackId stack) const;
  // Whether each command was seen to end, on every rank that is here.
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] bool has_launches() const;
  [[nodiscard]] bool was_attached() const {
    return std::ranges::any_of(results,
                               [](auto& each) { return each.manifest.attached_pid.has_value(); });
  }
  // The last program of the process that gpuwhy attached to. Null if it has no recording.
  [[nodiscard]] const Process* attached_process(const Manifest& manifest) const;
  [[nodiscard]] uint64_t start_ns_of(const Process& process) const {
    return clocks.since_start(process.host, process.start_unix_ns);
  }
};

// The most host memory that the processes on any one host had at once, with shared pages counted
// once. 0 for older results, which did not record it.
uint64_t peak_job_bytes(const Run& run);

// When the earliest of the results was started, which is the zero of a timeline.
uint64_t start_unix_ns_of(const std::vector<ResultFolder>& folders);

// Called with the share of the work that is done, from 0 to 1.
using ProgressCallback = std::function<void(double)>;

// Compresses the recordings of processes that have ended on this machine, unless the launcher or
// another reader is at work on them.
void pack_recordings(const ResultFolder& folder,
                     const std::function<void(uint64_t)>& on_progress = {});

// Reads the results, and finishes any that nobody finished: it compresses the recordings of
// processes that have ended and saves their symbols. A folder that is not the user's own, or
// cannot be written, is only read.
Run load_run(const std::vector<ResultFolder>& folders, View view = {},
             const ProgressCallback& on_progress = {}, EarlierFiles earlier_files = {});

// A result that is read again and again while it grows. Each record is played once, and nothing is
// written.
class LiveRun {
 public:
  explicit LiveRun(const ResultFolder& folder);
  LiveRun(const LiveRun&) = delete;
  LiveRun& operator=(const LiveRun&) = delete;
  ~LiveRun();

  // The returned Run is valid until the next call.
  const Run& update();
  // Whether, at the last update, any process was running, or may have been on another host.
  [[nodiscard]] bool is_running() const { return is_running_; }

 private:
  struct Followed;

  std::filesystem::path path_;
  Run run_;
  std::map<std::string, std::unique_ptr<Followed>> followed_;
  bool is_running_ = false;
};

}  // namespace gpuwhy::model
