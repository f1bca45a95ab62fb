#include "collect/cuda/timing.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "collect/core/bursts.hpp"
#include "collect/core/spin_lock.hpp"
#include "collect/cuda/cuda.hpp"
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/kernels.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::CommandKind;
using format::Timing;

GPUWHY_DRIVER(cuCtxSynchronize);
GPUWHY_CUPTI(cuptiActivityDisable);
GPUWHY_CUPTI(cuptiActivityEnable);
GPUWHY_CUPTI(cuptiActivityFlushAll);
GPUWHY_CUPTI(cuptiActivityGetNextRecord);
GPUWHY_CUPTI(cuptiActivityRegisterCallbacks);

// Small, since times come in only when one is full. It holds about 270.
constexpr size_t kBufferBytes = size_t{64} * 1024;
constexpr uint64_t kCollectionIntervalNs = 250'000'000;

enum class Mode : uint8_t { kOff, kBursts, kAll, kGivenUp };

// Nothing waits for this lock inside a callback, since CUPTI is called under it.
constinit SpinLock g_lock;
constinit std::atomic<Mode> g_mode{Mode::kOff};
constinit std::atomic<bool> g_on{false};
constinit std::atomic<bool> g_suspended{false};
constinit Bursts g_bursts({.credit_ns = 2'000'000,
                           .first_commands = 4096,
                           .new_work_commands = 320});
constinit std::atomic<uint64_t> g_next_collection_ns{0};
// Fresh pages would cost as much as the records that fill them.
constinit std::array<std::atomic<void*>, 16> g_spare_buffers{};

bool is_ours() { return g_mode == Mode::kBursts || g_mode == Mode::kAll; }

void switch_records(bool on) {
  const OwnCalls own;
  bool switched = true;
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    switched &=
        (on ? real_cuptiActivityEnable(kind) : real_cuptiActivityDisable(kind)) == CUPTI_SUCCESS;
  }
  g_on = on;
  if (on && !switched) g_mode = Mode::kOff;
}

CommandKind direction_of(uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return CommandKind::kHostToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return CommandKind::kDeviceToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return CommandKind::kHostToHost;
    default: return CommandKind::kDeviceToDevice;
  }
}

void write_timing(Recorder& recorder, const auto& activity, CommandKind kind, Handle kernel,
                  uint64_t bytes) {
  if (activity.start == 0 || activity.end < activity.start) return;  // it has not finished
  recorder.write(now_ns(), Timing{activity.correlationId, kind, kernel, bytes, activity.start,
                                  activity.end - activity.start});
  if (kind == CommandKind::kKernel) {
    g_kernel_watch.note_time(KernelWatch::slot_of(format::address_of(kernel)),
                             activity.end - activity.start);
  }
}

// Later versions of these structures add fields at the end.
void write_activity(const CUpti_Activity& activity) {
  Recorder recorder;
  if (!recorder) return;
  if (activity.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(activity);
    if (kernel.name == nullptr) return;
    write_timing(recorder, kernel, CommandKind::kKernel, kernel_id_of(kernel.name), 0);
  } else if (activity.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy5&>(activity);
    write_timing(recorder, copy, direction_of(copy.copyKind), Handle::kNone, copy.bytes);
  } else if (activity.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& fill = reinterpret_cast<const CUpti_ActivityMemset4&>(activity);
    write_timing(recorder, fill, CommandKind::kFill, Handle::kNone, fill.bytes);
  }
}

void lend_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  void* spare = nullptr;
  for (auto& slot : g_spare_buffers) {
    if (spare == nullptr) spare = slot.exchange(nullptr);
  }
  *buffer = static_cast<uint8_t*>(spare != nullptr ? spare : allocate_pages(kBufferBytes));
  *bytes = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                 size_t used_bytes) {
  CUpti_Activity* activity = nullptr;
  while (real_cuptiActivityGetNextRecord(buffer, used_bytes, &activity) == CUPTI_SUCCESS) {
    write_activity(*activity);
  }
  void* spare = buffer;
  for (auto& slot : g_spare_buffers) {
    if (spare != nullptr) spare = slot.exchange(spare);
  }
  free_pages(spare, kBufferBytes);
}

void collect_all() {
  if (!is_ours()) return;
  const OwnCalls own;
  real_cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

}  // namespace

void start_timing() {
  if (settings().timing == format::TimingMode::kOff || g_mode == Mode::kGivenUp ||
      real_cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) != CUPTI_SUCCESS) {
    return;
  }
  g_mode = settings().timing == format::TimingMode::kAll ? Mode::kAll : Mode::kBursts;
  switch_records(true);
  atexit(collect_all);
}

void forget_timing_after_fork() {
  if (is_ours()) g_mode = Mode::kOff;
  g_lock.unlock();
}

bool time_next_command(uint64_t now_ns, Interest interest) {
  const std::unique_lock lock(g_lock, std::try_to_lock);
  if (lock && is_ours()) {
    const bool wanted =
        !g_suspended && (g_mode == Mode::kAll ||
                         (is_collecting() &&
                          g_bursts.times_next(now_ns, interest, g_kernel_watch.share_to_time())));
    if (wanted != g_on) switch_records(wanted);
  }
  return g_on && is_ours();
}

void time_next_commands() {
  const std::lock_guard lock(g_lock);
  g_bursts.time_next_commands();
}

// The wait would spoil a capture.
void wait_for_times() {
  if (!is_ours() || is_any_stream_captured()) return;
  const OwnCalls own;
  driver_cuCtxSynchronize();
  collect_timings();
}

void keep_timing_on() {
  if (Mode bursts = Mode::kBursts; g_mode.compare_exchange_strong(bursts, Mode::kAll)) {
    time_next_command(now_ns(), Interest::kUsual);
  }
}

void suspend_timing() {
  g_suspended = true;
  time_next_command(now_ns(), Interest::kUsual);
}

void resume_timing() { g_suspended = false; }

void collect_timings() {
  if (!is_ours() || is_any_stream_captured()) return;
  g_next_collection_ns = now_ns() + kCollectionIntervalNs;
  const OwnCalls own;
  real_cuptiActivityFlushAll(0);
}

// Bursts fill a buffer twice a second by themselves, and the loss of a few samples is no harm.
void collect_timings_now_and_then() {
  if (now_ns() < g_next_collection_ns) return;
  std::unique_lock lock(g_lock, std::try_to_lock);
  if (!lock || (g_mode == Mode::kBursts && !g_bursts.times_all() && is_collecting())) return;
  lock.unlock();
  collect_timings();
}

void give_up_timing() {
  const std::lock_guard lock(g_lock);
  if (is_ours() && g_on) switch_records(false);
  collect_all();
  g_mode = Mode::kGivenUp;
}

}  // namespace gpuwhy::collect::cuda
