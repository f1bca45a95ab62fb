#include "model/follower.hpp"

#include <fmt/format.h>

#include "model/checkpoint/checkpoint.hpp"
#include "model/process_builder.hpp"

namespace gpuwhy::model {
namespace {

void check_view(const View& view, const Checkpoint& checkpoint) {
  constexpr const char* kDropped = "--keep has dropped the oldest detail of this run";
  if (view.is_narrowed()) {
    throw Error(
        fmt::format("{}, so it cannot be narrowed; its table of ranges is whole", kDropped));
  }
  if (view.iteration != checkpoint.iteration()) {
    throw Error(fmt::format("{}, so only gpuwhy run can be given --iteration", kDropped));
  }
}

}  // namespace

Follower::Follower(StackTable& stacks, View view) : stacks_(stacks), view_(std::move(view)) {}
Follower::Follower(Follower&&) noexcept = default;
Follower::~Follower() = default;

// Under --keep, chunks go while they are being listed. A later checkpoint then stands for them.
std::unique_ptr<format::Reader> Follower::open(const Recording& recording) {
  constexpr int kAttempts = 8;
  const std::filesystem::path checkpoint_path = checkpoint_path_of(recording.path);
  const bool is_live = recording.running || recording.may_run_elsewhere();
  std::optional<Checkpoint> checkpoint;
  std::unique_ptr<format::Reader> reader;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::error_code ignored;
    if ((!builder_ || attempt > 1) && std::filesystem::exists(checkpoint_path, ignored)) {
      check_view(view_, checkpoint.emplace(checkpoint_path));
    }
    reader = std::make_unique<format::Reader>(current_name_of(recording.path),
                                              checkpoint ? checkpoint->positions() : positions_);
    const bool missed_one =
        !checkpoint && !builder_ && std::filesystem::exists(checkpoint_path, ignored);
    const bool is_torn = is_live && reader->is_cut();
    if (!missed_one && !is_torn && (!recording.may_lose_detail || reader->secure(is_live))) break;
  }
  if (is_live && !reader->is_cut()) reader->expect_more();
  if (!builder_ || checkpoint) {
    builder_ = std::make_unique<ProcessBuilder>(reader->header(), stacks_, view_);
    if (checkpoint) checkpoint->restore(*builder_, stacks_);
  }
  return reader;
}

// What has been passed on cannot be taken back, so a view that lists commands gets one try.
void Follower::play(const Recording& recording, uint64_t end_ns,
                    const std::function<void(uint64_t)>& on_progress) {
  constexpr int kRetries = 3;
  const bool may_retry = recording.may_lose_detail && !view_.on_command;
  play_once(recording, end_ns, on_progress);
  for (int retry = 0; is_cut_ && may_retry && retry < kRetries; ++retry)
    play_once(recording, end_ns, {});
}

void Follower::play_once(const Recording& recording, uint64_t end_ns,
                         const std::function<void(uint64_t)>& on_progress) {
  // Lanes are listed one after another, so they agree only up to the moment before.
  if (recording.running) end_ns = std::min(end_ns, format::now_ns());
  if (is_cut_) {  // It may only have been overtaken by --keep.
    builder_.reset();
    positions_.clear();
  }
  SymbolStore& symbols = stacks_.symbols();
  if (!recording.jit_dump.empty()) {
    generated_code_ = symbols.intern_jit(recording.path.stem(), recording.jit_dump);
  }
  const auto reader = open(recording);
  builder_->take_counts_from(reader->header());
  builder_->use_for_generated_code(generated_code_);
  reader->on_progress(on_progress);
  reader->play(*builder_, end_ns);
  symbols.close_jit(generated_code_);
  positions_ = reader->positions();
  is_cut_ = reader->is_cut();
}

Process Follower::completed(Process process, const Recording& recording) const {
  process.cut = is_cut_;
  if (recording.replaced) process.ending = Ending::kReplaced;
  if (recording.running) process.ending = Ending::kRunning;
  if (recording.rank && !process.rank) {
    process.rank = recording.rank;  // its variables may have been cleared
    process.job_size = recording.job_size;
  }
  return process;
}

Process Follower::snapshot(const Recording& recording) {
  ProcessBuilder copy(recording.header, stacks_, view_);
  copy_state(*builder_, copy);
  return completed(copy.finish(), recording);
}

Process Follower::finish(const Recording& recording) {
  return completed(std::exchange(builder_, nullptr)->finish(), recording);
}

void Follower::end_lanes() {
  for (format::Position& position : positions_) position.sequence = format::Position::kEnded;
}

std::string Follower::checkpoint() {
  return Checkpoint::of(*builder_, stacks_, positions_, view_.iteration);
}

}  // namespace gpuwhy::model
