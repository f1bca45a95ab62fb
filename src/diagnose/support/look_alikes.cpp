#include "diagnose/support/look_alikes.hpp"

#include <algorithm>

#include "diagnose/support/growth.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Epoch;
using model::ObjectKind;

// An earlier peak this high makes the latest rise one more tooth of a saw, even if teeth double.
constexpr double kToothShare = 0.45;
constexpr double kMaxTailShare = 0.1;  // how long the loop may outlast the growth
// A loop of kernels that leaves its objects behind is taken for setting up only if it is this
// short.
constexpr double kSetUpShareOfCommands = 0.04;
constexpr double kSetUpShareOfTime = 0.15;

// Time in API calls is mostly a runtime loading and compiling, which says nothing of the program.
bool fills_much_of_the_time(const Rise& rise) {
  double own_ns = static_cast<double>(rise.epochs.back().time_ns);
  for (const auto& function : rise.process.functions) {
    own_ns -= static_cast<double>(function.total_ns);
  }
  return rise.during(&Epoch::time_ns) >= kMinShareOfTime * own_ns;
}

bool is_one_more_tooth(const Rise& rise) {
  return rise.curve.highest_until(rise.first) - rise.curve.floor(rise.first) >=
         kToothShare * rise.height();
}

// Later commands come back to these objects, so the program keeps them on purpose.
bool is_used_afterwards(const Rise& rise) {
  const size_t last = rise.top - 1;
  const double commands = rise.at(last, &Epoch::commands);
  // A round that makes many objects comes back to the first of them, and the last round does too.
  // A loop that uses all that it has made ends at twice its mean pace.
  constexpr double kMostPaceOfLastRound = 1.5;
  const double pace = (rise.curve[last].revisits - rise.curve[rise.first].revisits) /
                      std::max(commands - rise.at(rise.first, &Epoch::commands), 1.0);
  const double last_round = std::max(static_cast<double>(rise.loop.last_command) - commands, 0.0);
  return rise.curve.back().revisits - rise.curve[last].revisits >=
             rise.count / 4 + kMostPaceOfLastRound * pace * last_round &&
         !(rise.is_host_memory() && rise.is_container());
}

// A leak of copies soon comes to more than the device holds.
bool copies_the_device_once(const Rise& rise) {
  constexpr double kMostPadding = 1.25;
  return rise.is_moved_to_or_from_device &&
         rise.height() <=
             kMostPadding * static_cast<double>(rise.epochs[rise.top - 1].device_bytes);
}

// With no kernel running, data is being put on the device or fetched from it.
bool only_moves_data(const Rise& rise) {
  if (!rise.driven || !rise.sample.is_memory()) return false;
  if (!rise.is_host_memory()) return rise.released && rise.epochs.back().launches == 0;
  // The epochs at either end may have kernels of the phases around.
  return rise.epochs[rise.top - 1].launches <= rise.epochs[rise.first + 1].launches &&
         copies_the_device_once(rise);
}

// A few arrays, which are replaced some dozens of times at the most.
bool is_replaced_for_each_size(const model::Holding& holding) {
  constexpr double kMostArrays = 16;
  constexpr double kLeastSizes = 2;
  constexpr double kMostSizes = 64;
  const double sizes = holding.acquired() / std::max(holding.peak_count, 1.0);
  return holding.is_memory() && holding.peak_count <= kMostArrays && sizes >= kLeastSizes &&
         sizes <= kMostSizes;
}

// A sweep over problem sizes replaces its arrays on the host and on the device for each size. A
// history grows more often, or on the host alone.
bool is_sweep_of_sizes(const Rise& rise) {
  constexpr double kMostHostArraysForEach = 3;
  // The later half has half of the growth, and the host's numbers may be twice as wide.
  constexpr double kLeastLateShare = 0.2;
  if (!rise.driven || !rise.is_host_memory() || !is_replaced_for_each_size(*rise.largest))
    return false;
  size_t middle = rise.first;
  const double half_way = rise.at(rise.first, &Epoch::commands) + rise.during(&Epoch::commands) / 2;
  while (middle < rise.top && rise.at(middle, &Epoch::commands) < half_way) ++middle;
  const size_t end = std::min(rise.top + 1, rise.epochs.size() - 1);
  const auto& holdings = rise.process.history.holdings();
  return std::any_of(holdings.begin(), holdings.end(), [&](const model::Holding& array) {
    if (array.is_on_host() || !is_replaced_for_each_size(array) ||
        kMostHostArraysForEach * array.acquired() < rise.largest->acquired()) {
      return false;
    }
    const Curve curve(rise.process, {&array});
    return curve.highest_until(end) - curve.highest_until(middle) >=
           kLeastLateShare * rise.height() / rise.main_count;
  });
}

// The epochs at either end may be full of the commands of other phases.
bool is_start_of_longer_loop(const Rise& rise) {
  return rise.top - rise.first >= kMinRises && !rise.is_staircase() &&
         rise.process.pattern.is_start_of_longer_loop(rise.epochs[rise.first + 1].commands,
                                                      rise.epochs[rise.top - 1].commands);
}

