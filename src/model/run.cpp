#include "model/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "format/pack.hpp"
#include "format/run_control.hpp"
#include "model/follower.hpp"
#include "model/ranks.hpp"
#include "model/script_settings.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

class Progress {
 public:
  Progress(const ProgressCallback& callback, const std::vector<Recording>& recordings)
      : callback_(callback) {
    for (const Recording& recording : recordings) {
      total_bytes_ += static_cast<double>(recording.header.committed_bytes) *
                      (recording.should_pack() ? 1 + kPackingCost : 1);
    }
  }
  auto counter(double cost) {
    return [this, cost](uint64_t bytes) {
      done_bytes_ += cost * static_cast<double>(bytes);
      if (callback_) callback_(std::min(done_bytes_ / total_bytes_, 1.0));
    };
  }

  static constexpr double kPackingCost = 0.5;  // relative to the cost of analysing

 private:
  const ProgressCallback& callback_;
  double total_bytes_ = 1;
  double done_bytes_ = 0;
};

// A shell's child between fork and exec, or a wrapper script that ends in exec.
bool is_only_a_step(const Process& process) {
  constexpr uint64_t kLongStepNs = 1'000'000'000;
  return process.ending == Ending::kReplaced && process.functions.empty() &&
         process.constructs.empty() && process.profile.ranges.empty() && process.untraced.empty() &&
         process.duration_ns < kLongStepNs && process.is_complete();
}

void link_parents(std::vector<Process>& processes) {
  std::map<std::pair<std::string_view, uint32_t>, std::vector<size_t>> by_pid;
  for (size_t i = 0; i < processes.size(); ++i)
    by_pid[{processes[i].host, processes[i].pid}].push_back(i);
  for (size_t i = 0; i < processes.size(); ++i) {
    const auto found = by_pid.find({processes[i].host, processes[i].parent_pid});
    if (found == by_pid.end()) continue;
    // The parent is the last process with that pid to begin before the child. If there is none,
    // because it was dropped as only a step towards an exec, the next one is used.
    const auto later = std::lower_bound(found->second.begin(), found->second.end(), i);
    const size_t parent = later != found->second.begin() ? later[-1] : *later;
    if (parent == i) continue;
    processes[i].parent = parent;
    if (parent < i)
      processes[parent].last_child_ns =
          processes[i].start_unix_ns - processes[parent].start_unix_ns;
  }
}

// A signal that system or pclose reported has no pid. It is attributed to the last child that began
// before the parent learned of it.
void learn_endings_from_parents(std::vector<Process>& processes) {
  std::map<size_t, uint64_t> next_child_ns;  // by parent
  for (auto child = processes.rbegin(); child != processes.rend(); ++child) {
    if (!child->parent) continue;
    const Process& parent = processes[*child->parent];
    const uint64_t until_ns = std::exchange(
        next_child_ns.try_emplace(*child->parent, UINT64_MAX).first->second, child->start_unix_ns);
    if (child->ending != Ending::kUnknown) continue;
    const auto named = parent.child_signals.find(child->pid);
    const auto shell = parent.shell_signals.lower_bound(child->start_unix_ns);
    if (named != parent.child_signals.end()) {
      child->status = named->second;
    } else if (shell != parent.shell_signals.end() && shell->first < until_ns) {
      child->status = shell->second;
    } else {
      continue;
    }
    child->ending = Ending::kSignalled;
  }
}

