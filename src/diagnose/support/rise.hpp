// A curve from where it starts to grow up to its top, and what the process did meanwhile.
#pragma once

#include <functional>
#include <vector>

#include "diagnose/support/curve.hpp"

namespace gpuwhy::diagnose {

inline constexpr size_t kMinRises = 8;  // fewer steps are a few allocations, not a trend
// Unless they are large, come from one call in one loop, and are never given back. Four may be one
// for each thread, stream or card.
inline constexpr size_t kMinLargeRises = 5;
// All that the epochs show of a vector that keeps doubling.
inline constexpr size_t kMinDoublings = 4;
// One that reallocates holds a block or two.
inline constexpr double kMostBlocksOfContainer = 4;
inline constexpr double kMinCommands = 8;
// A loop with less than both of these is a minor part of the run.
inline constexpr double kMinShareOfCommands = 0.2;
inline constexpr double kMinShareOfTime = 0.3;

size_t rises_between(const Curve& curve, size_t first, size_t last);

struct Rise {
  Rise(const model::Process& holder, const Holdings& holdings, const Curve& amounts, size_t onset);

  using Measure = uint64_t model::Epoch::*;
  [[nodiscard]] double at(size_t epoch, Measure measure) const {
    return static_cast<double>(epochs[epoch].*measure);
  }
  [[nodiscard]] double during(Measure measure) const {
    return static_cast<double>(epochs[top].*measure - epochs[first].*measure);
  }
  [[nodiscard]] double after(Measure measure) const {
    return static_cast<double>(epochs.back().*measure - epochs[top].*measure);
  }
  [[nodiscard]] bool is_under(double share_of_commands,
                              double share_of_time = kMinShareOfTime) const;
  [[nodiscard]] bool has_later_phase() const;
  // It sets in late in the main loop, as in a service. However short, it is no phase of its own.
  [[nodiscard]] bool joins_running_loop() const;
  [[nodiscard]] bool follows_range() const {
    return during(&model::Epoch::iterations) >= kMinDoublings;
  }

  [[nodiscard]] bool is_host_memory() const { return sample.kind == model::ObjectKind::kNone; }
  // Whether a command is the only way to use these objects again, so that every later use is seen.
  [[nodiscard]] bool has_only_visible_uses() const;
  [[nodiscard]] bool is_container() const { return main_count <= kMostBlocksOfContainer; }
  [[nodiscard]] bool doubles() const { return is_container() && rises() < 2 * kMinRises; }

  [[nodiscard]] double height() const { return curve.floor(top) - curve.floor(first); }
  [[nodiscard]] size_t rises() const { return rises_between(curve, first, top); }
  // Under sawtooth, the last tooth's rise is not yet known to stay. With none, this is the top.
  [[nodiscard]] size_t last_trough() const;
  // The floor up to there, against a measure of each epoch.
  [[nodiscard]] std::vector<Point> floor_by(const std::function<double(size_t)>& x_of) const;

  struct Stairs {
    double longest_rest = 0;  // in commands, as is the next
    double all_rests = 0;
    double highest_step = 0;
    size_t steps = 0;  // one may take several epochs
  };
  [[nodiscard]] Stairs stairs() const;
  // It rises now and then, as once an epoch of training. A ring that fills and then drifts does
  // not.
  [[nodiscard]] bool is_staircase() const;

  const model::Process& process;
  const std::vector<model::Epoch>& epochs;
  const model::Holding& sample;  // all are of one kind
  const model::Holding* largest;
  const Curve& curve;
  size_t first;
  size_t top;
  double count = 0;  // of blocks or handles
  // Without stacks that hold little: an interpreter takes another path for a loop's first steps.
  double main_count = 0;
  bool estimated = false;
  bool is_moved_to_or_from_device = false;
  bool receives_device_data = false;
  bool each_stack_repeats = true;
  bool driven = false;    // by a loop of device commands
  bool released = false;  // by the end
  model::Loop loop;
};

}  // namespace gpuwhy::diagnose
