#include "diagnose/support/growth.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace gpuwhy::diagnose {
namespace {

using model::Epoch;
using model::ObjectKind;

constexpr double kOnsetShare = 0.01;  // growth starts where this much of it has happened
constexpr size_t kMinRises = 8;       // fewer steps are a few allocations, not a trend
// Unless they are large, come from one call in one loop, and are never given back. Four may be one
// for each thread, stream or card.
constexpr size_t kMinLargeRises = 5;
constexpr size_t kMinDoublings = 4;  // all that the epochs show of a vector that keeps doubling
constexpr double kMinCommands = 8;
constexpr double kFewBlocks = 4;  // a container that reallocates holds one or two
// The last quarter must gain this much of what the second did. A cache with random keys fails that
// once it is about two thirds full. Sampled blocks and the clock are noisier, so they get more
// room.
constexpr double kMinLateGain = 0.6;
constexpr double kMinNoisyLateGain = 0.45;
// A cache also gains most in its first quarter. After such a start, only an even pace is a leak.
constexpr double kFastStartRatio = 1.75;
constexpr double kMinLateGainAfterFastStart = 0.85;
constexpr double kMinBlocksAfterFastStart = 16;
// A workspace that is replaced for each record size is soon nearly as large as it will get.
constexpr double kMostEarlyShare = 0.6;
// Where the site also frees, a smaller rise of the floor is sampling noise or a drifting working
// set.
constexpr double kMinGainOfChurningSite = 0.2;
// An earlier peak this high makes the latest rise one more tooth of a saw, even if teeth double.
constexpr double kToothShare = 0.45;
constexpr double kMaxTailShare = 0.1;  // how long the loop may outlast the growth
constexpr double kMinShareOfCommands = 0.2;
constexpr double kMinShareOfTime = 0.3;
// A loop of kernels that leaves its objects behind is taken for setting up only if it is this
// short.
constexpr double kSetUpShareOfCommands = 0.04;
constexpr double kSetUpShareOfTime = 0.15;
// A loop with this much work after it is one phase among others.
constexpr double kLaterPhaseShare = 0.5;
// So is one followed by this long a run of kernels. Compiling one takes less.
constexpr double kLaterPhaseNs = 2e9;
// The last iteration of a quadratic leak takes twice what the average one does.
constexpr double kQuadraticSlopeRatio = 1.4;

// Whether a command is the only way to use these objects again, so that every later use is seen.
bool has_only_visible_uses(const model::Holding& holding) {
  return holding.function.starts_with("cl") && holding.kind != ObjectKind::kSharedMemory &&
         holding.kind != ObjectKind::kProgram && holding.kind != ObjectKind::kKernel;
}

size_t rises_between(const Curve& curve, size_t first, size_t last) {
  size_t count = 0;
  for (size_t epoch = first; epoch < last; ++epoch) {
    count += curve.floor(epoch + 1) > curve.floor(epoch) ? 1 : 0;
  }
  return count;
}

class Judge {
 public:
  Judge(const model::Process& process, const Holdings& holdings, const Curve& curve, size_t first)
      : process_(process),
        epochs_(process.history.epochs()),
        sample_(*holdings.front()),
        curve_(curve),
        first_(first),
        top_(curve.top()) {
    for (const model::Holding* holding : holdings) {
      count_ += holding->peak_count;
      estimated_ |= holding->sampled_amount > holding->acquired_amount / 100;
      is_moved_to_or_from_device_ |=
          holding->receives_device_data() || holding->is_sent_to_device();
      receives_device_data_ |= holding->receives_device_data();
      each_stack_repeats_ &= holding->levels.size() >= kMinLargeRises;
    }
    const bool is_event_or_mapping =
        sample_.kind == ObjectKind::kEvent || sample_.kind == ObjectKind::kMapping;
    // In a process that launches kernels, growth before the launches is loading. Nobody loads
    // events.
    driven_ = during(&Epoch::launches) >= kMinCommands ||
              (during(&Epoch::commands) >= kMinCommands &&
               (is_event_or_mapping || after(&Epoch::launches) == 0));
    if (driven_) {
      loop_ = process.pattern.loop_between(epochs_[first_].commands, epochs_[top_].commands);
    }
    released_ = curve_.back().last < (curve_.floor(first_) + curve_.floor(last_trough())) / 2;
  }

