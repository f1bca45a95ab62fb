#include "collect/openmp/host_changes.hpp"

#include <atomic>
#include <span>

#include "collect/core/fingerprint.hpp"

namespace gpuwhy::collect::openmp {
namespace {

using format::TargetMap;

// Arrays that share a slot share its number of runs too, which bounds the cost.
struct Seen {
  std::atomic<format::Handle> address;
  std::atomic<uint64_t> hash;
  std::atomic<uint32_t> runs;
};
constinit std::array<Seen, 256> g_seen{};

Seen& seen_of(const TargetMap& map) {
  return g_seen[(format::address_of(map.address) * 0x9e3779b97f4a7c15U) >> 56U];
}

uint64_t sample_of_array(const TargetMap& map) {
  return sample_hash_of({reinterpret_cast<const void*>(format::address_of(map.address)), map.bytes,
                         /*may_be_unreadable=*/true});
}

}  // namespace

TargetMap HostChanges::compare(TargetMap map) {
  constexpr uint32_t kMostRuns = 32;
  Seen& seen = seen_of(map);
  if ((map.flags & (TargetMap::kTo | TargetMap::kFrom)) == 0 ||
      (map.flags & TargetMap::kShared) != 0 || !is_compared(map.bytes) || seen.runs >= kMostRuns ||
      count_ == kMostArrays)
    return map;
  ++seen.runs;
  arrays_[count_++] = map;
  if ((map.flags & TargetMap::kTo) != 0 && seen.address == map.address && seen.hash != 0)
    map.flags |= sample_of_array(map) == seen.hash ? TargetMap::kUnchanged : TargetMap::kChanged;
  return map;
}

void HostChanges::remember() const {
  for (const TargetMap& map : std::span(arrays_.data(), count_)) {
    seen_of(map).address = map.address;
    seen_of(map).hash = sample_of_array(map);
  }
}

}  // namespace gpuwhy::collect::openmp
