// Chooses which commands of a queue are watched, and which of those are timed.
//
// Watching a command costs up to 14 µs (NVIDIA's OpenCL), so fast ones are timed in bursts. Between
// those an occasional command is watched all the same: on an in-order queue its completion tells
// that of all before it.
#pragma once

#include <cstdint>

#include "collect/core/bursts.hpp"
#include "format/vocabulary.hpp"

namespace gpuwhy::collect {

// For a launch of the kernel in that slot, or else a transfer of that size.
inline Interest interest_in(KernelWatch::Slot slot, uint64_t bytes) {
  constexpr uint64_t kAlwaysTimedBytes = 1U << 20U;  // such a copy dwarfs the cost of timing it
  if (slot != KernelWatch::Slot::kNone) return g_kernel_watch.note_launch(slot);
  return bytes >= kAlwaysTimedBytes ? Interest::kThisOne : Interest::kUsual;
}

class CommandSampler {
 public:
  struct Choice {
    bool watched;
    bool timed;
  };

  Choice choose(format::TimingMode mode, uint64_t now_ns, Interest interest) {
    const bool is_counted_out = ++unwatched_ >= kCheckpointCommands;
    // This one is not timed, since the first commands after a wait are no fair sample.
    const bool is_late = now_ns >= std::min(last_ns_ + kPauseNs, watched_ns_ + kCheckpointNs);
    last_ns_ = now_ns;
    const bool timed =
        mode == format::TimingMode::kAll ||
        (mode == format::TimingMode::kAuto &&
         (bursts_.times_next(now_ns, interest, g_kernel_watch.share_to_time()) || is_counted_out));
    const bool watched = timed || is_counted_out || is_late;
    if (timed || is_counted_out) unwatched_ = 0;
    if (watched) watched_ns_ = now_ns;
    return {watched, timed};
  }

 private:
  static constexpr uint64_t kPauseNs = 200'000;
  static constexpr uint64_t kCheckpointNs = 2'000'000;
  // A prime, so that checkpoints do not keep landing on one kernel of a loop.
  static constexpr uint32_t kCheckpointCommands = 61;

  Bursts bursts_{{.credit_ns = 500'000, .first_commands = 2048, .new_work_commands = 32}};
  uint64_t last_ns_ = 0;
  uint64_t watched_ns_ = 0;
  uint32_t unwatched_ = 0;
};

}  // namespace gpuwhy::collect
