#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {

// A table of trivial values by handle, kept off the program's heap. Adding or erasing moves them.
// It has no destructor, since its owners last as long as the process.
template <class T>
class HandleMap {
 public:
  T* find(const void* handle) {
    Slot* slot = handle != nullptr && size_ > 0 ? &slot_for(handle) : nullptr;
    return slot != nullptr && slot->handle != nullptr ? &slot->value : nullptr;
  }

  // Null if memory has run out.
  T* set(const void* handle, const T& value) {
    if (handle == nullptr || (2 * size_ >= slots_.size() && !grow())) return nullptr;
    Slot& slot = slot_for(handle);
    size_ += slot.handle == nullptr ? 1 : 0;
    slot = {handle, value};
    return &slot.value;
  }

  void erase(const void* handle) {
    if (find(handle) == nullptr) return;
    auto index = static_cast<size_t>(&slot_for(handle) - slots_.data());
    slots_[index].handle = nullptr;
    --size_;
    // Those that had stepped over it are placed again.
    while (slots_[index = (index + 1) % slots_.size()].handle != nullptr) {
      const Slot moved = slots_[index];
      slots_[index].handle = nullptr;
      slot_for(moved.handle) = moved;
    }
  }

  void for_each(const auto& visit) {
    for (Slot& slot : slots_) {
      if (slot.handle != nullptr) visit(slot.value);
    }
  }

 private:
  struct Slot {
    const void* handle;
    T value;
  };

  Slot& slot_for(const void* handle) {
    const size_t mask = slots_.size() - 1;
    size_t index = (reinterpret_cast<uint64_t>(handle) * 0x9e3779b97f4a7c15U >> 32U) & mask;
    while (slots_[index].handle != nullptr && slots_[index].handle != handle)
      index = (index + 1) & mask;
    return slots_[index];
  }

  bool grow() {
    const size_t count = std::max<size_t>(16, 2 * slots_.size());
    auto* slots = static_cast<Slot*>(allocate_pages(count * sizeof(Slot)));
    if (slots == nullptr) return false;
    const std::span<Slot> old = std::exchange(slots_, {slots, count});
    for (const Slot& slot : old) {
      if (slot.handle != nullptr) slot_for(slot.handle) = slot;
    }
    free_pages(old.data(), old.size_bytes());
    return true;
  }

  std::span<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace gpuwhy::collect
