#include "format/reader.hpp"

#include <algorithm>
#include <map>

namespace gpuwhy::format {

Reader::Reader(const std::filesystem::path& path) : file_(path) {}

void Reader::start() {
  std::map<uint32_t, Lane*> by_number;
  for (const Chunk& chunk : file_.chunks()) {
    Lane*& lane = by_number[chunk.header.lane];
    if (lane == nullptr) {
      lane = lanes_.emplace_back(std::make_unique<Lane>()).get();
      lane->origin.lane = static_cast<uint32_t>(lanes_.size() - 1);
    }
    lane->chunks.push_back(&chunk);
  }
  for (const auto& lane : lanes_) {
    // A lane whose first chunk is unreadable still takes a turn, to play its Gap. Tag 0 is unused.
    if (advance(*lane) || lane->breaks_off) put_back(lane.get());
  }
}

bool Reader::load_next_chunk(Lane& lane) {
  if (!lane.unread.empty()) lane.breaks_off = found_damage_ = true;
  if (lane.breaks_off) return false;
  if (lane.chunks_loaded == lane.chunks.size()) {
    lane.breaks_off = lane.chunks.back()->header.sealed != 0;
    lane.bytes = {};
    return false;
  }
  const Chunk& chunk = *lane.chunks[lane.chunks_loaded++];
  if (!file_.load(chunk, lane.bytes)) lane.breaks_off = found_damage_ = true;
  lane.unread = lane.bytes;
  lane.codec = {};
  lane.origin.time_ns = chunk.header.base_ns;
  if (on_progress_) on_progress_(chunk.header.stored_bytes);
  return true;
}

bool Reader::is_later(const Lane* a, const Lane* b) {
  return a->origin.time_ns > b->origin.time_ns;
}

Reader::Lane* Reader::take_earliest() {
  if (waiting_.empty()) return nullptr;
  std::pop_heap(waiting_.begin(), waiting_.end(), is_later);
  Lane* lane = waiting_.back();
  waiting_.pop_back();
  return lane;
}

void Reader::put_back(Lane* lane) {
  waiting_.push_back(lane);
  std::push_heap(waiting_.begin(), waiting_.end(), is_later);
}

}  // namespace gpuwhy::format
