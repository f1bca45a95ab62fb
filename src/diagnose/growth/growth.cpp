// Follows a floor over the steps of its loop: whether it still rises at the end, and how evenly.
#include "diagnose/growth/growth.hpp"

#include <cmath>

namespace gpuwhy::diagnose {
namespace {

using model::Beat;
using model::Epoch;
using model::Holding;
using model::Mark;

constexpr double kSlightBytes = 2e6;
constexpr double kErrors = 2;  // by how many standard errors a centre must differ
// How far the centre of linear growth may be from 1/2 for reasons other than chance.
constexpr double kSlackInSteps = 0.015;
constexpr double kSlackInTime = 0.025;

class Judge {
 public:
  Judge(Growth& growth, const model::StackTable& stacks) : growth_(growth), stacks_(stacks) {}

  // Returns false if the growth is bounded.
  bool judge() {
    if (floor_.marks.size() < 3 || !find_loop()) return false;
    // If a loop is known only from the allocations that it keeps, its steps cannot show that those
    // become rarer, so growth is measured against time.
    is_by_time_ = !are_steps_seen();
    const double tail = std::max(tail_, follow(is_by_time_ ? nullptr : growth_.clock));
    if (tail >= kTail || is_set_up() || has_levelled_off()) return false;
    growth_.doubt = tail > 0 ? Doubt::kJustStopped : doubt_about_shape();
    measure();
    return true;
  }

 private:
  double steps_of(const Beat& clock, double from_share = 0) const {
    return clock.count_at(growth_.until_ns()) - clock.count_at(growth_.from_ns(from_share));
  }

  // Plots the floor against `clock`, or against the process's awake time if it is null. Returns how
  // long the clock ran after the last rise, as a share of the whole, or 0 if that is no longer than
  // an ordinary gap between rises.
  double follow(const Beat* clock) {
    const auto x_of = [&](const Mark& mark) {
      return clock != nullptr ? clock->count_at(mark.time_ns) : static_cast<double>(mark.awake_ns);
    };
    Mark end = floor_.top;
    if (clock != nullptr) {
      const uint64_t visit_ns =
          latest_.lane < clock->visits.size() ? clock->visits[latest_.lane].time_ns : 0;
      end.time_ns = visit_ns != 0 ? visit_ns : clock->last.time_ns;
    }
    const bool ends_in_a_tooth = floor_.fall.time_ns != 0;
    std::vector<Point> blocks;
    growth_.points.clear();
    for (const Mark& mark : floor_.marks) {
      growth_.points.push_back({x_of(mark), static_cast<double>(mark.amount)});
      blocks.push_back({x_of(mark), mark.count});
    }
    growth_.trend = growth_.pace = trend_of(growth_.points);
    const Trend counted = trend_of(blocks);
    if (counted.noise <= pace_.noise && !growth_.is_one_array()) growth_.pace = counted;
    // Against time, a parabola may only mean that steps get quicker, so count just the part that
    // comes from larger blocks.
    if (clock == nullptr && !growth_.is_one_array()) {
      growth_.trend.centre -= counted.centre - 0.5;
      growth_.trend.noise = std::max(growth_.trend.noise, counted.noise);
    }
    after_ = x_of(ends_in_a_tooth ? floor_.fall : end) - blocks.back().x;
    const double gap = ends_in_a_tooth ? pace_.pause : pace_.longest_gap;
    return after_ > 2 * std::max(gap, 1.0) ? after_ / (pace_.span + after_) : 0;
  }

  std::vector<model::Loop>::const_iterator loop_with(model::BeatId beat) const {
    return std::ranges::find_if(process_.loops, [&](const model::Loop& each) {
      return std::ranges::count(each.beats, beat) > 0;
    });
  }

  bool covers_growth(const model::Loop& loop) const {
    return steps_of(process_.beat(loop.clock)) >= 2 && growth_.from_ns(0.5) <= loop.end_ns;
  }

  // Whether the loop's steps are seen apart from the allocations that it keeps. They are if some
  // steps keep nothing. They may be if another line of an outermost loop makes a temporary in each,
  // but a cache's misses can do that too, so each step must keep more blocks than the last, or the
  // growth must not clearly slow down in time.
  bool are_steps_seen() {
    if (growth_.clock == nullptr) return false;
    if (growth_.is_clocked_by_calls() || steps_of(*growth_.clock) >= 1.2 * growth_.count)
      return true;
    const auto is_temporary_elsewhere = [&](model::BeatId id) {
      const Beat& beat = process_.beat(id);
      const auto count = static_cast<double>(beat.last.count);
      const auto is_kept_there = [&](const Holding& each) {
        return stacks_[each.stack].source_hash == stacks_[beat.stack].source_hash &&
               each.floor.top.count > static_cast<double>(growth_.loop->steps) / 8;
      };
      return count >= 0.9 * static_cast<double>(growth_.loop->steps) &&
             std::ranges::none_of(process_.history.holdings, is_kept_there);
    };
    if (!growth_.loop->outer.empty() ||
        std::ranges::none_of(growth_.loop->beats, is_temporary_elsewhere))
      return false;
    follow(growth_.clock);
    return pace_.is_quadratic() || (follow(nullptr) == 0 && pace_.centre > 0.5 - 2 * kSlackInTime);
  }

