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

// A thread that is held up for long may find one reused while it reads. `cycles` is written last
// and read first, so a mixture of old and new has expired.
struct ClockAnchor {
  std::atomic<uint64_t> cycles;
  std::atomic<uint64_t> ns;
  std::atomic<uint64_t> valid_cycles;  // 0 until the rate is known
  std::atomic<uint64_t> ns_per_2_32_cycles;
};
extern constinit std::atomic<const ClockAnchor*> g_clock_anchor;
uint64_t read_and_anchor_clock();

}  // namespace detail
#pragma GCC visibility pop

inline uint64_t now_ns() {
  const detail::ClockAnchor& anchor = *detail::g_clock_anchor.load(std::memory_order_acquire);
  const uint64_t start = anchor.cycles;
  const uint64_t ns = anchor.ns;
  const uint64_t valid_cycles = anchor.valid_cycles;
  const uint64_t rate = anchor.ns_per_2_32_cycles;
  const uint64_t cycles = arch::cycles() - start;
  if (cycles >= valid_cycles) [[unlikely]] {
    return detail::read_and_anchor_clock();
  }
  return ns + ((cycles * rate) >> 32U);
}

// Until this is called, `now_ns` is the real clock.
void start_clock();

}  // namespace gpuwhy::collect