  [[nodiscard]] std::optional<Growth> verdict() const {
    const bool lasts = driven_ ? lasts_as_long_as_its_loop() : lasts_as_long_as_the_process();
    if (!lasts || is_one_more_tooth() || is_used_afterwards() || only_moves_data())
      return std::nullopt;
    const auto gained = steady_gain();
    return gained ? measure(*gained) : std::nullopt;
  }

 private:
  using Measure = uint64_t Epoch::*;

  [[nodiscard]] double during(Measure measure) const {
    return static_cast<double>(epochs_[top_].*measure - epochs_[first_].*measure);
  }
  [[nodiscard]] double after(Measure measure) const {
    return static_cast<double>(epochs_.back().*measure - epochs_[top_].*measure);
  }
  [[nodiscard]] double rise() const { return curve_.floor(top_) - curve_.floor(first_); }
  [[nodiscard]] bool follows_range() const { return during(&Epoch::iterations) >= kMinDoublings; }
  [[nodiscard]] bool is_host_memory() const { return sample_.kind == ObjectKind::kNone; }
  [[nodiscard]] bool is_container() const { return count_ <= kFewBlocks; }

  [[nodiscard]] size_t rises() const { return rises_between(curve_, first_, top_); }
  [[nodiscard]] bool doubles() const { return is_container() && rises() < 2 * kMinRises; }

  // Under sawtooth, the last tooth's rise is not yet known to stay. With none, this is the top.
  [[nodiscard]] size_t last_trough() const {
    constexpr double kMinDrop = 0.02;
    for (size_t epoch = top_; !is_container() && 2 * --epoch > first_ + top_;) {
      if (curve_[epoch].low < curve_[epoch - 1].last - kMinDrop * rise()) return epoch;
    }
    return top_;
  }

  [[nodiscard]] std::vector<Point> floor_by(const auto& x_of) const {
    std::vector<Point> points;
    for (size_t epoch = first_; epoch <= last_trough(); ++epoch) {
      points.push_back({static_cast<double>(x_of(epoch)), curve_.floor(epoch)});
    }
    // The top epoch may run on long after its last rise. Its rise took no longer than the pace
    // implies.
    const Point before = points[points.size() - 2];
    if (!doubles() && before.y > points.front().y) {
      const double x_per_amount = (before.x - points.front().x) / (before.y - points.front().y);
      points.back().x =
          std::min(points.back().x, before.x + (points.back().y - before.y) * x_per_amount);
    }
    return points;
  }

  // Time in API calls is mostly a runtime loading and compiling, which says nothing of the program.
  [[nodiscard]] bool fills_much_of_the_time() const {
    double own_ns = static_cast<double>(epochs_.back().time_ns);
    for (const auto& function : process_.functions) {
      own_ns -= static_cast<double>(function.total_ns);
    }
    return during(&Epoch::time_ns) >= kMinShareOfTime * own_ns;
  }

  [[nodiscard]] bool is_one_more_tooth() const {
    return curve_.highest_until(first_) - curve_.floor(first_) >= kToothShare * rise();
  }

  // Later commands come back to these objects, so the program keeps them on purpose.
  [[nodiscard]] bool is_used_afterwards() const {
    return curve_.back().revisits - curve_[top_ - 1].revisits >= count_ / 4 &&
           !(is_host_memory() && is_container());
  }

