#include "model/run.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "format/pack.hpp"
#include "model/process_builder.hpp"
#include "model/ranks.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/jit_dump.hpp"

namespace gpuwhy::model {
namespace {

namespace fs = std::filesystem;

struct Recording {
  fs::path path;
  format::FileHeader header;
  const Manifest* manifest;
  fs::path jit_dump;      // if the process left one
  bool replaced = false;  // by exec
  bool running = false;

  // Only this machine can tell that a process has ended, and a running one still writes.
  [[nodiscard]] bool should_pack() const {
    return header.packing == format::Packing::kRaw && !running && format::is_from_this_boot(header);
  }
};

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

  static constexpr double kPackingCost = 0.5;  // beside that of analysing

 private:
  const ProgressCallback& callback_;
  double total_bytes_ = 1;
  double done_bytes_ = 0;
};

// Another rank may have packed it since it was listed.
fs::path current_name_of(fs::path path) {
  std::error_code ignored;
  return fs::exists(path, ignored) ? path : path.replace_extension(format::kPackedExtension);
}

// In the order in which they began.
std::vector<Recording> list_recordings(const std::vector<ResultFolder>& folders,
                                       size_t& unreadable) {
  std::vector<Recording> recordings;
  std::set<std::tuple<std::string, uint32_t, uint64_t>>
      seen;  // folders may be copies of each other
  for (const ResultFolder& folder : folders) {
    auto jit_dumps = jit_dumps_in(folder.processes_path());
    for (const fs::path& path : folder.recordings()) {
      const auto header = format::read_header(current_name_of(path));
      if (!header) {
        ++unreadable;
      } else if (seen.emplace(format::text_of(header->host), header->pid, header->start_unix_ns)
                     .second) {
        recordings.push_back({path, *header, &folder.manifest(), jit_dumps[header->pid]});
      }
    }
  }
  std::stable_sort(recordings.begin(), recordings.end(), [](const auto& a, const auto& b) {
    return a.header.start_unix_ns < b.header.start_unix_ns;
  });
  std::map<std::tuple<fs::path, std::string_view, uint32_t, uint64_t>, Recording*> latest;
  for (Recording& recording : recordings) {
    const format::FileHeader& header = recording.header;
    Recording*& previous = latest[{recording.path.parent_path(), format::text_of(header.boot_id),
                                   header.pid, header.start_ticks}];
    if (previous != nullptr) previous->replaced = true;
    previous = &recording;
  }
  for (const auto& [identity, recording] : latest) {
    recording->running =
        recording->header.packing == format::Packing::kRaw && format::is_running(recording->header);
  }
  return recordings;
}

Process read_process(const Recording& recording, Run& run, Progress& progress) {
  format::Reader reader(current_name_of(recording.path));
  reader.on_progress(progress.counter(1));
  ProcessBuilder builder(reader.header(), run.stacks, run.view);
  SymbolStore& symbols = run.stacks.symbols();
  const ModuleId generated = recording.jit_dump.empty()
                                 ? ModuleId::kUnknown
                                 : symbols.intern_jit(recording.path.stem(), recording.jit_dump);
  builder.use_for_generated_code(generated);
  reader.play(builder);
  symbols.close_jit(generated);
  Process process = builder.finish();
  process.cut = reader.is_cut() && !recording.running;
  if (recording.replaced) process.ending = Ending::kReplaced;
  if (recording.running) process.ending = Ending::kRunning;
  if (const auto rank = recording.manifest->rank; rank && !process.rank.has_value()) {
    process.rank = rank;  // its variables may have been cleared
    process.job_size = recording.manifest->job_size;
  }
  return process;
}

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
    // The last to begin before it, unless that was only a step on the way to another program.
    const auto later = std::lower_bound(found->second.begin(), found->second.end(), i);
    const size_t parent = later != found->second.begin() ? later[-1] : *later;
    if (parent != i) processes[i].parent = parent;
  }
}

