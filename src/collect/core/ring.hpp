#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {

// A growing first-in, first-out list of trivial items, kept off the program's heap. It has no
// destructor, since its owners last as long as the process.
template <class T>
class Ring {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  T& operator[](size_t index) { return items_[(first_ + index) & (capacity_ - 1)]; }

  // False if memory has run out.
  bool push(const T& item) {
    if (size_ == capacity_ && !grow()) return false;
    (*this)[size_++] = item;
    return true;
  }

  void pop() {
    first_ = (first_ + 1) & (capacity_ - 1);
    if (--size_ == 0 && capacity_ > kFirstCapacity) {
      free_pages(std::exchange(items_, nullptr), std::exchange(capacity_, 0) * sizeof(T));
    }
  }

  // Gives its memory back too.
  void clear() {
    free_pages(items_, capacity_ * sizeof(T));
    *this = {};
  }

 private:
  static constexpr size_t kFirstCapacity = 256;

  bool grow() {
    const size_t capacity = std::max(kFirstCapacity, 2 * capacity_);
    auto* items = static_cast<T*>(allocate_pages(capacity * sizeof(T)));
    if (items == nullptr) return false;
    for (size_t i = 0; i < size_; ++i) items[i] = (*this)[i];
    free_pages(std::exchange(items_, items), std::exchange(capacity_, capacity) * sizeof(T));
    first_ = 0;
    return true;
  }

  T* items_ = nullptr;
  size_t capacity_ = 0;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace gpuwhy::collect