bool stops_before_its_loop(const Rise& rise) {
  const double span = rise.during(&Epoch::commands);
  const auto commands_at = [&](size_t epoch) { return rise.at(epoch, &Epoch::commands); };
  const double last_rise =
      rise.last_trough() == rise.top ? rise.floor_by(commands_at).back().x : commands_at(rise.top);
  const double tail = static_cast<double>(rise.loop.last_command) - last_rise;
  if (rise.doubles()) return tail > 1.1 * span;
  if (is_start_of_longer_loop(rise)) return true;
  if (tail <= 1.25 * rise.stairs().longest_rest) return false;
  const size_t steps = rise.is_staircase() ? rise.stairs().steps : rise.rises();
  const double gap = span / static_cast<double>(std::max<size_t>(steps, 1));
  const double allowed = std::max(kMaxTailShare * span, steps >= kMinRises ? 2 * gap : 0);
  if (tail > allowed) return true;
  // A warm-up's iterations can have many more commands than those that follow.
  const auto later_period =
      rise.process.pattern.loop_between(rise.epochs[rise.top].commands, rise.loop.last_command)
          .commands_per_iteration;
  return later_period &&
         tail / *later_period * rise.loop.commands_per_iteration.value_or(0) > allowed;
}

// A loop of kernels made them, and they are never freed. Or they are OpenCL buffers, for which
// only a command would show a purpose.
bool is_left_by_kernels(const Rise& rise) {
  return (!rise.released || rise.sample.kind == ObjectKind::kBuffer) &&
         rise.during(&Epoch::launches) >= kMinCommands && rise.sample.pool == model::Pool::kNone &&
         (rise.sample.is_memory() || rise.sample.function.starts_with("cl"));
}

// Work that came before a loop does not make it a preparation for what follows.
bool is_prelude(const Rise& rise, double share_of_commands, double share_of_time) {
  const auto is_under = [&](Rise::Measure measure, double share) {
    return rise.during(measure) < share * (rise.during(measure) + rise.after(measure));
  };
  return is_under(&Epoch::commands, share_of_commands) && is_under(&Epoch::time_ns, share_of_time);
}

// A warm-up, or the gathering of results.
bool is_minor_phase(const Rise& rise) {
  if (rise.joins_running_loop()) return false;
  // The last loop of kernels is no warm-up, and blocks that no data goes into are no results.
  const bool is_kept_by_last_loop = rise.is_host_memory() && !rise.is_moved_to_or_from_device &&
                                    rise.during(&Epoch::launches) >= kMinCommands &&
                                    !rise.has_later_phase();
  if (is_kept_by_last_loop && rise.released) return rise.is_under(kSetUpShareOfCommands);
  if (!is_left_by_kernels(rise)) return rise.is_under(kMinShareOfCommands);
  if (!rise.has_later_phase()) {
    return rise.is_under(kSetUpShareOfCommands, kSetUpShareOfTime) && copies_the_device_once(rise);
  }
  // The host may read these again unseen, as when a kernel helps to load each sample.
  const bool may_be_loading = rise.is_host_memory() && !rise.receives_device_data;
  return may_be_loading ? is_prelude(rise, kMinShareOfCommands, kMinShareOfTime)
                        : is_prelude(rise, kSetUpShareOfCommands, kSetUpShareOfTime);
}

// What is freed only after a later phase was that phase's input.
bool lasts_as_long_as_its_loop(const Rise& rise) {
  if (stops_before_its_loop(rise)) return false;
  if (is_left_by_kernels(rise) && rise.has_only_visible_uses()) return true;
  return !is_minor_phase(rise) && !(rise.released && rise.has_later_phase());
}

// After the device's loop, a program builds its output and lets go of it, as json.dumps does.
bool is_work_on_results(const Rise& rise) {
  constexpr double kMostBytesForEachRead = 32;  // a float may become a row of text
  return rise.released && rise.at(rise.top, &Epoch::launches) >= kMinCommands &&
         rise.height() < kMinBytesInFewSteps &&
         rise.height() <= kMostBytesForEachRead * rise.at(rise.top, &Epoch::readback_bytes);
}

bool lasts_as_long_as_the_process(const Rise& rise) {
  constexpr double kCleanUpNs = 100e6;
  const double span_ns = rise.during(&Epoch::time_ns);
  if (rise.doubles() || rise.after(&Epoch::launches) > 0) return false;
  if (rise.after(&Epoch::time_ns) > std::max(span_ns, kCleanUpNs)) return false;
  if (!rise.is_host_memory()) return !rise.released;
  if (is_work_on_results(rise)) return false;

  // Time spent holding it all is time in which the program works on what it has loaded.
  const size_t held_until = rise.curve.held_until(rise.top, rise.curve[rise.top].last);
  const auto held_ns =
      static_cast<double>(rise.epochs[held_until].time_ns - rise.epochs[rise.top].time_ns);
  // A runtime's clean-up, or the kernel's after a kill, comes before the end is seen.
  const bool ends_promptly =
      rise.process.ending == model::Ending::kExited && rise.process.functions.empty();
  const double share = ends_promptly ? kMaxTailShare : 3 * kMaxTailShare;
  return fills_much_of_the_time(rise) && held_ns <= share * span_ns;
}

}  // namespace

bool is_look_alike(const Rise& rise) {
  const bool lasts =
      rise.driven ? lasts_as_long_as_its_loop(rise) : lasts_as_long_as_the_process(rise);
  return !lasts || is_one_more_tooth(rise) || is_used_afterwards(rise) || only_moves_data(rise) ||
         is_sweep_of_sizes(rise);
}

}  // namespace gpuwhy::diagnose
