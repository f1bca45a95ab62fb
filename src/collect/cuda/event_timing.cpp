#include "collect/cuda/event_timing.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "collect/core/spin_lock.hpp"
#include "collect/cuda/contexts.hpp"
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/subscription.hpp"
#include "format/environment.hpp"

namespace gpuwhy::collect::cuda {
namespace {

GPUWHY_DRIVER(cuEventCreate);
GPUWHY_DRIVER(cuEventDestroy);
GPUWHY_DRIVER(cuEventQuery);
GPUWHY_DRIVER(cuEventRecord);
GPUWHY_DRIVER(cuThreadExchangeStreamCaptureMode);
// Newer headers name a second version, which older drivers lack.
constinit DriverEntry<CUresult(float*, CUevent, CUevent)> time_between("cuEventElapsedTime");

// The time that a pair of events adds to a kernel, and the time of the shortest kernel.
constexpr uint64_t kEventsNs = 3000;
constexpr uint64_t kShortestNs = 1000;

struct Pair {
  enum State : uint8_t { kFree, kTaken, kPending };
  std::atomic<State> state;
  std::atomic<bool> is_in_use;  // a call in progress is using its events
  CUcontext context;
  std::array<CUevent, 2> events;
  CUstream stream;
  uint64_t number;
  uint64_t enqueue_unix_ns;
  uint64_t added_ns;
};
// The pairs are used in turn, so the one after the latest is the oldest.
constinit std::array<Pair, 256> g_pairs{};
constinit std::atomic<uint64_t> g_begun{0};
constinit SpinLock g_collecting;
constinit uint64_t g_collected = 0;
constinit std::array<uint64_t, 61> g_stream_ends_ns{};
[[gnu::tls_model("initial-exec")]] constinit thread_local Pair* t_pair = nullptr;

// Relaxes the thread's capture mode, or a query would invalidate a capture that another thread has
// just begun.
class RelaxedCalls {
 public:
  RelaxedCalls() { driver_cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCalls(const RelaxedCalls&) = delete;
  RelaxedCalls& operator=(const RelaxedCalls&) = delete;
  ~RelaxedCalls() { driver_cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  OwnCalls own_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Call this with g_collecting held, so that the context of the pair's old events cannot be
// destroyed meanwhile.
bool has_events(Pair& pair) {
  CUcontext context = current_context();
  const bool is_other = std::exchange(pair.context, context) != context;
  for (CUevent& event : pair.events) {
    if (is_other && event != nullptr) driver_cuEventDestroy(std::exchange(event, nullptr));
    if (event == nullptr && driver_cuEventCreate(&event, 0U) != CUDA_SUCCESS) return false;
  }
  return true;
}

// Events have no absolute time, so a command is placed at the earliest time that it could have run.
bool write_if_finished(const Pair& pair) {
  float ms = 0;
  const CUresult status = time_between(&ms, pair.events[0], pair.events[1]);
  if (status != CUDA_SUCCESS) return status != CUDA_ERROR_NOT_READY;
  const uint64_t duration_ns =
      std::max(static_cast<uint64_t>(ms * 1e6), pair.added_ns + kShortestNs) - pair.added_ns;
  uint64_t& end_ns =
      g_stream_ends_ns[reinterpret_cast<uint64_t>(pair.stream) % g_stream_ends_ns.size()];
  end_ns = std::max(end_ns, pair.enqueue_unix_ns) + duration_ns;
  record_now(format::Timing{
      .number = pair.number, .start_unix_ns = end_ns - duration_ns, .duration_ns = duration_ns});
  return true;
}

}  // namespace

bool begin_with_event(CUstream stream) {
  constexpr uint64_t kCollectedEvery = 16;
  if (is_any_stream_captured()) return false;
  uint64_t number = g_begun;
  Pair& pair = g_pairs[number % g_pairs.size()];
  if (number % kCollectedEvery == 0 || pair.state != Pair::kFree) collect_event_times();
  if (Pair::State free = Pair::kFree; !pair.state.compare_exchange_strong(free, Pair::kTaken))
    return false;
  const RelaxedCalls own;
  std::unique_lock lock(g_collecting, std::try_to_lock);
  const bool is_ready =
      lock && g_begun.compare_exchange_strong(number, number + 1) && has_events(pair);
  pair.is_in_use = is_ready;
  lock = {};
  if (!is_ready || driver_cuEventRecord(pair.events[0], stream) != CUDA_SUCCESS) {
    pair.is_in_use = false;
    pair.state = Pair::kFree;
    return false;
  }
  pair.stream = stream;
  set_last_number(pair.number = number + 1);
  pair.enqueue_unix_ns = format::clock_ns(CLOCK_REALTIME);
  t_pair = &pair;
  return true;
}

void end_with_event(CUstream stream, bool has_succeeded, bool is_launch) {
  Pair* pair = std::exchange(t_pair, nullptr);
  if (pair == nullptr) return;
  const uint64_t call_ns = format::clock_ns(CLOCK_REALTIME) - pair->enqueue_unix_ns;
  const RelaxedCalls own;
  const bool has_ended =
      has_succeeded && driver_cuEventRecord(pair->events[1], stream) == CUDA_SUCCESS;
  // If the device has already reached the first event, it has been idle waiting for the launch,
  // unless the launch blocks until its kernel ends.
  const char* blocking = getenv(format::kLaunchBlockingVariable);
  const bool has_waited = is_launch && (blocking == nullptr || *blocking != '1') &&
                          driver_cuEventQuery(pair->events[0]) == CUDA_SUCCESS;
  pair->added_ns = std::max(kEventsNs, has_waited ? call_ns : 0);
  pair->enqueue_unix_ns += has_waited ? call_ns : 0;
  const std::lock_guard lock(g_collecting);
  pair->is_in_use = false;
  pair->state = has_ended ? Pair::kPending : Pair::kFree;
}

void collect_event_times() {
  const std::unique_lock lock(g_collecting, std::try_to_lock);
  if (!lock || g_collected == g_begun) return;
  const RelaxedCalls own;
  for (; g_collected < g_begun; ++g_collected) {
    Pair& pair = g_pairs[g_collected % g_pairs.size()];
    const Pair::State state = pair.state;
    if (state == Pair::kTaken || (state == Pair::kPending && !write_if_finished(pair))) return;
    if (state == Pair::kPending) pair.state = Pair::kFree;
  }
}

// Skips a pair that is in use: it belongs to a call in that context, so the context is not about to
// be destroyed.
void destroy_events_of(CUcontext context) {
  if (g_begun == 0) return;
  collect_event_times();
  const std::lock_guard lock(g_collecting);
  const RelaxedCalls own;
  for (Pair& pair : g_pairs) {
    const Pair::State state = pair.state;
    if (pair.context != context || pair.is_in_use) continue;
    for (CUevent& event : pair.events) {
      if (event != nullptr) driver_cuEventDestroy(std::exchange(event, nullptr));
    }
    if (state == Pair::kPending) pair.state = Pair::kFree;
  }
}

}  // namespace gpuwhy::collect::cuda