Run::Result result_of(const ResultFolder& folder, std::span<const ResultFolder> ranks) {
  Run::Result result{folder.path(), folder.manifest()};
  Manifest& job = result.manifest;
  for (const ResultFolder& rank : ranks) {
    const Manifest& own = result.ranks.emplace_back(rank.manifest());
    job.elapsed_ns = std::max(job.elapsed_ns, own.elapsed_ns);
    job.memory_limit_bytes = own.memory_limit_bytes;
    job.keep_bytes = own.keep_bytes;
    job.stopped_at_bytes = std::max(job.stopped_at_bytes, own.stopped_at_bytes);
    job.peak_disk_bytes = std::max(job.peak_disk_bytes, own.peak_disk_bytes);
    job.waited_for_room_ns = std::max(job.waited_for_room_ns, own.waited_for_room_ns);
    if (own.untraced) job.untraced = own.untraced;
    if (own.elapsed_ns && !job.has_failed()) {
      job.exit_status = own.exit_status;
      job.signal = own.signal;
    }
  }
  return result;
}

// Reading a binary is slow, so this reads only those that may explain a region on the host, slow
// kernels or an empty profile.
void inspect_binaries(Run& run) {
  constexpr uint64_t kLeastKernelNs = 5'000'000;
  SymbolStore& symbols = run.stacks.symbols();
  const bool is_empty = !run.has_launches();
  for (const Process& process : run.processes) {
    for (const ConstructRuns& runs : process.constructs) {
      if (runs.placement == Placement::kDevice) continue;
      symbols.inspect(runs.module);
      symbols.seek_package(runs.module);
    }
    for (const CommandSite& site : process.profile.sites) {
      const ModuleId module = run.launcher_of(site.stack);
      if (site.device_ns >= kLeastKernelNs && process.work[site.work].largest_launch &&
          module != ModuleId::kUnknown)
        symbols.inspect(module);
    }
    for (const LoadFailure& failure : process.load_failures) {
      if (is_empty && symbols.path_of(failure.module).starts_with('/'))
        symbols.inspect(failure.module);
    }
    for (const auto [kind, module] : process.libraries) {
      const std::string& path = symbols.path_of(module);
      const bool is_tool =
          path == process.executable && (is_installed_program(path) || is_python_interpreter(path));
      if (is_empty && !python_package_around(path).empty()) symbols.seek_package(module);
      if (!is_empty || kind != LibraryKind::kProgram || is_tool) continue;
      symbols.inspect(module);
      const Binary* binary = symbols.binary_of(module);
      if (binary != nullptr && binary->toolchain) symbols.seek_package(module);
      if (binary != nullptr && binary->ignored_directive) {
        run.ignored_directives[module] =
            run.stacks.intern({symbols.intern_region({module, 0}, *binary->ignored_directive)});
      }
      if (binary == nullptr || binary->toolchain != Toolchain::kLlvm || !binary->images.empty() ||
          run.host_only_regions.contains(module)) {
        continue;
      }
      for (const SourcePlace& place : binary->regions) {
        run.host_only_regions[module].push_back(
            run.stacks.intern({symbols.intern_region({module, 0}, place)}));
      }
    }
  }
}

// A foreign result must not link into the reader's own results, which quote the reader's source
// files.
void refuse_links_into_other_results(const ResultFolder& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path top = fs::canonical(folder.path(), error);
  for (fs::recursive_directory_iterator entry(top, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_symlink(ignored)) continue;
    const fs::path target = fs::canonical(entry->path(), ignored);
    for (fs::path part = target; part.has_relative_path() && part != top;
         part = part.parent_path()) {
      if (ResultFolder::is_at(part)) {
        throw Error(fmt::format("{} is a link into another result, {}; remove it, or read that one",
                                entry->path().string(), part.string()));
      }
    }
  }
}

Run begin_run(const std::vector<ResultFolder>& folders, View view) {
  const uint64_t start_unix_ns = start_unix_ns_of(folders);
  for (const auto& folder : folders) {
    if (view.iteration.empty()) view.iteration = folder.manifest().iteration;
    if (!folder.is_own()) refuse_links_into_other_results(folder);
  }
  const bool are_own =
      std::ranges::all_of(folders, [](const ResultFolder& folder) { return folder.is_own(); });
  Run run{.stacks = StackTable(SymbolStore(start_unix_ns, are_own ? Trust::kOwn : Trust::kForeign)),
          .view = std::move(view),
          .clocks = HostClocks(folders)};
  for (const auto& folder : folders)
    run.symbols_damaged |= !folder.load_symbols(run.stacks.symbols());
  return run;
}

