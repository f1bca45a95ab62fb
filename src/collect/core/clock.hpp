// CLOCK_MONOTONIC, at a third of the cost: every API call reads it twice.
//
// It follows the processor's cycle counter, and is set by the real clock every 10 ms, so the two
// differ by well under a microsecond. Where the kernel does not trust that counter, it is the real
// clock.
#pragma once

#include <atomic>
#include <cstdint>

#include "collect/core/arch.hpp"

namespace gpuwhy::collect {

#pragma GCC visibility push(hidden)  // so that the fast path reaches these directly
namespace detail {

struct ClockAnchor {
  uint64_t cycles;
  uint64_t ns;
  uint64_t valid_cycles;  // 0 until the rate is known
  uint64_t ns_per_2_32_cycles;
};
extern constinit std::atomic<const ClockAnchor*> g_clock_anchor;
uint64_t read_and_anchor_clock();

}  // namespace detail
#pragma GCC visibility pop

inline uint64_t now_ns() {
  const detail::ClockAnchor& anchor = *detail::g_clock_anchor.load(std::memory_order_acquire);
  const uint64_t cycles = arch::cycles() - anchor.cycles;
  if (cycles >= anchor.valid_cycles) [[unlikely]] {
    return detail::read_and_anchor_clock();
  }
  return anchor.ns + ((cycles * anchor.ns_per_2_32_cycles) >> 32U);
}

// Until this is called, `now_ns` is the real clock.
void start_clock();

}  // namespace gpuwhy::collect
