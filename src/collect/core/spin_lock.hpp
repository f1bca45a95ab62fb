#pragma once

#include <sched.h>

#include <atomic>

#include "collect/core/arch.hpp"

namespace gpuwhy::collect {

// For sections of a few instructions that call nothing outside the collector. Unlike a pthread
// mutex it is invisible to tools that the program runs under, and zero is its unlocked state.
class SpinLock {
 public:
  void lock() {
    constexpr int kSpinsBeforeYielding = 64;
    for (int spins = 0; !try_lock(); ++spins) {
      spins < kSpinsBeforeYielding ? arch::pause() : static_cast<void>(sched_yield());
    }
  }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace gpuwhy::collect
