#pragma once

#include <atomic>

#include "collect/core/loaded_module.hpp"

namespace gpuwhy::collect {

// A function from whichever loaded library exports it. If none does, a call returns kMissing.
template <auto kMissing, class Function>
class Entry {
 public:
  explicit constexpr Entry(const char* name) : name_(name) {}

  Function* get() {
    Function* found = function_.load(std::memory_order_relaxed);
    if (found == nullptr) {
      function_ = found = reinterpret_cast<Function*>(symbol_in_any_module(name_));
    }
    return found;
  }
  auto operator()(auto... arguments) {
    Function* found = get();
    return found != nullptr ? found(arguments...) : kMissing;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

}  // namespace gpuwhy::collect
