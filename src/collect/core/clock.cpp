#include "collect/core/clock.hpp"

#include <array>

#include "collect/core/spin_lock.hpp"
#include "format/system.hpp"

namespace gpuwhy::collect {
namespace {

constexpr uint64_t kAnchorIntervalNs = 10'000'000;
// After a longer gap the machine may have slept or moved, so the rate is measured afresh.
constexpr uint64_t kMaxBaselineNs = 1'000'000'000;
// A reading that took longer was interrupted, and would tie the two clocks badly.
constexpr uint64_t kMaxReadingCycles = 1000;

// Written in turn, so that the one that is reused has long expired.
constinit std::array<detail::ClockAnchor, 16> g_anchors{};
constinit size_t g_anchors_written = 0;
constinit SpinLock g_anchoring;
constinit std::atomic<bool> g_counter_is_steady{false};

}  // namespace

constinit std::atomic<const detail::ClockAnchor*> detail::g_clock_anchor{g_anchors.data()};

uint64_t detail::read_and_anchor_clock() {
  const uint64_t cycles_before = arch::cycles();
  const uint64_t ns = format::now_ns();
  const uint64_t reading_cycles = arch::cycles() - cycles_before;
  if (!g_counter_is_steady.load(std::memory_order_relaxed) || reading_cycles > kMaxReadingCycles ||
      !g_anchoring.try_lock()) {
    return ns;
  }
  const ClockAnchor& last = *g_clock_anchor.load();
  if (ns >= last.ns + kAnchorIntervalNs) {
    ClockAnchor& next = g_anchors[++g_anchors_written % g_anchors.size()];
    const uint64_t cycles = cycles_before + reading_cycles / 2;
    const bool has_rate = ns - last.ns <= kMaxBaselineNs && cycles > last.cycles;
    const uint64_t rate = has_rate ? ((ns - last.ns) << 32U) / (cycles - last.cycles) + 1 : 0;
    next.ns = ns;
    next.ns_per_2_32_cycles = rate;
    next.valid_cycles = has_rate ? (kAnchorIntervalNs << 32U) / rate : 0;
    next.cycles = cycles;
    g_clock_anchor.store(&next, std::memory_order_release);
  }
  g_anchoring.unlock();
  return ns;
}

void start_clock() {
  std::array<char, 32> buffer{};
  g_counter_is_steady =
      format::read_into("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                        buffer) == arch::kCycleClockSource;
}

}  // namespace gpuwhy::collect
