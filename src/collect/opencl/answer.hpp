#pragma once

#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {

// The answer to a clGet...Info query of any size. Generated kernels have names of kilobytes.
template <class Item>
class Answer {
 public:
  Answer(auto* get_info, auto object, cl_uint name) {
    if (get_info(object, name, 0, nullptr, &bytes_) != CL_SUCCESS || bytes_ == 0) return;
    if (bytes_ > sizeof small_) large_ = static_cast<Item*>(allocate_pages(bytes_));
    Item* items = bytes_ > sizeof small_ ? large_ : small_.data();
    if (items != nullptr && get_info(object, name, bytes_, items, nullptr) == CL_SUCCESS) {
      items_ = {items, bytes_ / sizeof(Item)};  // NOLINT(bugprone-sizeof-expression)
    }
  }
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer() { free_pages(large_, bytes_); }

  [[nodiscard]] std::span<const Item> items() const { return items_; }
  [[nodiscard]] std::string_view text() const {
    return {items_.data(), items_.empty() ? 0 : strnlen(items_.data(), items_.size())};
  }

 private:
  size_t bytes_ = 0;
  std::array<Item, 128> small_{};
  Item* large_ = nullptr;
  std::span<const Item> items_;
};

}  // namespace gpuwhy::collect::opencl
