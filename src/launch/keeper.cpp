#include "launch/keeper.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "format/atomic_file.hpp"
#include "format/error.hpp"
#include "format/pack.hpp"
#include "format/recycler.hpp"
#include "model/checkpoint/checkpoint.hpp"

namespace gpuwhy::launch {
namespace {

namespace fs = std::filesystem;
using format::now_ns;
using model::Recording;

constexpr uint64_t kLookIntervalNs = 10'000'000;
constexpr uint64_t kRestPerWork = 50;
// The rest of the size is for what the program writes meanwhile, for a checkpoint beside the one
// that it replaces, and for the packed copy at the end.
constexpr double kFullShare = 0.55;
constexpr double kEndedShare = 0.25;
// Where making room frees little, it is not tried again before the result has grown by this.
constexpr double kRetryShare = 0.08;
// The launcher writes how a process ended just after it has gone.
constexpr uint64_t kGoneNs = 200'000'000;

uint64_t share_of(uint64_t bytes, double share) {
  return static_cast<uint64_t>(share * static_cast<double>(bytes));
}

uint64_t disk_bytes_of(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? 512 * static_cast<uint64_t>(status.st_blocks) : 0;
}

bool save_checkpoint(const Recording& recording, const std::string& bytes) {
  format::AtomicFile file(model::checkpoint_path_of(recording.path));
  file.append(bytes);
  file.sync();
  return file.commit();
}

// Nothing is dropped until its checkpoint is saved, so a failure costs only room, which the peak
// will show. It must not keep other recordings from shrinking.
void attempt(const auto& work) {
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// The time after which the recordings have about that many bytes of chunks. A lane's last chunk
// stays, however old it is.
uint64_t time_that_leaves(const std::vector<Recording>& recordings, uint64_t bytes) {
  std::vector<std::pair<uint64_t, uint64_t>> ends;  // when each chunk was followed, and its size
  for (const Recording& recording : recordings) {
    const format::ChunkFile file(recording.path);
    std::map<std::pair<uint32_t, uint32_t>, uint64_t> starts_ns;
    for (const auto& [chunk, offset] : file.chunks()) {
      starts_ns[{chunk.lane, chunk.sequence}] = chunk.base_ns;
    }
    for (const auto& [chunk, offset] : file.chunks()) {
      const auto next = starts_ns.find({chunk.lane, chunk.sequence + 1});
      if (next != starts_ns.end()) {
        ends.emplace_back(next->second, chunk.stored_bytes);
      } else {
        bytes -= std::min<uint64_t>(bytes, chunk.stored_bytes);
      }
    }
  }
  std::sort(ends.rbegin(), ends.rend());
  for (const auto& [end_ns, chunk_bytes] : ends) {
    if (chunk_bytes > bytes) return end_ns;
    bytes -= chunk_bytes;
  }
  return 0;
}

}  // namespace

struct Keeper::Kept {
  format::Recycler recycler;
  std::optional<model::Follower> follower;
  uint64_t gone_since_ns = UINT64_MAX;
};

Keeper::Keeper(const model::ResultFolder& folder, uint64_t size_bytes)
    : folder_(folder),
      size_bytes_(size_bytes),
      stacks_(model::SymbolStore(folder.manifest().start_unix_ns)),
      view_{.iteration = folder.manifest().iteration},
      thread_([this] { work(); }) {}

Keeper::~Keeper() {
  is_ending_ = true;
  if (thread_.joinable()) thread_.join();
}

uint64_t Keeper::finish() {
  is_ending_ = true;
  thread_.join();
  attempt([&] { tend(true); });
  return peak_bytes_;
}

// Gives how long to rest.
uint64_t Keeper::tend(bool is_last) {
  const uint64_t start_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const Use use = measure();
  if (use.bytes() <=
      std::max(share_of(size_bytes_, kFullShare), is_last ? 0 : next_effort_bytes_)) {
    return kRestPerWork * (format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
  }
  attempt([&] { make_room(use, is_last); });
  next_effort_bytes_ =
      std::min(use.bytes(), measure().bytes()) + share_of(size_bytes_, kRetryShare);
  return 0;
}

void Keeper::work() {
  uint64_t next_look_ns = 0;
  while (!is_ending_) {
    if (now_ns() >= next_look_ns) attempt([&] { next_look_ns = now_ns() + tend(false); });
    std::this_thread::sleep_for(std::chrono::nanoseconds(kLookIntervalNs));
  }
}

Keeper::Use Keeper::measure() {
  Use use;
  uint64_t disk_bytes = 0;
  decltype(raw_) still_raw;
  std::error_code error;
  for (fs::directory_iterator entry(folder_.processes_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const uint64_t bytes = disk_bytes_of(path);
    disk_bytes += bytes;
    if (path.extension() != format::kRawExtension) {
      (path.extension() == format::kPackedExtension ? use.packed_bytes : use.other_bytes) += bytes;
      continue;
    }
    std::unique_ptr<Kept> kept = std::move(raw_[path]);
    if (!kept) {
      kept = std::make_unique<Kept>();
      if (!kept->recycler.attach(path)) continue;
    }
    kept->recycler.offer_spare_chunks();
    use.detail_bytes += kept->recycler.detail_bytes();
    if (kill(static_cast<pid_t>(kept->recycler.header().pid), 0) != 0) {
      kept->gone_since_ns = std::min(kept->gone_since_ns, now_ns());
    }
    still_raw[path] = std::move(kept);
  }
  raw_ = std::move(still_raw);
  peak_bytes_ = std::max(peak_bytes_, disk_bytes);
  return use;
}

void Keeper::make_room(const Use& use, bool is_last) {
  size_t unreadable = 0;
  std::vector<Recording> live;
  std::vector<Recording> ended;
  uint64_t packed_bytes = use.packed_bytes;
  for (Recording& recording : model::list_recordings({folder_}, unreadable)) {
    if (const auto kept = raw_.find(recording.path); kept != raw_.end()) {
      const bool is_gone =
          recording.should_pack() && kept->second->gone_since_ns < now_ns() - kGoneNs;
      if (!is_gone || !format::pack(recording.path)) {
        live.push_back(recording);
        continue;
      }
      raw_.erase(kept);
      recording.path.replace_extension(format::kPackedExtension);
      packed_bytes += disk_bytes_of(recording.path);
    }
    if (recording.path.extension() == format::kPackedExtension) ended.push_back(recording);
  }
  for (const Recording& recording : ended) {
    if (packed_bytes <= share_of(size_bytes_, kEndedShare)) break;
    if (!folded_.insert(recording.path).second) continue;
    packed_bytes -= std::min(packed_bytes, disk_bytes_of(recording.path));
    attempt([&] { fold_ended(recording); });
    packed_bytes += disk_bytes_of(recording.path);
  }
  // Dropping half at a time keeps checkpoints rare. At the end, no more is to come.
  const uint64_t full_bytes = share_of(size_bytes_, kFullShare);
  const uint64_t room_bytes = full_bytes - std::min(full_bytes, packed_bytes + use.other_bytes);
  shorten_live(live, is_last ? room_bytes : room_bytes / 2);
}

void Keeper::shorten_live(const std::vector<Recording>& live, uint64_t detail_bytes) {
  const uint64_t end_ns = time_that_leaves(live, detail_bytes);
  for (const Recording& recording : live) {
    Kept& kept = *raw_.at(recording.path);
    // A checkpoint of so little would be no smaller.
    if (recording.header.start_ns >= end_ns ||
        kept.recycler.detail_bytes() < uint64_t{2} * format::kMaxChunkBytes) {
      continue;
    }
    model::Follower& follower =
        kept.follower ? *kept.follower : kept.follower.emplace(stacks_, view_);
    attempt([&] {
      follower.play(recording, end_ns);
      if (follower.met_damage() || !save_checkpoint(recording, follower.checkpoint())) return;
      // The file has grown since it was measured, and is now at its largest.
      peak_bytes_ = std::max(peak_bytes_, disk_bytes_of(recording.path));
      kept.recycler.drop_before(follower.positions());
    });
  }
}

void Keeper::fold_ended(const Recording& recording) {
  const fs::path checkpoint_path = model::checkpoint_path_of(recording.path);
  const uint64_t bytes = disk_bytes_of(recording.path) + disk_bytes_of(checkpoint_path);
  if (bytes <= 2 * format::kBlockBytes) return;
  model::Follower follower(stacks_, view_);
  follower.play(recording);
  follower.end_lanes();
  const std::string checkpoint = follower.checkpoint();
  if (!follower.met_damage() && checkpoint.size() + 2 * format::kBlockBytes < bytes &&
      save_checkpoint(recording, checkpoint)) {
    format::empty_out(recording.path);
  }
}

}  // namespace gpuwhy::launch
