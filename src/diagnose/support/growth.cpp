#include "diagnose/support/growth.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "diagnose/support/look_alikes.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Epoch;

constexpr double kOnsetShare = 0.01;  // growth starts where this much of it has happened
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
// The last iteration of a quadratic leak takes twice what the average one does.
constexpr double kQuadraticSlopeRatio = 1.4;

bool has_enough_rises(const Rise& rise) {
  // A loop that is brief beside the rest of the run has few epochs, with many blocks in each.
  const bool rises_in_each = rise.rises() == rise.top - rise.first && rise.count >= 4 * kMinRises;
  return rise.rises() >= (rises_in_each ? kMinLargeRises : kMinRises) ||
         (rise.rises() >= kMinLargeRises && rise.is_staircase() && rise.each_stack_repeats &&
          !rise.released && (!rise.sample.is_memory() || rise.height() >= kMinBytesInFewSteps));
}

// The most that was held up to that share of the way through the floor's points.
double highest_within(const Rise& rise, const std::vector<Point>& points, double share) {
  const double end = points.front().x + share * (points.back().x - points.front().x);
  const auto within =
      std::count_if(points.begin() + 1, points.end(), [&](Point point) { return point.x <= end; });
  return rise.curve.highest_until(rise.first + static_cast<size_t>(within));
}

// A cache comes back to its entries or replaces them. If none of these buffers is used again or
// released, growth that slows means that the loop's steps are getting longer.
bool cannot_be_a_cache(const Rise& rise) {
  return rise.sample.kind == model::ObjectKind::kBuffer && rise.has_only_visible_uses() &&
         rise.count >= kMinBlocksAfterFastStart && rise.curve.back().revisits == 0 &&
         rise.curve.back().acquired == rise.count && !rise.released;
}

// The growth at the pace that it kept after its first quarter, which may hold a warm-up.
std::optional<double> steady_gain(const Rise& rise) {
  auto points = rise.floor_by([&](size_t epoch) {
    return rise.at(epoch, rise.follows_range()    ? &Epoch::iterations
                          : rise.driven           ? &Epoch::commands
                          : rise.is_host_memory() ? &Epoch::time_ns
                                                  : &Epoch::objects);
  });
  const double late_rise_of_peaks = rise.curve[rise.top].high - highest_within(rise, points, 0.5);
  if (!rise.doubles() && rise.is_staircase()) points = feet_of(points);
  const auto at = [&](double share) {
    return value_at(points, points.front().x + share * (points.back().x - points.front().x));
  };
  if (rise.doubles()) {
    // One that keeps pace with the loop was at least a quarter as large half-way.
    const bool keeps_pace = at(0.5) >= 0.2 * at(1) && at(0.25) <= 0.5 * at(1) &&
                            highest_within(rise, points, 0.25) <= kMostEarlyShare * at(1);
    const bool reallocates = rise.curve[rise.top].acquired > rise.count;
    return rise.rises() >= kMinDoublings && keeps_pace && reallocates ? std::optional(rise.height())
                                                                      : std::nullopt;
  }
  const double second = at(0.5) - at(0.25);
  const double third = at(0.75) - at(0.5);
  const double fourth = at(1) - at(0.75);
  const double gained = std::min((second + third + fourth) * 4 / 3, rise.height());
  const bool churns = rise.curve[rise.top].acquired > 1.5 * rise.count;
  // The floor always meets the curve at the top, so chance can lift it. It cannot lift the peaks.
  const bool outgrows_its_churn = gained >= kMinGainOfChurningSite * rise.curve.floor(rise.top) &&
                                  late_rise_of_peaks >= gained / 5;
  const bool starts_fast = at(0.25) - at(0) >= kFastStartRatio * (second + third + fourth) / 3 &&
                           !cannot_be_a_cache(rise);
  const double least_late_gain = starts_fast                      ? kMinLateGainAfterFastStart
                                 : rise.driven && !rise.estimated ? kMinLateGain
                                                                  : kMinNoisyLateGain;
  // A few blocks in the tail of a cache can come evenly by chance.
  const bool goes_on_evenly =
      third >= least_late_gain * second && second >= kMinLateGain * std::max(third, fourth) &&
      (rise.is_container() || rise.count * (at(1) - at(0.25)) >= kMinBlocksAfterFastStart * at(1));
  const bool steady = has_enough_rises(rise) && std::min(second, third) >= gained / 40 &&
                      fourth >= least_late_gain * second && (!starts_fast || goes_on_evenly) &&
                      gained > 0 && (!churns || outgrows_its_churn);
  return steady ? std::optional(gained) : std::nullopt;
}

