#include "diagnose/support/rise.hpp"

#include <algorithm>

namespace gpuwhy::diagnose {
namespace {

using model::Epoch;
using model::ObjectKind;

constexpr int64_t kMinorStackDivisor = 16;

// An array that is copied to make it longer is there twice for a moment. Only at the end does that
// lift the floor, by far more than any step before.
void drop_last_copy(std::vector<Point>& points) {
  constexpr double kLeastJump = 0.25;
  constexpr double kMostStep = 0.0625;
  const double height = points.back().y - points.front().y;
  const auto jump = std::adjacent_find(points.begin(), points.end(), [&](Point a, Point b) {
    return b.y - a.y > kMostStep * height;
  });
  if (jump != points.end() && jump[1].y - jump->y >= kLeastJump * height &&
      8 * (points.end() - jump - 1) <= std::ssize(points)) {
    points.erase(jump + 1, points.end());
  }
}

}  // namespace

size_t rises_between(const Curve& curve, size_t first, size_t last) {
  size_t count = 0;
  for (size_t epoch = first; epoch < last; ++epoch) {
    count += curve.floor(epoch + 1) > curve.floor(epoch) ? 1 : 0;
  }
  return count;
}

Rise::Rise(const model::Process& holder, const Holdings& holdings, const Curve& amounts,
           size_t onset)
    : process(holder),
      epochs(holder.history.epochs()),
      sample(*holdings.front()),
      largest(*std::max_element(holdings.begin(), holdings.end(),
                                [](auto* a, auto* b) { return a->peak < b->peak; })),
      curve(amounts),
      first(onset),
      top(amounts.top()) {
  for (const model::Holding* holding : holdings) {
    count += holding->peak_count;
    if (holding->peak >= largest->peak / kMinorStackDivisor) main_count += holding->peak_count;
    estimated |= holding->sampled_amount > holding->acquired_amount / 100;
    is_moved_to_or_from_device |= holding->receives_device_data() || holding->is_sent_to_device();
    receives_device_data |= holding->receives_device_data();
    each_stack_repeats &= holding->levels.size() >= kMinLargeRises;
  }
  const bool is_event_or_mapping =
      sample.kind == ObjectKind::kEvent || sample.kind == ObjectKind::kMapping;
  // In a process that launches kernels, growth before the launches is loading. Nobody loads
  // events.
  driven = during(&Epoch::launches) >= kMinCommands ||
           (during(&Epoch::commands) >= kMinCommands &&
            (is_event_or_mapping || after(&Epoch::launches) == 0));
  if (driven) {
    // The epochs at either end may be full of the commands of a busier phase.
    const bool has_inner_loop =
        top - first >= kMinRises &&
        at(top - 1, &Epoch::commands) - at(first + 1, &Epoch::commands) >= 4 * kMinCommands;
    const size_t margin = has_inner_loop ? 1 : 0;
    loop = process.pattern.loop_between(epochs[first + margin].commands,
                                        epochs[top - margin].commands);
  }
  released = curve.back().last < (curve.floor(first) + curve.floor(last_trough())) / 2;
}

bool Rise::is_under(double share_of_commands, double share_of_time) const {
  return during(&Epoch::commands) <
             share_of_commands * static_cast<double>(epochs.back().commands) &&
         during(&Epoch::time_ns) < share_of_time * static_cast<double>(epochs.back().time_ns);
}

bool Rise::has_later_phase() const {
  // A loop with this much work after it is one phase among others.
  constexpr double kLaterPhaseShare = 0.5;
  // So is one followed by this long a run of kernels. Compiling one takes less.
  constexpr double kLaterPhaseNs = 2e9;
  const auto at_or_after = [&](uint64_t command) {
    return *std::partition_point(epochs.begin(), epochs.end() - 1,
                                 [&](const Epoch& epoch) { return epoch.commands < command; });
  };
  const Epoch loop_end = at_or_after(std::max(loop.last_command, epochs[top].commands));
  const auto later_launches = static_cast<double>(epochs.back().launches - loop_end.launches);
  const auto later_ns =
      static_cast<double>(at_or_after(epochs.back().commands).time_ns - loop_end.time_ns);
  return later_launches > kLaterPhaseShare * during(&Epoch::launches) ||
         (later_launches >= kMinCommands &&
          later_ns > std::max(during(&Epoch::time_ns), kLaterPhaseNs));
}

bool Rise::joins_running_loop() const {
  const auto earlier =
      static_cast<uint64_t>(kMinShareOfCommands * static_cast<double>(epochs.back().commands));
  return during(&Epoch::launches) >= kMinCommands && !has_later_phase() &&
         process.pattern.was_running(epochs[first].commands, epochs[top].commands, earlier);
}

bool Rise::has_only_visible_uses() const {
  return sample.function.starts_with("cl") && sample.kind != ObjectKind::kSharedMemory &&
         sample.kind != ObjectKind::kProgram && sample.kind != ObjectKind::kKernel;
}

size_t Rise::last_trough() const {
  constexpr double kMinDrop = 0.02;
  for (size_t epoch = top; !is_container() && 2 * --epoch > first + top;) {
    if (curve[epoch].low < curve[epoch - 1].last - kMinDrop * height()) return epoch;
  }
  return top;
}

std::vector<Point> Rise::floor_by(const std::function<double(size_t)>& x_of) const {
  std::vector<Point> points;
  for (size_t epoch = first; epoch <= last_trough(); ++epoch) {
    points.push_back({x_of(epoch), curve.floor(epoch)});
  }
  if (is_container() && !doubles()) drop_last_copy(points);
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

Rise::Stairs Rise::stairs() const {
  Stairs found;
  double rest = 0;
  double foot = curve.floor(first);
  for (size_t epoch = first + 1, last = last_trough(); epoch <= last; ++epoch) {
    const auto commands = static_cast<double>(epochs[epoch].commands - epochs[epoch - 1].commands);
    if (epoch < top) found.longest_rest = std::max(found.longest_rest, rest += commands);
    if (curve.floor(epoch) > curve.floor(epoch - 1)) {
      found.highest_step = std::max(found.highest_step, curve.floor(epoch) - foot);
      found.steps += found.steps == 0 || curve.floor(epoch - 1) == foot ? 1 : 0;
      rest = 0;
    } else if (commands > 0) {
      found.all_rests += commands;
      foot = curve.floor(epoch);
    }
  }
  return found;
}

bool Rise::is_staircase() const {
  constexpr double kMostInOneStep = 0.4;
  const Stairs found = stairs();
  return driven && found.all_rests > during(&Epoch::commands) / 3 &&
         found.highest_step <= kMostInOneStep * height();
}

}  // namespace gpuwhy::diagnose
