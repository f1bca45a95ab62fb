#include "model/run.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "format/pack.hpp"
#include "model/process_builder.hpp"

namespace gpuwhy::model {
namespace {

namespace fs = std::filesystem;

struct Recording {
  fs::path path;
  format::FileHeader header;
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

// In the order in which they began.
std::vector<Recording> list_recordings(const std::vector<ResultFolder>& folders,
                                       size_t& unreadable) {
  std::vector<Recording> recordings;
  for (const ResultFolder& folder : folders) {
    for (const fs::path& path : folder.recordings()) {
      const auto header = format::read_header(path);
      header ? recordings.push_back({path, *header}) : static_cast<void>(++unreadable);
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

Process read_process(const Recording& recording, StackTable& stacks, Progress& progress) {
  format::Reader reader(recording.path);
  reader.on_progress(progress.counter(1));
  ProcessBuilder builder(reader.header(), stacks);
  reader.play(builder);
  Process process = builder.finish();
  process.cut = reader.is_cut() && !recording.running;
  if (recording.replaced) process.ending = Ending::kReplaced;
  if (recording.running) process.ending = Ending::kRunning;
  return process;
}

// A shell's child between fork and exec, or a wrapper script that ends in exec.
bool is_only_a_step(const Process& process) {
  constexpr uint64_t kLongStepNs = 1'000'000'000;
  return process.ending == Ending::kReplaced && process.functions.empty() &&
         process.duration_ns < kLongStepNs && process.is_complete();
}

}  // namespace

Run load_run(const std::vector<ResultFolder>& folders, const ProgressCallback& on_progress) {
  uint64_t start_unix_ns = UINT64_MAX;
  for (const auto& folder : folders) {
    start_unix_ns = std::min(start_unix_ns, folder.manifest().start_unix_ns);
  }
  Run run{.stacks = StackTable(SymbolStore(start_unix_ns))};
  for (const ResultFolder& folder : folders) {
    run.results.push_back({folder.path(), folder.manifest()});
    run.symbols_damaged |= !folder.load_symbols(run.stacks.symbols());
  }

  const auto recordings = list_recordings(folders, run.unreadable_recordings);
  Progress progress(on_progress, recordings);
  for (const Recording& recording : recordings) {
    Process process = read_process(recording, run.stacks, progress);
    if (!is_only_a_step(process)) run.processes.push_back(std::move(process));
  }
  for (const Recording& recording : recordings) {
    if (recording.should_pack()) {
      format::pack(recording.path, progress.counter(Progress::kPackingCost));
    }
  }
  // One result must not be given another's source lines.
  if (folders.size() == 1 && run.stacks.symbols().has_unsaved() && !run.symbols_damaged) {
    run.symbols_unsaved = !folders.front().save_symbols(run.stacks.symbols());
  }
  return run;
}

}  // namespace gpuwhy::model