  // A library on the CPU may mark each of its operations as a range. Those show the trend, but the
  // step is that of the loop around them.
  void leave_ranges_of_library() {
    const auto around = loop_with(latest_.after_allocation);
    const model::Loop* loop = growth_.loop;
    if (loop == nullptr || around == process_.loops.end() || loop->commands_per_step > 0 ||
        loop->site != nullptr || growth_.is_marked_step(*growth_.clock) || !covers_growth(*around))
      return;
    growth_.loop = &*around;
    growth_.clock = &process_.beat(around->clock);
  }

  // Finds the loop that the allocating thread was in. Returns false if that loop continued after
  // the growth stopped, or if the growth covered only the first rounds of an enclosing loop.
  bool find_loop() {
    const uint64_t middle_ns = growth_.from_ns(0.5);
    for (const model::BeatId beat : {latest_.after_command, latest_.after_allocation}) {
      const auto& loops = process_.loops;
      auto loop = loop_with(beat);
      if (loop != loops.end() &&
          loop->start_ns > middle_ns) {  // It began late, inside another loop.
        loop = std::ranges::find_if(loops, [&](auto& each) {
          return (each.commands_per_step > 0) == (loop->commands_per_step > 0) &&
                 each.start_ns <= middle_ns && each.end_ns >= growth_.from_ns(1 - kTail);
        });
      }
      if (loop == loops.end() || growth_.loop != nullptr) continue;
      double outer_tail = 0;
      for (const model::BeatId id : loop->outer) {
        const double tail = follow(&process_.beat(id));
        if (after_ < 3 || growth_.points.front().x > pace_.span + kLeastRises) continue;
        if (tail >= kTail && after_ >= kLeastRises) return false;
        outer_tail = std::max(outer_tail, std::min(tail, kTail / 2));
      }
      const Beat& clock = process_.beat(loop->clock);
      tail_ = std::max(outer_tail, follow(&clock));
      if (tail_ >= kTail) return false;
      if (!covers_growth(*loop)) continue;
      growth_.loop = &*loop;
      growth_.clock = &clock;
    }
    for (const Beat& beat : process_.beats) {
      if (growth_.is_marked_step(beat) && steps_of(beat) >= 3) growth_.clock = &beat;
    }
    return true;
  }

  // Whether this looks like set-up: a few calls, each making a block or two through one helper.
  bool is_set_up() const {
    const double each =
        growth_.sum(&Holding::acquired) / static_cast<double>(growth_.holdings.size());
    return pace_.rises < 3 || (growth_.loop == nullptr && each < 3 && pace_.rises < kMany);
  }

  // Allows for small gains, because the floor of a full ring buffer still drifts if its blocks
  // differ in size.
  bool has_levelled_off() const {
    const auto& points = growth_.points;
    const auto gained_little = [&](double since, double share) {
      const auto after = std::partition_point(points.begin() + 1, points.end(),
                                              [&](Point point) { return point.x <= since; });
      const Mark& then = floor_.marks[static_cast<size_t>(after - points.begin() - 1)];
      return static_cast<double>(floor_.top.amount - then.amount) <
                 std::min(share * growth_.amount, growth_.material() / 4) &&
             growth_.count - then.count < 2 * share * growth_.count;
    };
    const double end = points.back().x;
    // What a line keeps from its first steps may dwarf the many small temporaries of its last.
    const auto early = std::partition_point(points.begin() + 1, points.end(), [&](Point point) {
      return point.x <= points[0].x + kTail * (end - points[0].x);
    });
    if (growth_.holding->is_memory() &&
        growth_.amount - early[-1].y < std::min(kSlightBytes, growth_.amount / 20))
      return true;
    // Bursty growth gains nothing between bursts, so the tail must be longer than the usual gap.
    const double tail = std::max(kTail * (end - points[0].x), 1.25 * pace_.usual_gap);
    return gained_little(end - tail, kTail / 4) ||
           (pace_.centre < 0.4 && gained_little(end + after_ - (pace_.span + after_) / 4, kTail));
  }