  // A leak of copies soon comes to more than the device holds.
  [[nodiscard]] bool copies_the_device_once() const {
    constexpr double kMostPadding = 1.25;
    return is_moved_to_or_from_device_ &&
           rise() <= kMostPadding * static_cast<double>(epochs_[top_ - 1].device_bytes);
  }

  // With no kernel running, data is being put on the device or fetched from it.
  [[nodiscard]] bool only_moves_data() const {
    if (!driven_ || !sample_.is_memory()) return false;
    if (!is_host_memory()) return released_ && epochs_.back().launches == 0;
    // The epochs at either end may have kernels of the phases around.
    return epochs_[top_ - 1].launches <= epochs_[first_ + 1].launches && copies_the_device_once();
  }

  struct Stairs {
    double longest_rest = 0;  // in commands, as is the next
    double all_rests = 0;
    double highest_step = 0;
  };
  [[nodiscard]] Stairs stairs() const {
    Stairs found;
    double rest = 0;
    double foot = curve_.floor(first_);
    for (size_t epoch = first_ + 1, last = last_trough(); epoch <= last; ++epoch) {
      const auto commands =
          static_cast<double>(epochs_[epoch].commands - epochs_[epoch - 1].commands);
      found.longest_rest = std::max(found.longest_rest, rest += commands);
      if (curve_.floor(epoch) > curve_.floor(epoch - 1)) {
        found.highest_step = std::max(found.highest_step, curve_.floor(epoch) - foot);
        rest = 0;
      } else if (commands > 0) {
        found.all_rests += commands;
        foot = curve_.floor(epoch);
      }
    }
    return found;
  }
  // It rises now and then, as once an epoch of training. A ring that fills and then drifts does
  // not.
  [[nodiscard]] bool is_staircase() const {
    constexpr double kMostInOneStep = 0.4;
    const Stairs found = stairs();
    return driven_ && found.all_rests > during(&Epoch::commands) / 3 &&
           found.highest_step <= kMostInOneStep * rise();
  }

  [[nodiscard]] bool has_enough_rises() const {
    return rises() >= kMinRises ||
           (rises() >= kMinLargeRises && is_staircase() && each_stack_repeats_ && !released_ &&
            (!sample_.is_memory() || rise() >= kMinBytesInFewSteps));
  }

  [[nodiscard]] bool stops_before_its_loop() const {
    const double span = during(&Epoch::commands);
    const double tail =
        static_cast<double>(loop_.last_command) - static_cast<double>(epochs_[top_].commands);
    if (doubles()) return tail > 1.1 * span;
    if (tail <= 1.25 * stairs().longest_rest) return false;
    const double gap = span / static_cast<double>(std::max<size_t>(rises(), 1));
    const double allowed = std::max(kMaxTailShare * span, rises() >= kMinRises ? 2 * gap : 0);
    if (tail > allowed) return true;
    // A warm-up's iterations can have many more commands than those that follow.
    const auto later_period =
        process_.pattern.loop_between(epochs_[top_].commands, loop_.last_command)
            .commands_per_iteration;
    return later_period &&
           tail / *later_period * loop_.commands_per_iteration.value_or(0) > allowed;
  }

  [[nodiscard]] bool has_later_phase() const {
    const auto at_or_after = [&](uint64_t command) {
      return *std::partition_point(epochs_.begin(), epochs_.end() - 1,
                                   [&](const Epoch& epoch) { return epoch.commands < command; });
    };
    const Epoch loop_end = at_or_after(std::max(loop_.last_command, epochs_[top_].commands));
    const auto later_launches = static_cast<double>(epochs_.back().launches - loop_end.launches);
    const auto later_ns =
        static_cast<double>(at_or_after(epochs_.back().commands).time_ns - loop_end.time_ns);
    return later_launches > kLaterPhaseShare * during(&Epoch::launches) ||
           (later_launches >= kMinCommands &&
            later_ns > std::max(during(&Epoch::time_ns), kLaterPhaseNs));
  }