Run::Result result_of(const ResultFolder& folder, std::span<const ResultFolder> ranks) {
  Run::Result result{folder.path(), folder.manifest()};
  Manifest& job = result.manifest;
  for (const ResultFolder& rank : ranks) {
    const Manifest& own = result.ranks.emplace_back(rank.manifest());
    job.elapsed_ns = std::max(job.elapsed_ns, own.elapsed_ns);
    if (own.untraced) job.untraced = own.untraced;
    if (own.elapsed_ns && !job.has_failed()) {
      job.exit_status = own.exit_status;
      job.signal = own.signal;
    }
  }
  return result;
}

// Reading a file takes time, so only those are read that may explain a region or an empty profile.
void inspect_binaries(Run& run) {
  SymbolStore& symbols = run.stacks.symbols();
  const bool is_empty = !run.has_launches();
  for (const Process& process : run.processes) {
    for (const ConstructRuns& runs : process.constructs) {
      if (runs.placement != Placement::kDevice) symbols.inspect(runs.module);
    }
    for (const auto [kind, module] : process.libraries) {
      const std::string& path = symbols.path_of(module);
      const bool is_tool =
          path == process.executable && (is_installed_program(path) || is_python_interpreter(path));
      if (!is_empty || kind != LibraryKind::kProgram || is_tool) continue;
      symbols.inspect(module);
      const Binary* binary = symbols.binary_of(module);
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

void pack(const std::vector<Recording>& recordings, Progress& progress) {
  for (const Recording& recording : recordings) {
    if (recording.should_pack() && current_name_of(recording.path) == recording.path) {
      format::pack(recording.path, progress.counter(Progress::kPackingCost));
    }
  }
}

}  // namespace

const Machine* Run::machine_of(const Process& process) const {
  const auto own = std::find_if(machines.begin(), machines.end(), [&](const Machine& machine) {
    return machine.host == process.host;
  });
  return machines.empty() ? nullptr : own != machines.end() ? &*own : &machines.front();
}

bool Run::has_launches() const {
  return std::any_of(processes.begin(), processes.end(),
                     [](const Process& p) { return p.launches() > 0; });
}

void pack_recordings(const ResultFolder& folder) {
  size_t unreadable = 0;
  const std::vector folders = {folder};
  const auto recordings = list_recordings(folders, unreadable);
  const ProgressCallback silent;
  Progress progress(silent, recordings);
  pack(recordings, progress);
}

uint64_t start_unix_ns_of(const std::vector<ResultFolder>& folders) {
  uint64_t start_unix_ns = UINT64_MAX;
  for (const auto& folder : folders) {
    start_unix_ns = std::min(start_unix_ns, folder.manifest().start_unix_ns);
  }
  return start_unix_ns;
}

Run load_run(const std::vector<ResultFolder>& folders, View view,
             const ProgressCallback& on_progress) {
  const uint64_t start_unix_ns = start_unix_ns_of(folders);
  for (const auto& folder : folders) {
    if (view.iteration.empty()) view.iteration = folder.manifest().iteration;
  }
  Run run{.stacks = StackTable(SymbolStore(start_unix_ns)),
          .view = std::move(view),
          .start_unix_ns = start_unix_ns};
  std::vector<ResultFolder> parts = folders;
  for (const ResultFolder& folder : folders) {
    const auto ranks = folder.ranks(run.unreadable_recordings);
    parts.insert(parts.end(), ranks.begin(), ranks.end());
    run.results.push_back(result_of(folder, ranks));
    run.symbols_damaged |= !folder.load_symbols(run.stacks.symbols());
    if (auto machine = folder.machine()) run.machines.push_back(std::move(*machine));
  }

  const auto recordings = list_recordings(parts, run.unreadable_recordings);
  Progress progress(on_progress, recordings);
  for (const Recording& recording : recordings) {
    Process process = read_process(recording, run, progress);
    if (!is_only_a_step(process)) run.processes.push_back(std::move(process));
  }
  link_parents(run.processes);
  unrank_launchers(run.processes);
  inspect_binaries(run);
  pack(recordings, progress);
  // One result must not be given another's source lines.
  if (folders.size() == 1 && run.stacks.symbols().has_unsaved() && !run.symbols_damaged) {
    run.symbols_unsaved = !folders.front().save_symbols(run.stacks.symbols());
  }
  return run;
}

}  // namespace gpuwhy::model
