#include "collect/cuda/counters.hpp"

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

constexpr uint64_t kStride = 4;
// The hardware may be busy for a moment with another rank's reading, and is else refused for good.
constexpr uint32_t kMostRefusals = 3;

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
constinit std::atomic<uint32_t> g_refusals{0};
constinit uint64_t g_start_ns = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t t_launch = 0;

// These wait for other devices' kernels, which the same thread may have yet to launch.
bool is_collective(std::string_view name) {
  return name.find("nccl") != std::string_view::npos ||
         name.find("nvshmem") != std::string_view::npos;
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
    tally.next_read = tally.launches * kStride;
    return tally.launches;
  }
  return 0;
}

}  // namespace

void start_counting(const Call& call, uint64_t threads) {
  const char* name = call.kernel_name();
  // The wait for the device would spoil a capture.
  if (name == nullptr || g_refusals >= kMostRefusals || !is_collecting() ||
      is_any_stream_captured() || is_collective(name) ||
      !format::is_chosen_kernel(settings().counted, name)) {
    return;
  }
  const Handle device = current_device();
  if (device == Handle::kNone) return;
  t_launch = take_turn(format::address_of(kernel_id_of(name)) ^ std::bit_width(threads));
  if (t_launch == 0) return;
  g_start_ns = now_ns();
  const OwnCalls own;
  suspend_timing();
  if (start_range(call.cuda_context(), static_cast<CUdevice>(format::address_of(device) - 1))) {
    g_refusals = 0;
    return;
  }
  ++g_refusals;
  t_launch = 0;
  resume_timing();
  g_reading.unlock();
}

std::optional<format::Counters> finish_counting() {
  if (t_launch == 0) return std::nullopt;
  const OwnCalls own;
  std::optional<format::Counters> counters = finish_range();
  if (counters) {
    const uint64_t elapsed_ns = now_ns() - g_start_ns;
    counters->launch = t_launch;
    counters->cost_ns = elapsed_ns - std::min(elapsed_ns, counters->duration_ns);
  }
  t_launch = 0;
  resume_timing();
  g_reading.unlock();
  return counters;
}

void stop_counting_in(CUcontext context) {
  const OwnCalls own;
  if (const std::unique_lock lock(g_reading, std::try_to_lock); lock) leave_context(context);
}

}  // namespace gpuwhy::collect::cuda