  [[nodiscard]] bool is_under(double share_of_commands,
                              double share_of_time = kMinShareOfTime) const {
    return during(&Epoch::commands) <
               share_of_commands * static_cast<double>(epochs_.back().commands) &&
           during(&Epoch::time_ns) < share_of_time * static_cast<double>(epochs_.back().time_ns);
  }

  // A loop of kernels made them, and they are never freed. Or they are OpenCL buffers, for which
  // only a command would show a purpose.
  [[nodiscard]] bool is_left_by_kernels() const {
    return (!released_ || sample_.kind == ObjectKind::kBuffer) &&
           during(&Epoch::launches) >= kMinCommands && sample_.pool == model::Pool::kNone &&
           (sample_.is_memory() || sample_.function.starts_with("cl"));
  }

  // A warm-up, or the gathering of results.
  [[nodiscard]] bool is_minor_phase() const {
    // The last loop of kernels is no warm-up, and blocks that no data goes into are no results.
    const bool is_kept_by_last_loop = is_host_memory() && !is_moved_to_or_from_device_ &&
                                      during(&Epoch::launches) >= kMinCommands &&
                                      !has_later_phase();
    if (is_kept_by_last_loop && released_) return is_under(kSetUpShareOfCommands);
    // The host may read these again unseen, as when a kernel helps to load each sample.
    const bool may_be_loading = is_host_memory() && !receives_device_data_ && has_later_phase();
    if (!is_left_by_kernels() || may_be_loading) return is_under(kMinShareOfCommands);
    return is_under(kSetUpShareOfCommands, kSetUpShareOfTime) &&
           (has_later_phase() || copies_the_device_once());
  }

  // What is freed only after a later phase was that phase's input.
  [[nodiscard]] bool lasts_as_long_as_its_loop() const {
    if (stops_before_its_loop()) return false;
    if (is_left_by_kernels() && has_only_visible_uses(sample_)) return true;
    return !is_minor_phase() && !(released_ && has_later_phase());
  }

  [[nodiscard]] bool lasts_as_long_as_the_process() const {
    constexpr double kCleanUpNs = 100e6;
    const double span_ns = during(&Epoch::time_ns);
    if (doubles() || after(&Epoch::launches) > 0) return false;
    if (after(&Epoch::time_ns) > std::max(span_ns, kCleanUpNs)) return false;
    if (!is_host_memory()) return !released_;

    // Time spent holding it all is time in which the program works on what it has loaded.
    constexpr double kNearlyAll =
        0.85;  // a full ring lets go of one block before it takes the next
    size_t held_until = top_;
    while (held_until + 1 < epochs_.size() &&
           curve_[held_until + 1].low >= kNearlyAll * curve_[top_].last) {
      ++held_until;
    }
    const auto held_ns = static_cast<double>(epochs_[held_until].time_ns - epochs_[top_].time_ns);
    // A runtime's clean-up, or the kernel's after a kill, comes before the end is seen.
    const bool ends_promptly =
        process_.ending == model::Ending::kExited && process_.functions.empty();
    const double share = ends_promptly ? kMaxTailShare : 3 * kMaxTailShare;
    return fills_much_of_the_time() && held_ns <= share * span_ns;
  }

  // The most that was held up to that share of the way through the floor's points.
  [[nodiscard]] double highest_within(const std::vector<Point>& points, double share) const {
    const double end = points.front().x + share * (points.back().x - points.front().x);
    const auto within = std::count_if(points.begin() + 1, points.end(),
                                      [&](Point point) { return point.x <= end; });
    return curve_.highest_until(first_ + static_cast<size_t>(within));
  }

