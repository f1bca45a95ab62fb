// Chooses which commands of a queue are watched, and which of those are timed.
//
// Watching a command costs up to 8 µs (NVIDIA's OpenCL). A queue earns one timed command for every
// kCreditNs that passes and spends them in bursts, so slow commands are all timed and a storm of
// tiny ones pays a few percent. Between bursts an occasional command is watched all the same: on an
// in-order queue its completion tells that of all before it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "format/vocabulary.hpp"

namespace gpuwhy::collect {

class CommandSampler {
 public:
  struct Choice {
    bool watched;
    bool timed;
  };

  // A `notable` command is timed whatever the rate: a kernel's first launches, a large transfer.
  Choice choose(format::TimingMode mode, uint64_t now_ns, bool notable) {
    const bool checkpoint = ++unwatched_ >= kCheckpointCommands || now_ns >= next_checkpoint_ns_;
    const bool timed =
        mode == format::TimingMode::kAll ||
        (mode == format::TimingMode::kAuto && (in_burst(now_ns) || notable || checkpoint));
    if (timed || checkpoint) {
      unwatched_ = 0;
      next_checkpoint_ns_ = now_ns + kCreditNs;
    }
    return {timed || checkpoint, timed};
  }

 private:
  static constexpr uint64_t kCreditNs = 200'000;
  static constexpr uint64_t kMaxCredit = 2048;  // so a short run is timed in full
  static constexpr uint32_t kBurstCommands = 32;
  // A prime, so that checkpoints do not keep landing on one kernel of a loop.
  static constexpr uint32_t kCheckpointCommands = 61;

  bool in_burst(uint64_t now_ns) {
    if (burst_left_ == 0) {
      const uint64_t saved_ns = std::min(now_ns, kMaxCredit * kCreditNs);
      paid_until_ns_ = std::max(paid_until_ns_, now_ns - saved_ns);
      if (paid_until_ns_ + kBurstCommands * kCreditNs > now_ns) return false;
      paid_until_ns_ += kBurstCommands * kCreditNs;
      burst_left_ = kBurstCommands;
    }
    --burst_left_;
    return true;
  }

  uint64_t paid_until_ns_ = 0;
  uint64_t next_checkpoint_ns_ = 0;
  uint32_t burst_left_ = 0;
  uint32_t unwatched_ = 0;
};

}  // namespace gpuwhy::collect