// A loop that runs ahead enqueues faster than it can go on doing. The device sets the pace that
// lasts. `points` are those of the epochs from the first.
double iteration_ns_on_device(const Rise& rise, const std::vector<Point>& points) {
  std::vector<Point> ends;
  for (size_t i = 1; i + 1 < points.size(); ++i) {
    const double finished_ns = rise.at(rise.first + i, &Epoch::finished_ns);
    if (finished_ns > 0) ends.push_back({points[i].x, finished_ns});
  }
  if (ends.empty()) return 0;
  const Point middle = ends[(ends.size() - 1) / 2];
  return (ends.back().y - middle.y) / std::max(ends.back().x - middle.x, 1.0);
}

std::optional<Growth> measure(const Rise& rise, double gained) {
  Growth growth{.amount = rise.curve.floor(rise.last_trough()),
                .gained = gained,
                .count = rise.count,
                .estimated = rise.estimated,
                .released = rise.released,
                .range = rise.follows_range() ? rise.process.iteration_range : "",
                .commands_per_iteration =
                    rise.follows_range() ? std::nullopt : rise.loop.commands_per_iteration,
                .first_epoch = rise.first,
                .top_epoch = rise.top,
                .follows_device_work = rise.driven,
                .is_one_phase_of_several =
                    rise.driven && (rise.has_later_phase() || (rise.is_under(kMinShareOfCommands) &&
                                                               !rise.joins_running_loop()))};
  growth.points = rise.floor_by([&](size_t epoch) {
    if (rise.follows_range()) return rise.at(epoch, &Epoch::iterations);
    if (!rise.loop.commands_per_iteration) return rise.curve[epoch].acquired;
    return rise.at(epoch, &Epoch::commands) / *rise.loop.commands_per_iteration;
  });
  const double start = growth.points.front().x;
  const double span = growth.points.back().x - start;
  std::vector<Point> steady =
      !rise.doubles() && rise.is_staircase() ? feet_of(growth.points) : growth.points;
  std::erase_if(steady,
                [&](Point point) { return !rise.doubles() && point.x < start + span / 10; });
  const auto line = fit(steady);
  if (!line || line->slope <= 0) return std::nullopt;

  growth.quadratic = !rise.doubles() && rise.rises() >= kMinRises &&
                     line->last_slope >= kQuadraticSlopeRatio * line->slope;
  growth.per_iteration = growth.quadratic ? line->last_slope : line->slope;
  if (growth.quadratic) {
    growth.acceleration =
        (line->last_slope - line->first_slope) / (steady.back().x - steady.front().x);
  }
  if (rise.doubles()) {  // It was full when it last grew, and what it took then is partly spare.
    growth.per_iteration = rise.curve.floor(rise.top - 1) / span;
    growth.estimated = true;
  }
  if (rise.is_container()) growth.amount = growth.points.back().y;
  // At the top, a container may still have had its old storage beside the new.
  if (rise.is_container() && rise.top + 1 < rise.epochs.size() &&
      rise.curve[rise.top + 1].last > rise.curve.floor(rise.top - 1)) {
    growth.amount = std::min(growth.amount, rise.curve[rise.top + 1].last);
  }
  if (rise.is_container()) growth.count = rise.main_count;
  growth.iterations = span;
  const size_t last = rise.last_trough();
  const size_t middle = (rise.first + last) / 2;
  const double late_iterations = growth.points.back().x - growth.points[middle - rise.first].x;
  growth.iteration_ns =
      std::max(static_cast<double>(rise.epochs[last].time_ns - rise.epochs[middle].time_ns) /
                   std::max(late_iterations, 1.0),
               iteration_ns_on_device(rise, growth.points));
  for (size_t epoch = rise.first + 1; epoch < rise.top; ++epoch) {
    growth.pending_gained += static_cast<double>(rise.epochs[epoch].pending_change);
  }
  return growth;
}

std::optional<Growth> growth_in(const Rise& rise) {
  if (is_look_alike(rise)) return std::nullopt;
  const auto gained = steady_gain(rise);
  return gained ? measure(rise, *gained) : std::nullopt;
}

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
  if (auto growth = growth_in(Rise(process, holdings, curve, onset))) return growth;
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
  return growth_in(Rise(process, holdings, curve, later));
}

double iterations_to_use(const Growth& growth, double amount) {
  // amount = rate × n + acceleration × n² / 2, in the form that is stable as acceleration nears 0
  const double rate = growth.per_iteration;
  return 2 * amount / (rate + std::sqrt(rate * rate + 2 * growth.acceleration * amount));
}

}  // namespace gpuwhy::diagnose