  // The growth at the pace that it kept after its first quarter, which may hold a warm-up.
  [[nodiscard]] std::optional<double> steady_gain() const {
    auto points = floor_by([&](size_t epoch) {
      return follows_range()    ? epochs_[epoch].iterations
             : driven_          ? epochs_[epoch].commands
             : is_host_memory() ? epochs_[epoch].time_ns
                                : epochs_[epoch].objects;
    });
    const double late_rise_of_peaks = curve_[top_].high - highest_within(points, 0.5);
    if (!doubles() && is_staircase()) points = feet_of(points);
    const auto at = [&](double share) {
      return value_at(points, points.front().x + share * (points.back().x - points.front().x));
    };
    if (doubles()) {  // One that keeps pace with the loop was at least a quarter as large half-way.
      const bool keeps_pace = at(0.5) >= 0.2 * at(1) && at(0.25) <= 0.5 * at(1) &&
                              highest_within(points, 0.25) <= kMostEarlyShare * at(1);
      const bool reallocates = curve_[top_].acquired > count_;
      return rises() >= kMinDoublings && keeps_pace && reallocates ? std::optional(rise())
                                                                   : std::nullopt;
    }
    const double second = at(0.5) - at(0.25);
    const double third = at(0.75) - at(0.5);
    const double fourth = at(1) - at(0.75);
    const double gained = std::min((second + third + fourth) * 4 / 3, rise());
    const bool churns = curve_[top_].acquired > 1.5 * count_;
    // The floor always meets the curve at the top, so chance can lift it. It cannot lift the peaks.
    const bool outgrows_its_churn =
        gained >= kMinGainOfChurningSite * curve_.floor(top_) && late_rise_of_peaks >= gained / 5;
    const bool starts_fast = at(0.25) - at(0) >= kFastStartRatio * (second + third + fourth) / 3;
    const double least_late_gain = starts_fast              ? kMinLateGainAfterFastStart
                                   : driven_ && !estimated_ ? kMinLateGain
                                                            : kMinNoisyLateGain;
    // A few blocks in the tail of a cache can come evenly by chance.
    const bool goes_on_evenly =
        third >= least_late_gain * second && second >= kMinLateGain * std::max(third, fourth) &&
        (is_container() || count_ * (at(1) - at(0.25)) >= kMinBlocksAfterFastStart * at(1));
    const bool steady = has_enough_rises() && std::min(second, third) >= gained / 40 &&
                        fourth >= least_late_gain * second && (!starts_fast || goes_on_evenly) &&
                        gained > 0 && (!churns || outgrows_its_churn);
    return steady ? std::optional(gained) : std::nullopt;
  }

  [[nodiscard]] std::optional<Growth> measure(double gained) const {
    Growth growth{
        .amount = curve_.floor(last_trough()),
        .gained = gained,
        .count = count_,
        .estimated = estimated_,
        .released = released_,
        .range = follows_range() ? process_.iteration_range : "",
        .commands_per_iteration = follows_range() ? std::nullopt : loop_.commands_per_iteration,
        .first_epoch = first_,
        .top_epoch = top_,
        .follows_device_work = driven_,
        .is_one_phase_of_several = driven_ && (has_later_phase() || is_under(kMinShareOfCommands))};
    growth.points = floor_by([&](size_t epoch) {
      if (follows_range()) return static_cast<double>(epochs_[epoch].iterations);
      if (!loop_.commands_per_iteration) return curve_[epoch].acquired;
      return static_cast<double>(epochs_[epoch].commands) / *loop_.commands_per_iteration;
    });
    const double start = growth.points.front().x;
    const double span = growth.points.back().x - start;
    std::vector<Point> steady =
        !doubles() && is_staircase() ? feet_of(growth.points) : growth.points;
    std::erase_if(steady, [&](Point point) { return !doubles() && point.x < start + span / 10; });
    const auto line = fit(steady);
    if (!line || line->slope <= 0) return std::nullopt;

    growth.quadratic = !doubles() && rises() >= kMinRises &&
                       line->last_slope >= kQuadraticSlopeRatio * line->slope;
    growth.per_iteration = growth.quadratic ? line->last_slope : line->slope;
    if (growth.quadratic) {
      growth.acceleration =
          (line->last_slope - line->first_slope) / (steady.back().x - steady.front().x);
    }
    if (doubles()) {  // It was full when it last grew, and what it took then is partly spare.
      growth.per_iteration = curve_.floor(top_ - 1) / span;
      growth.estimated = true;
    }
    // At the top, a container may still have had its old storage beside the new.
    if (is_container() && top_ + 1 < epochs_.size() &&
        curve_[top_ + 1].last > curve_.floor(top_ - 1)) {
      growth.amount = std::min(growth.amount, curve_[top_ + 1].last);
    }
    growth.iterations = span;
    const size_t last = last_trough();
    const size_t middle = (first_ + last) / 2;
    const double late_iterations = growth.points.back().x - growth.points[middle - first_].x;
    growth.iteration_ns = static_cast<double>(epochs_[last].time_ns - epochs_[middle].time_ns) /
                          std::max(late_iterations, 1.0);
    for (size_t epoch = first_ + 1; epoch < top_; ++epoch) {
      growth.pending_gained += static_cast<double>(epochs_[epoch].pending_change);
    }
    return growth;
  }

