#include "format/recycler.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <map>

namespace gpuwhy::format {

void Recycler::drop_before(const Positions& positions) {
  std::map<uint32_t, uint32_t> first_needed;
  for (const Position& position : positions) first_needed[position.lane] = position.sequence;
  const ChunkFile listing(file_.path());
  const Descriptor file(file_.path(), O_RDWR);
  for (const auto& [chunk, offset] : listing.chunks()) {
    constexpr ChunkKind kDropped = ChunkKind::kDropped;
    // The listing may have caught a spare chunk's header half rewritten.
    if (chunk.sequence >= first_needed[chunk.lane] || !listing.is_current({chunk, offset}) ||
        pwrite(file.get(), &kDropped, sizeof kDropped,
               static_cast<off_t>(offset + offsetof(ChunkHeader, kind))) != sizeof kDropped) {
      continue;
    }
    // Where the file system can, it frees the room for other recordings meanwhile.
    fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(offset + kBlockBytes),
              static_cast<off_t>(chunk.stored_bytes - kBlockBytes));
    if (chunk.stored_bytes == kMaxChunkBytes) {
      unlisted_.push_back(offset);
    } else {
      retired_bytes_ += chunk.stored_bytes;
    }
  }
  offer_spare_chunks();
}

void Recycler::offer_spare_chunks() {
  for (uint64_t& place : file_.spare_chunks()) {
    if (unlisted_.empty()) return;
    if (std::atomic_ref(place).load() != 0) continue;
    std::atomic_ref(place).store(unlisted_.back());
    unlisted_.pop_back();
  }
}

uint64_t Recycler::detail_bytes() const {
  uint64_t spare = unlisted_.size();
  for (uint64_t& place : file_.spare_chunks()) spare += std::atomic_ref(place).load() != 0 ? 1 : 0;
  const uint64_t all_bytes = std::atomic_ref(file_.header().reserved_bytes);
  return all_bytes - std::min(all_bytes, spare * kMaxChunkBytes + retired_bytes_);
}

}  // namespace gpuwhy::format
