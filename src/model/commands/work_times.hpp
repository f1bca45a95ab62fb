// The device time of one kind of command, when only some of them were timed.
//
// The estimate uses stratified sampling. Each stratum, a run of kStratumSamples timed commands,
// represents the untimed commands that finished among them. A plain mean would be biased, since a
// queue's slow phases are timed more densely than its fast ones. If the times vary, one stratum is
// too small a sample for a long untimed gap, as when CUPTI is detached. Such a gap is estimated
// from the whole phase: all the strata since their mean last changed.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "model/count.hpp"

namespace gpuwhy::model {

class WorkTimes {
 public:
  void count_finished(uint64_t commands = 1) { finished_ += commands; }

  void add_time(uint64_t duration_ns, bool is_from_new_line = false) {
    add_to_stratum(duration_ns, is_from_new_line);
    end_stratum_if_full();
  }

  // The two halves of add_time, for timing in bursts: a whole burst represents the untimed gap
  // before it. A command from a new line that takes far longer than usual represents only itself.
  void add_to_stratum(uint64_t duration_ns, bool is_from_new_line = false) {
    const bool is_odd = is_from_new_line && timed_ > kStratumSamples &&
                        duration_ns / kOddRatio > measured_ns_ / timed_;
    min_ns_ = std::min(min_ns_, duration_ns);
    max_ns_ = std::max(max_ns_, duration_ns);
    measured_ns_ += duration_ns;
    // The first command is always timed and often runs cold, so it is left out of the stratum once
    // a second has been timed.
    if (++timed_ == 2) {
      stratum_ns_ = stratum_squares_ = 0;
      stratum_samples_ = 0;
    }
    if (is_odd) return;
    stratum_ns_ += static_cast<double>(duration_ns);
    stratum_squares_ += std::pow(static_cast<double>(duration_ns), 2);
    ++stratum_samples_;
  }
  void end_stratum_if_full() {
    if (stratum_samples_ < kStratumSamples) return;
    last_mean_ns_ = stratum_ns_ / static_cast<double>(stratum_samples_);
    estimated_ns_ += open_untimed_ns(last_mean_ns_);
    if (!continues_phase()) phase_commands_ = phase_ns_ = phase_squares_ = 0;
    const auto commands =
        static_cast<double>(stratum_samples_ + std::min(open_untimed(), kLongGap));
    phase_commands_ += commands;
    phase_ns_ += commands * last_mean_ns_;
    phase_squares_ += commands * stratum_squares_ / static_cast<double>(stratum_samples_);
    closed_untimed_ += open_untimed();
    stratum_ns_ = stratum_squares_ = 0;
    last_samples_ = std::exchange(stratum_samples_, 0);
  }

  [[nodiscard]] uint64_t finished() const { return finished_; }
  [[nodiscard]] uint64_t timed() const { return timed_; }
  [[nodiscard]] uint64_t measured_ns() const { return measured_ns_; }
  [[nodiscard]] uint64_t min_ns() const { return min_ns_; }  // UINT64_MAX if none was timed
  [[nodiscard]] uint64_t max_ns() const { return max_ns_; }

  [[nodiscard]] uint64_t total_ns() const {
    if (timed_ == 0) return 0;
    // The last stratum is incomplete, so it is padded with the mean of the previous one, if any.
    const auto borrowed = static_cast<double>(
        timed_ > stratum_samples_ + 1 ? last_samples_ - std::min(last_samples_, stratum_samples_)
                                      : 0);
    const double mean_ns = (stratum_ns_ + borrowed * last_mean_ns_) /
                           (static_cast<double>(stratum_samples_) + borrowed);
    return measured_ns_ + to_count(estimated_ns_ + open_untimed_ns(mean_ns));
  }

 private:
  friend struct Stored;

  static constexpr uint64_t kStratumSamples = 32;
  // In commands. This is longer than the gaps between bursts for a kernel whose times vary.
  static constexpr uint64_t kLongGap = 8192;
  // The standard deviation relative to the mean. Below this, one stratum is enough.
  static constexpr double kLeastSpread = 0.2;
  static constexpr double kMostStandardErrors = 4;
  static constexpr uint64_t kOddRatio = 20;

  [[nodiscard]] uint64_t open_untimed() const {
    return finished_ - std::min(finished_, timed_ + closed_untimed_);
  }

  static double variance(double count, double sum, double squares) {
    return count > 0 ? std::max(squares / count - std::pow(sum / count, 2), 0.0) : 0;
  }

  // Whether chance explains the difference between the open stratum's mean and the phase's. The
  // stratum's own variance counts too, or one rare long launch would start a new phase.
  [[nodiscard]] bool continues_phase() const {
    const auto samples = static_cast<double>(stratum_samples_);
    const double spread = variance(phase_commands_, phase_ns_, phase_squares_) +
                          variance(samples, stratum_ns_, stratum_squares_);
    return phase_commands_ > 0 && std::abs(stratum_ns_ - samples * phase_ns_ / phase_commands_) <=
                                      kMostStandardErrors * std::sqrt(samples * spread);
  }

  [[nodiscard]] bool varies() const {
    return phase_commands_ * std::sqrt(variance(phase_commands_, phase_ns_, phase_squares_)) >
           kLeastSpread * phase_ns_;
  }

  [[nodiscard]] double open_untimed_ns(double stratum_mean_ns) const {
    const double mean_ns =
        open_untimed() > kLongGap && varies() && continues_phase()
            ? (phase_ns_ + stratum_ns_) / (phase_commands_ + static_cast<double>(stratum_samples_))
            : stratum_mean_ns;
    return mean_ns * static_cast<double>(open_untimed());
  }

  uint64_t finished_ = 0;
  uint64_t timed_ = 0;
  uint64_t measured_ns_ = 0;
  uint64_t min_ns_ = UINT64_MAX;
  uint64_t max_ns_ = 0;
  uint64_t closed_untimed_ = 0;
  double estimated_ns_ = 0;
  double stratum_ns_ = 0;
  double last_mean_ns_ = 0;
  uint64_t stratum_samples_ = 0;
  uint64_t last_samples_ = kStratumSamples;
  double stratum_squares_ = 0;
  double phase_commands_ = 0;
  double phase_ns_ = 0;
  double phase_squares_ = 0;
};

}  // namespace gpuwhy::model
