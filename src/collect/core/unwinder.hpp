// Walks the calling thread's stack, cheaply enough to give every launch its own. It needs no frame
// pointers.
//
// libunwind would do this at several times the cost, but it keeps a pipe open to test addresses and
// goes on using those descriptors after a program has closed and reused them. It also takes the
// dynamic linker's lock, which is unsafe after fork.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "collect/core/arch.hpp"

namespace gpuwhy::collect {

// The words of the stack that a walk depended on. While they are unchanged, a walk from the same
// place gives the same addresses. Checking them is far quicker than walking, where each load has to
// wait for the one before.
class Trail {
 public:
  void begin(const arch::Registers& start) {
    start_ = start;
    size_ = 0;
    uses_start_fp_ = false;
  }
  void forget() { start_ = {}; }
  void depend_on_start_fp() { uses_start_fp_ = true; }
  void depend_on(uint64_t address, uint64_t value) {
    if (size_ == words_.size()) return forget();
    words_[size_++] = {reinterpret_cast<const uint64_t*>(address), value};
  }

  // In order, so that each word is read only if the frames below it show that it is on the stack.
  [[nodiscard]] bool still_holds(const arch::Registers& now) const {
    if (now.sp != start_.sp || now.pc != start_.pc || (uses_start_fp_ && now.fp != start_.fp)) {
      return false;
    }
    for (const Word& word : std::span(words_).first(size_)) {
      if (*word.address != word.value) return false;
    }
    return true;
  }

 private:
  struct Word {
    const uint64_t* address;
    uint64_t value;
  };

  arch::Registers start_{};
  size_t size_ = 0;
  bool uses_start_fp_ = false;
  std::array<Word, 96> words_{};
};

// Stores the return addresses above a frame that is still live, innermost first, and returns how
// many.
size_t unwind(const arch::Registers& start, std::span<uint64_t> addresses, Trail& trail);

// Until then, a stack ends at code that was made at run time.
void trust_frame_pointers_in_generated_code();

// Call it when code has been unloaded, since other code may take its addresses.
void forget_frame_rules();

}  // namespace gpuwhy::collect
