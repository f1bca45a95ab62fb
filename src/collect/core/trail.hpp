// The words of the stack that a walk depended on. While they are unchanged, a walk from the same
// place gives the same addresses. Checking them is far quicker than walking, where each load has to
// wait for the one before.
//
// A framework comes back to a stack after hundreds of others, by when its trail has left the
// processor's cache. So a trail keeps only where the words are, and a hash of those on each page.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "collect/core/arch.hpp"

namespace gpuwhy::collect {

class Trail {
 public:
  void begin(const arch::Registers& start) {
    start_ = start;
    words_ = pages_ = 0;
    uses_start_fp_ = false;
  }
  void forget() { start_ = {}; }
  void depend_on_start_fp() { uses_start_fp_ = true; }

  void depend_on(uint64_t address, uint64_t value) {
    const uint64_t distance = address / arch::kPageBytes - start_.sp / arch::kPageBytes;
    const bool is_new_page = pages_ == 0 || page_[pages_ - 1].distance != distance;
    if (words_ == place_.size() || (is_new_page && pages_ == page_.size()) ||
        distance > UINT32_MAX || address % sizeof(uint64_t) != 0) {
      return forget();
    }
    if (is_new_page) page_[pages_++] = {.distance = static_cast<uint32_t>(distance)};
    place_[words_++] = static_cast<uint16_t>(address % arch::kPageBytes / sizeof(uint64_t));
    Page& page = page_[pages_ - 1];
    page.hash = mixed(page.hash, value);
    page.end = words_;
  }

  // In order, so that a page is read only if the frames below it show that the stack reaches it.
  [[nodiscard]] bool still_holds(const arch::Registers& now) const {
    if (now.sp != start_.sp || now.pc != start_.pc || (uses_start_fp_ && now.fp != start_.fp)) {
      return false;
    }
    size_t word = 0;
    for (const Page& page : std::span(page_).first(pages_)) {
      const auto* words = reinterpret_cast<const uint64_t*>(
          (now.sp / arch::kPageBytes + page.distance) * arch::kPageBytes);
      uint64_t hash = 0;
      for (; word < page.end; ++word) hash = mixed(hash, words[place_[word]]);
      if (hash != page.hash) return false;
    }
    return true;
  }

 private:
  struct Page {
    uint64_t hash;
    uint32_t distance;  // from that of the stack pointer
    uint32_t end;       // among the places
  };

  // A chain of products. With rotations instead, like changes to two frames of a recursion cancel.
  static uint64_t mixed(uint64_t hash, uint64_t word) {
    return (hash ^ word) * 0x9e3779b97f4a7c15U;
  }

  arch::Registers start_{};
  uint16_t words_ = 0;
  uint16_t pages_ = 0;
  bool uses_start_fp_ = false;
  std::array<uint16_t, 256> place_{};  // a return address and a frame pointer for each frame
  std::array<Page, 48> page_{};
};

}  // namespace gpuwhy::collect