// Returns `folders`, followed by the folders of their ranks.
std::vector<ResultFolder> read_manifests(const std::vector<ResultFolder>& folders, Run& run) {
  std::vector<ResultFolder> parts = folders;
  for (const ResultFolder& folder : folders) {
    const auto ranks = folder.ranks(run.absent.unreadable_recordings);
    parts.insert(parts.end(), ranks.begin(), ranks.end());
    run.results.push_back(result_of(folder, ranks));
    if (auto machine = folder.machine()) run.machines.push_back(std::move(*machine));
  }
  return parts;
}

// False if the launcher has dropped the whole recording since it was listed.
bool play_unless_dropped(Follower& follower, const Recording& recording,
                         const std::function<void(uint64_t)>& on_progress = {}) try {
  follower.play(recording, UINT64_MAX, on_progress);
  return true;
} catch (const Error&) {
  if (recording.command_ended || format::read_header(recording.path)) throw;
  return false;
}

void add_process(Run& run, Process process) {
  if (!is_only_a_step(process)) run.processes.push_back(std::move(process));
}

void relate_processes(Run& run) {
  link_parents(run.processes);
  learn_endings_from_parents(run.processes);
  unrank_launchers(run.processes);
  find_script_settings(run);
  inspect_binaries(run);
}

}  // namespace

const Machine* Run::machine_of(const Process& process) const {
  const auto own = std::ranges::find_if(
      machines, [&](const Machine& machine) { return machine.host == process.host; });
  return machines.empty() ? nullptr : own != machines.end() ? &*own : &machines.front();
}

bool Run::has_ended() const {
  const auto is_over = [](const Manifest& manifest) { return manifest.elapsed_ns.has_value(); };
  return std::ranges::all_of(results, [&](const Result& result) {
    return is_over(result.manifest) && std::ranges::all_of(result.ranks, is_over);
  });
}

const Process* Run::attached_process(const Manifest& manifest) const {
  const auto last = std::find_if(processes.rbegin(), processes.rend(), [&](const Process& process) {
    return process.pid == manifest.attached_pid;
  });
  return last != processes.rend() ? &*last : nullptr;
}

ModuleId Run::launcher_of(StackId stack) const {
  const SymbolStore& symbols = stacks.symbols();
  for (const CodeAddress& address : stacks.addresses_of(stack)) {
    const std::string& path = symbols.path_of(address.module);
    if (stacks.runtimes().contains(path) || contains_any(path, {"/libcudart"})) continue;
    const bool is_users = path.starts_with('/') && !is_installed_module(path) &&
                          !symbols.is_script(address.module) && !symbols.is_region(address.module);
    return is_users ? address.module : ModuleId::kUnknown;
  }
  return ModuleId::kUnknown;
}

bool Run::has_launches() const {
  return std::ranges::any_of(processes, [](const Process& p) { return p.launches() > 0; });
}

uint64_t peak_job_bytes(const Run& run) {
  std::map<std::pair<std::string_view, uint64_t>, int64_t> changes;  // by host and time
  uint64_t file_bytes = 0;
  for (const Process& process : run.processes) {
    uint64_t before = 0;
    for (const Epoch& epoch : process.history.epochs) {
      const uint64_t bytes = &epoch != &process.history.epochs.back() ? epoch.own_bytes : 0;
      changes[{process.host, process.start_unix_ns + epoch.time_ns}] +=
          static_cast<int64_t>(bytes - std::exchange(before, bytes));
    }
    file_bytes = std::max(file_bytes, process.host_memory.split.file_bytes);
  }
  uint64_t bytes = 0;
  uint64_t peak_bytes = 0;
  for (const auto& change : changes) peak_bytes = std::max(peak_bytes, bytes += change.second);
  return peak_bytes > 0 ? peak_bytes + file_bytes : 0;
}

