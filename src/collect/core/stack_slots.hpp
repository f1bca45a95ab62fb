// Which stack, known by its hash, a lane has last defined in each slot.
//
// A stack has two slots to choose from. With one, two stacks of a loop that shared it would evict
// each other for ever, and be walked and written at every turn.
#pragma once

#include <array>
#include <cstdint>

#include "format/vocabulary.hpp"

namespace gpuwhy::collect {

class StackSlots {
 public:
  [[nodiscard]] format::StackSlot find(uint64_t hash) const {
    if (hash == 0) return format::StackSlot::kNone;
    for (const uint32_t slot : choices_for(hash)) {
      if (hashes_[slot] == hash) return format::StackSlot{slot};
    }
    return format::StackSlot::kNone;
  }

  // If both are taken, it is one at random, so that a loop's stacks move until they all fit.
  format::StackSlot choose(uint64_t hash) {
    const auto [first, second] = choices_for(hash);
    random_ = random_ * 1664525 + 1013904223;
    const bool takes_first = hashes_[first] == 0 || (hashes_[second] != 0 && random_ >> 31U == 0);
    return format::StackSlot{takes_first ? first : second};
  }
  void put(format::StackSlot slot, uint64_t hash) { hashes_[static_cast<uint32_t>(slot)] = hash; }
  void forget_all() { hashes_ = {}; }

 private:
  static std::array<uint32_t, 2> choices_for(uint64_t hash) {
    constexpr uint32_t kUsable = format::kStackSlots - 1;  // the first means none
    return {1 + static_cast<uint32_t>(hash >> 44U) % kUsable,
            1 + static_cast<uint32_t>(hash >> 24U & 0xfffffU) % kUsable};
  }

  std::array<uint64_t, format::kStackSlots> hashes_{};
  uint32_t random_ = 0;
};

}  // namespace gpuwhy::collect
