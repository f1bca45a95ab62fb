#include "collect/core/kernel_watch.hpp"

#include <cmath>

namespace gpuwhy::collect {
namespace {

// For a kernel whose spread equals its mean. Its total is then off by under 1% if launches
// differ independently, and by 2% if those of a burst are all alike.
constexpr float kSamplesNeeded = 8000;
// The mean follows a drift, which a few samples measure well enough.
constexpr uint32_t kTimesInMean = 256;
// Many, or the share would rise and fall with the parts of a loop, and favour some.
constexpr float kTimesInShare = 4096;
// A driver's own timestamps jitter by microseconds, so a difference is weighed against no less than
// this. And a stall of the host, which a CPU device shows as a long kernel, counts only so far.
constexpr float kShortestNs = 10'000;
constexpr float kMostDeviation = 32;
constexpr float kLeastDeviation = 0.2F;  // for less, the usual bursts are enough
constexpr float kMostShare = 1;

}  // namespace

constinit KernelWatch g_kernel_watch;

void KernelWatch::note_time(Slot slot, uint64_t duration_ns) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (slot == Slot::kNone) return;
  Kernel& kernel = kernels_[static_cast<size_t>(slot)];
  const uint64_t launches = std::max<uint64_t>(kernel.launches.load(kRelaxed), 1);
  const auto times = static_cast<uint32_t>(
      std::min<uint64_t>({kernel.times.load(kRelaxed) + 1, kTimesInMean, launches}));
  const float mean_ns = kernel.mean_ns.load(kRelaxed);
  const float excess_ns = static_cast<float>(duration_ns) - mean_ns;
  kernel.times.store(times, kRelaxed);
  kernel.mean_ns.store(mean_ns + excess_ns / static_cast<float>(times), kRelaxed);
  // The first launches are cold, and a long kernel's are all timed anyway.
  if (times <= kFirstLaunches || mean_ns >= kLongNs) return;

  const float deviation =
      std::min(std::abs(excess_ns) / std::max(mean_ns, kShortestNs), kMostDeviation);
  const float variance = deviation > kLeastDeviation ? deviation * deviation : 0;
  const float wanted =
      kSamplesNeeded * variance / static_cast<float>(std::max<uint64_t>(launches, kTimesInMean));
  const float share = share_to_time();
  share_.store(std::min(share + (wanted - share) / kTimesInShare, kMostShare), kRelaxed);
}

void KernelWatch::forget_all() {
  for (Kernel& kernel : kernels_) {
    // Reading first leaves untouched pages out of the program's RSS.
    if (kernel.launches.load(std::memory_order_relaxed) != 0) kernel.launches = 0;
  }
}

}  // namespace gpuwhy::collect
