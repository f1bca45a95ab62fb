// The definitions that the collector's hooks stand in front of.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "collect/core/arch.hpp"
#include "collect/core/attached.hpp"
#include "collect/core/loaded_module.hpp"

#define GPUWHY_EXPORT extern "C" [[gnu::visibility("default")]]

namespace gpuwhy::collect {

using Dlsym = void* (*)(void*, const char*);

// The collector hooks dlsym itself, so it finds the real one another way.
inline Dlsym real_dlsym() {
  static constinit std::atomic<Dlsym> cached{nullptr};
  Dlsym found = cached.load(std::memory_order_relaxed);
  if (found == nullptr) {
    found = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", arch::kOldestGlibc));
    cached.store(found, std::memory_order_relaxed);
  }
  return found;
}

// Found at first use. `Function` comes from libc's own declaration, so the types cannot drift.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  [[nodiscard]] bool is_found() const {
    return function_.load(std::memory_order_relaxed) != nullptr;
  }
  Function* get() {
    Function* found = function_.load(std::memory_order_relaxed);
    return found != nullptr ? found : find();
  }
  // Both ways end in a jump, so a hook that ends in this needs no frame.
  auto operator()(auto... arguments) {
    Function* found = function_.load(std::memory_order_relaxed);
    return found != nullptr ? found(arguments...) : find_and_call(arguments...);
  }

 private:
  [[gnu::noinline, gnu::cold]] auto find_and_call(auto... arguments) {
    return find()(arguments...);
  }

  [[gnu::noinline]] Function* find() {
    // For a library that came by dlopen, RTLD_NEXT would pass over a replacement malloc.
    auto* found = reinterpret_cast<Function*>(is_attached() ? symbol_in_any_module(name_)
                                                            : real_dlsym()(RTLD_NEXT, name_));
    function_.store(found, std::memory_order_relaxed);
    return found;
  }

  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

// A first use is a bad time for a lookup: it takes a lock, which a signal handler or a child of
// vfork must not, and it clears an error that the program may be about to ask dlerror for.
void find_now(auto&... functions) { (functions.get(), ...); }

}  // namespace gpuwhy::collect

#define GPUWHY_NEXT(name) constinit Next<decltype(::name)> next_##name(#name)
