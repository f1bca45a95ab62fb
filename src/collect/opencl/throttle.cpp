#include "collect/opencl/throttle.hpp"

#include "collect/core/patience.hpp"
#include "collect/opencl/obstacles.hpp"
#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect::opencl {
namespace {

using format::Hold;

constexpr uint64_t kLargestChosenWindow = 4096;
constexpr uint64_t kSmallestChosenWindow = 4;
constexpr uint64_t kWindowBufferBytes = 16'000'000;
constexpr uint32_t kMostStretch = 30;

// These are likely to be waiting for the held thread, so they get less than kPatienceNs.
constexpr uint64_t kCallbackPatienceNs = 20'000'000;
constexpr uint64_t kUserEventPatienceNs = 100'000'000;
// A queue may wait for another that the program would have flushed later.
constexpr uint64_t kFlushOthersAfterNs = 2'000'000;

// Windows shrink back, and so may stall again, only while stalls have cost no more than this.
constexpr uint64_t kFreeStallsNs = 1'000'000'000;
constexpr uint64_t kElapsedPerStall = 10;

constinit std::atomic<uint64_t> g_buffer_bytes{0};
constinit std::atomic<uint32_t> g_stretch{0};  // every window is doubled this many times
constinit std::atomic<uint64_t> g_stalled_ns{0};
constinit std::atomic<uint64_t> g_first_stall_ns{0};

bool can_afford_a_stall() {
  return g_stalled_ns <= kFreeStallsNs + (now_ns() - g_first_stall_ns) / kElapsedPerStall;
}

// Gives kNone while the wait should go on.
Hold::Obstacle judge_stall(Queue& queue, uint64_t stalled_ns) {
  if (stalled_ns < kCallbackPatienceNs) return Hold::kNone;
  Hold::Obstacle obstacle = likely_obstacle();
  // Not so for a callback: Intel's runtime calls a buffer's while its last command still runs.
  if (obstacle == Hold::kUserEvent && queue.is_at_work()) obstacle = Hold::kNoProgress;
  const uint64_t patience_ns = obstacle == Hold::kCallback    ? kCallbackPatienceNs
                               : obstacle == Hold::kUserEvent ? kUserEventPatienceNs
                                                              : kPatienceNs;
  return stalled_ns >= patience_ns ? obstacle : Hold::kNone;
}

}  // namespace

void note_buffer_created(uint64_t bytes) {
  if (settings().window != 0) g_buffer_bytes += bytes;
}

uint64_t Throttle::window() const {
  if (settings().window != format::kChosenWindow) return settings().window;
  return std::clamp(kWindowBufferBytes / (buffer_bytes_per_command_ + 1), kSmallestChosenWindow,
                    chosen_window_.load());
}

// What is made while the queue is empty is the program's setting up.
void Throttle::weigh_buffers(uint64_t pending) {
  constexpr uint64_t kAveraged = 8;
  const uint64_t all_bytes = g_buffer_bytes;
  const uint64_t mean_bytes = buffer_bytes_per_command_;
  if (all_bytes == buffer_bytes_seen_ && mean_bytes == 0) return;
  const uint64_t bytes = all_bytes - std::min(all_bytes, buffer_bytes_seen_.exchange(all_bytes));
  if (pending > 1) buffer_bytes_per_command_ = ((kAveraged - 1) * mean_bytes + bytes) / kAveraged;
}

void Throttle::after_enqueue(Queue& queue) {
  const uint64_t pending = queue.pending();
  weigh_buffers(pending);
  // Holding a callback would stop the driver's own thread.
  if (pending < window() || t_thread.api_depth > 1 || is_in_callback()) return;
  const uint64_t finished_then = finished_at_stall_;
  if (finished_then != UINT64_MAX && queue.finished() != finished_then && can_afford_a_stall()) {
    finished_at_stall_ = UINT64_MAX;
    g_stretch = 0;
  }
  if (const uint64_t limit = window() << g_stretch; pending >= limit) hold(queue, limit);
}

void Throttle::give_way(uint32_t stretch, uint64_t stalled_ns) {
  // Of the threads that stall together, one does this.
  if (!g_stretch.compare_exchange_strong(stretch, std::min(stretch + 1, kMostStretch))) return;
  if (g_stalled_ns.fetch_add(stalled_ns) == 0) g_first_stall_ns = now_ns() - stalled_ns;
}

void Throttle::hold(Queue& queue, uint64_t limit) {
  Patience patience;
  const uint32_t stretch = g_stretch;
  Hold::Obstacle obstacle = Hold::kNone;
  bool has_slept = false;
  bool has_flushed_others = false;
  queue.flush();
  // After a window has shrunk, the last commands may have no watcher to tell of their end.
  const auto must_wait = [&] {
    queue.poll(Queue::Look::kEverywhere);
    return queue.pending() > limit / 2 && queue.is_watching_any() && g_stretch <= stretch;
  };
  while (must_wait()) {
    const uint64_t stalled_ns = patience.stalled_ns(queue.finished());
    obstacle = judge_stall(queue, stalled_ns);
    if (obstacle != Hold::kNone) {
      finished_at_stall_ = queue.finished();
      give_way(stretch, stalled_ns);
      break;
    }
    if (stalled_ns >= kFlushOthersAfterNs && !std::exchange(has_flushed_others, true)) {
      flush_all_queues();
    }
    patience.nap();
    has_slept = true;
  }
  if (!has_slept) return;
  if (queue.pending() == 0) {  // The device ran dry before the thread woke.
    chosen_window_ = std::min(2 * chosen_window_, kLargestChosenWindow);
  }
  const uint64_t end_ns = now_ns();
  leave_call(patience.start_ns(), end_ns);
  if (Recorder recorder; recorder) {
    recorder.write(end_ns, Hold{end_ns - patience.start_ns(), limit, recorder.stack(), obstacle});
  }
}

}  // namespace gpuwhy::collect::opencl
