#include "collect/cuda/counters.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "collect/core/spin_lock.hpp"
#include "collect/cuda/card.hpp"
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/range_profiler.hpp"
#include "collect/cuda/timing.hpp"
#include "format/kernel_choice.hpp"

namespace gpuwhy::collect::cuda {
namespace {

GPUWHY_DRIVER(cuCtxSynchronize);

constexpr uint64_t kStride = 4;
// The hardware may be busy for a while with another program's reading. Each wait is twice the last.
constexpr uint64_t kFirstRetryNs = 10'000'000;

struct Tally {
  uint64_t key;
  uint64_t launches;
  uint64_t next_read;
};
constexpr size_t kProbes = 16;
constinit std::array<Tally, 4096> g_tallies{};
constinit SpinLock g_tallies_lock;

// Held from the entry of a launch to its exit, so nothing waits for it.
constinit SpinLock g_reading;
constinit std::atomic<uint64_t> g_not_before_ns{0};
constinit uint64_t g_retry_ns = kFirstRetryNs;
constinit bool g_started = false;
constinit Tally* g_tally = nullptr;
constinit uint64_t g_start_ns = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t t_launch = 0;

// These wait for other devices' kernels, which the same thread may have yet to launch.
bool is_collective(std::string_view name) {
  const auto libraries = {"ncclDevKernel", "ncclKernel", "ncclSymk", "nvshmem"};
  return std::any_of(libraries.begin(), libraries.end(),
                     [&](const char* mark) { return name.find(mark) != std::string_view::npos; });
}

// Gives the launch's number if it is to be read, and then holds g_reading. One that is due and
// cannot be read passes its turn to the next.
uint64_t take_turn(uint64_t key) {
  const std::lock_guard lock(g_tallies_lock);
  for (size_t probe = 0; probe < kProbes; ++probe) {
    Tally& tally = g_tallies[((key >> 32U) + key + probe) % g_tallies.size()];
    if (tally.key != key && tally.key != 0) continue;
    tally.key = key;
    if (++tally.launches < tally.next_read || !g_reading.try_lock()) return 0;
    g_tally = &tally;
    return tally.launches;
  }
  return 0;
}

// A kernel may cycle through a few workloads. So the first readings come close together, and each
// later one at the next place in any cycle of 2, 3, 4 or 6.
uint64_t next_read_after(uint64_t launch) {
  constexpr uint64_t kCycle = 12;
  return launch < kStride ? launch + 1 : launch + (kStride - 1) * launch / kCycle * kCycle + 1;
}

}  // namespace

void start_counting(const Call& call, uint64_t threads) {
  const char* name = call.kernel_name();
  // The wait for the device would spoil a capture.
  if (name == nullptr || now_ns() < g_not_before_ns || !is_collecting() ||
      is_any_stream_captured() || is_collective(name) ||
      !format::is_chosen_kernel(settings().counted, name)) {
    return;
  }
  const Handle device = current_device();
  if (device == Handle::kNone) return;
  t_launch = take_turn(format::address_of(kernel_id_of(name)) ^ std::bit_width(threads));
  if (t_launch == 0) return;
  const OwnCalls own;
  driver_cuCtxSynchronize();  // the earlier work is not the reading's cost
  g_start_ns = now_ns();
  suspend_timing();
  g_started =
      start_range(call.cuda_context(), static_cast<CUdevice>(format::address_of(device) - 1));
  if (g_started) {
    g_retry_ns = kFirstRetryNs;
    const std::lock_guard lock(g_tallies_lock);
    g_tally->next_read = next_read_after(t_launch);
  } else {
    g_not_before_ns = now_ns() + std::exchange(g_retry_ns, 2 * g_retry_ns);
    resume_timing();
  }
}

std::optional<format::Counters> finish_counting() {
  if (t_launch == 0) return std::nullopt;
  const OwnCalls own;
  format::Counters counters =
      (g_started ? finish_range() : std::nullopt).value_or(format::Counters{});
  const uint64_t elapsed_ns = now_ns() - g_start_ns;
  counters.launch = std::exchange(t_launch, 0);
  counters.cost_ns = elapsed_ns - std::min(elapsed_ns, counters.duration_ns);
  resume_timing();
  g_reading.unlock();
  return counters;
}

void stop_counting_in(CUcontext context) {
  const OwnCalls own;
  if (const std::unique_lock lock(g_reading, std::try_to_lock); lock) leave_context(context);
}

}  // namespace gpuwhy::collect::cuda