  const model::Process& process_;
  const std::vector<Epoch>& epochs_;
  const model::Holding& sample_;  // all are of one kind
  const Curve& curve_;
  size_t first_;
  size_t top_;
  double count_ = 0;
  bool estimated_ = false;
  bool is_moved_to_or_from_device_ = false;
  bool receives_device_data_ = false;
  bool each_stack_repeats_ = true;
  bool driven_ = false;
  bool released_ = false;
  model::Loop loop_;
};

// The last epoch in which the floor is still near what it was at the end of `from`.
size_t onset_after(const Curve& curve, size_t from) {
  const double limit =
      curve.floor(from) + kOnsetShare * (curve.floor(curve.top()) - curve.floor(from));
  while (from + 1 < curve.top() && curve.floor(from + 1) <= limit) ++from;
  return from;
}

// The first and last epoch of the longest stretch with no rise.
std::pair<size_t, size_t> longest_rest(const Curve& curve, size_t from) {
  size_t best_start = from;
  size_t best_end = from;
  for (size_t start = from; start < curve.top(); ++start) {
    const size_t end = onset_after(curve, start);
    if (end - start > best_end - best_start) std::tie(best_start, best_end) = std::pair(start, end);
    start = end;
  }
  return {best_start, best_end};
}

}  // namespace

std::optional<Growth> find_growth(const model::Process& process, const Holdings& holdings) {
  const Curve curve(process, holdings);
  if (curve.top() < kMinDoublings) return std::nullopt;
  const size_t onset = onset_after(curve, 0);
  if (auto growth = Judge(process, holdings, curve, onset).verdict()) return growth;
  // The site may have allocated once at the start, and begun to leak much later.
  const auto [rest, later] = longest_rest(curve, onset);
  if (later - onset < (curve.top() - onset) / 4) return std::nullopt;
  // A short rest is chance. What follows it in a filling cache is too little to show the slowing.
  const auto& epochs = process.history.epochs();
  const uint64_t commands_before = epochs[rest].commands - epochs[onset].commands;
  if (epochs[later].commands - epochs[rest].commands < commands_before / 4) return std::nullopt;
  // So is a rest after most of the growth, in most of the steps.
  if (curve.floor(rest) - curve.floor(onset) > curve.floor(curve.top()) - curve.floor(later) &&
      rises_between(curve, onset, rest) > rises_between(curve, later, curve.top())) {
    return std::nullopt;
  }
  return Judge(process, holdings, curve, later).verdict();
}

double iterations_to_use(const Growth& growth, double amount) {
  // amount = rate × n + acceleration × n² / 2, in the form that is stable as acceleration nears 0
  const double rate = growth.per_iteration;
  return 2 * amount / (rate + std::sqrt(rate * rate + 2 * growth.acceleration * amount));
}

}  // namespace gpuwhy::diagnose