void pack_recordings(const ResultFolder& folder, const std::function<void(uint64_t)>& on_progress) {
  const format::Descriptor lock = folder.is_own() ? folder.lock() : format::Descriptor();
  if (!lock) return;
  bool have_all_ended = true;
  for (const Recording& recording : list_recordings(folder)) {
    if (recording.should_pack()) format::pack(recording.path, on_progress);
    have_all_ended &= recording.liveness == format::Liveness::kEnded;
  }
  // A launcher leaves its control file behind if it is killed, or if a process outlives it.
  std::error_code ignored;
  if (have_all_ended)
    std::filesystem::remove(folder.processes_path() / format::kControlName, ignored);
}

uint64_t start_unix_ns_of(const std::vector<ResultFolder>& folders) {
  uint64_t start_unix_ns = UINT64_MAX;
  for (const auto& folder : folders) {
    start_unix_ns = std::min(start_unix_ns, folder.manifest().start_unix_ns);
  }
  return start_unix_ns;
}

Run load_run(const std::vector<ResultFolder>& folders, View view,
             const ProgressCallback& on_progress, EarlierFiles earlier_files) {
  const auto symbols_time = folders.front().symbols_time();
  Run run = begin_run(folders, std::move(view));
  run.stacks.symbols().use_earlier_files(std::move(earlier_files));
  const std::vector<ResultFolder> parts = read_manifests(folders, run);
  auto recordings = list_recordings(parts, run.absent);
  if (!run.view.recording.empty()) {
    std::erase_if(recordings, [&](const auto& r) { return r.path.stem() != run.view.recording; });
  }
  Progress progress(on_progress, recordings);
  for (const Recording& recording : recordings) {
    Follower follower(run.stacks, run.view);
    if (play_unless_dropped(follower, recording, progress.counter(1))) {
      add_process(run, follower.finish(recording));
    }
  }
  relate_processes(run);
  if (std::ranges::any_of(recordings, std::mem_fn(&Recording::should_pack))) {
    for (const ResultFolder& part : parts) {
      pack_recordings(part, progress.counter(Progress::kPackingCost));
    }
  }
  // Symbols are saved only for a single result, so that it gets no source lines from another.
  // Symbols that another gpuwhy has saved meanwhile may cover more of the run, so they are kept.
  if (folders.size() == 1 && folders.front().is_own() && run.stacks.symbols().has_unsaved() &&
      !run.symbols_damaged && folders.front().symbols_time() == symbols_time) {
    run.symbols_unsaved = !folders.front().save_symbols(run.stacks.symbols());
  }
  return run;
}

struct LiveRun::Followed {
  Follower follower;
  std::optional<Process> ended;
};

LiveRun::LiveRun(const ResultFolder& folder)
    : path_(folder.path()), run_(begin_run({folder}, {})) {}
LiveRun::~LiveRun() = default;

const Run& LiveRun::update() {
  run_.results.clear();
  run_.processes.clear();
  run_.machines.clear();
  run_.absent = {};
  is_running_ = false;
  const std::vector<ResultFolder> parts = read_manifests({ResultFolder::open(path_)}, run_);
  for (const Recording& recording : list_recordings(parts, run_.absent)) {
    auto& followed = followed_[recording.path.stem()];
    if (!followed) followed = std::make_unique<Followed>(Followed{{run_.stacks, run_.view}});
    if (!followed->ended && !play_unless_dropped(followed->follower, recording)) continue;
    is_running_ |= recording.may_be_running();
    // Until a recording is packed, the launcher may still add how its process ended.
    if (!followed->ended && recording.header.packing != format::Packing::kRaw) {
      followed->ended = followed->follower.finish(recording);
    }
    add_process(run_, followed->ended ? *followed->ended : followed->follower.snapshot(recording));
  }
  relate_processes(run_);
  return run_;
}

}  // namespace gpuwhy::model