  Doubt doubt_about_shape() const {
    const Holding& holding = *growth_.holding;
    // A few rises prove little: four may be one for each thread or card, and seven may be a
    // network's layers or a grid's levels.
    const bool are_many_lost = floor_.release.time_ns == 0 && holding.pool == model::Pool::kNone &&
                               pace_.span >= kLeastRises &&
                               (growth_.count >= kMany || growth_.amount >= kHugeBytes);
    if (pace_.rises < (are_many_lost || growth_.is_one_array() ? 5 : kLeastRises))
      return Doubt::kFewRises;
    // A cache reuses its entries. If reuse would be visible and almost none was seen, an uneven
    // rate just reflects uneven steps.
    if (shows_use(growth_) && 50 * growth_.sum(&Holding::returns) < growth_.count)
      return Doubt::kNone;
    // `share` is the fraction of steps in which the floor rose. A cache with that miss rate would
    // have its centre lowered by about a fifth of the remaining fraction. `chance` is the standard
    // error of the centre for a leak that occurs at random.
    const double share =
        is_by_time_ || growth_.estimated ? 0.65 : std::min(growth_.count / pace_.span, 1.0);
    const double chance = std::sqrt((1 - share) / (12 * growth_.count));
    const double slack = is_by_time_ ? kSlackInTime : kSlackInSteps;
    if (pace_.centre + kErrors * std::max(pace_.noise, is_by_time_ ? 0 : chance) < 0.5 - slack)
      return Doubt::kSlows;
    const bool has_teeth = holding.floor.undone >= 3 && floor_.fall.time_ns != 0;
    const double of_cache = std::max(0.3 + share / 5, 0.33) + kErrors * pace_.noise;
    const double least = share > 0.95 || has_teeth ? 0.5 - 2 * slack
                         : pace_.noise < 0.04      ? std::min(of_cache, 0.49)
                                                   : of_cache;
    return pace_.centre < least || pace_.centre > 0.72 ? Doubt::kUneven : Doubt::kNone;
  }

  // Measures the rate per step of the innermost loop in which the line allocates on every step.
  void measure() {
    const Trend& trend = growth_.trend;
    const Beat* steps = growth_.clock;
    leave_ranges_of_library();
    const model::Loop* loop = growth_.loop;
    if (loop != nullptr && steps == &process_.beat(loop->clock) && !growth_.is_one_array() &&
        growth_.count < 0.9 * trend.span) {
      for (const model::BeatId id : loop->outer) {
        const double rounds = steps_of(process_.beat(id)) * trend.span / steps_of(*steps);
        if (growth_.clock == steps && rounds >= 3 && growth_.count >= 0.9 * rounds)
          growth_.clock = &process_.beat(id);
      }
    }
    const Beat* clock = growth_.clock;
    const double all = std::max(
        1.0, clock != nullptr ? steps_of(*clock) : floor_.top.acquired - floor_.marks[0].acquired);
    const double span = is_by_time_ ? trend.span : growth_.points.back().x - growth_.points[0].x;
    const double each = !is_by_time_ && clock == steps ? 1 : span / all;
    growth_.steps = std::round(trend.span / each) + 1;
    growth_.per_step = trend.last_rate() * each;
    growth_.acceleration = trend.acceleration() * each * each;
    growth_.gained = std::min(trend.mean_rate * (trend.span + trend.longest_gap), growth_.amount);
    // Take the longer of two estimates, because other loops may run between this loop's steps, and
    // the host may run ahead of the device.
    growth_.step_ns = static_cast<double>(growth_.until_ns() - growth_.from_ns(0.5)) /
                      std::max(1.0, clock != nullptr ? steps_of(*clock, 0.5) : all / 2);
    if (loop != nullptr)
      growth_.step_ns = std::max(
          growth_.step_ns, static_cast<double>(loop->median_step_ns) * growth_.loop_steps_each());
    growth_.estimated |=
        growth_.is_one_array() && growth_.sum(&Holding::acquired) < growth_.steps / 2;
  }

  Growth& growth_;
  const model::StackTable& stacks_;
  const model::Process& process_ = *growth_.process;
  const model::Floor& floor_ = growth_.floor;
  const Trend& pace_ = growth_.pace;
  const Holding& latest_ = *growth_.most([](auto* each) { return each->floor.top.time_ns; });
  double after_ = 0;  // how far the clock went on after the last rise
  double tail_ = 0;
  bool is_by_time_ = false;
};

}  // namespace

double Growth::change_in(uint64_t Epoch::*measure, double from_share) const {
  const model::History& history = process->history;
  return static_cast<double>(history.epochs[history.epoch_at(until_ns())].*measure) -
         static_cast<double>(history.epochs[history.epoch_at(from_ns(from_share))].*measure);
}

std::optional<Growth> judge_growth(const model::Process& process, const Holdings& holdings,
                                   const model::StackTable& stacks) {
  std::vector<const model::Floor*> floors;
  for (const Holding* each : holdings) floors.push_back(&each->floor);
  Growth growth{&process, holdings, model::Floor::sum_of(floors)};
  growth.holding =
      growth.most([](auto* each) { return std::pair(!each->is_remainder, each->peak); });
  growth.amount = static_cast<double>(growth.floor.top.amount);
  growth.count = growth.floor.top.count;
  growth.released = static_cast<double>(growth.floor.release.amount) < kTail * growth.amount;
  growth.estimated =
      100 * growth.sum(&Holding::sampled_amount) > growth.sum(&Holding::acquired_amount);
  const bool grows = Judge(growth, stacks).judge() && weigh_purpose(growth, stacks);
  return grows ? std::optional(std::move(growth)) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
