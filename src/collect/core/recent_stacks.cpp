#include "collect/core/recent_stacks.hpp"

#include <new>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {

RecentStacks::Entry& RecentStacks::replace(Variety variety, uint64_t key) {
  Set& set = sets_[index_of(variety, key)];
  if (set.entries[0].trail == nullptr) {
    auto* trails = &first_trails_;
    if (variety == Variety::kMany) {
      void* memory = allocate_pages(sizeof first_trails_);
      if (memory == nullptr) return replace(Variety::kFew, key);
      trails = new (memory) decltype(first_trails_);
    }
    for (size_t way = 0; way < kWays; ++way) set.entries[way].trail = &(*trails)[way];
  }
  Entry& entry = set.entries[set.replaced++ % kWays];
  entry.key = key;
  entry.hash = 0;
  return entry;
}

void RecentStacks::forget_all() {
  for (Set& set : sets_) {
    for (Entry& entry : set.entries) entry.hash = 0;
  }
}

}  // namespace gpuwhy::collect
