#include "model/commands/timeline.hpp"

#include <algorithm>
#include <utility>

#include "model/count.hpp"

namespace gpuwhy::model {
namespace {

// Half of this is many times the number of edges that a collector can report late.
constexpr size_t kMaxEdges = size_t{1} << 18U;

uint64_t take(uint64_t& from, uint64_t wanted) {
  wanted = std::min(wanted, from);
  from -= wanted;
  return wanted;
}

}  // namespace

void Timeline::add(Activity activity, uint64_t start_ns, uint64_t end_ns, uint32_t gap) {
  if (end_ns <= start_ns) return;
  // The late part was counted as idle.
  if (start_ns < live_.swept_ns && activity < Activity::kGap) {
    TimeSplit& split = profile_.split;
    const uint64_t late_ns = std::min(end_ns, live_.swept_ns) - start_ns;
    const std::array parts = {&split.kernel_ns, &split.transfer_ns, &split.build_ns,
                              &split.wait_ns};
    *parts.at(static_cast<size_t>(activity)) += take(split.idle_ns, late_ns);
    if (activity == Activity::kWait) profile_.all_wait_ns += late_ns;
    split.estimated = true;
  }
  start_ns = std::max(start_ns, live_.swept_ns);
  if (end_ns <= start_ns) return;
  live_.edges.push_back({start_ns, gap, activity, true});
  push({end_ns, gap, activity, false});
}

void Timeline::note_start(uint64_t enqueue_ns, uint64_t start_ns, uint64_t end_ns) {
  constexpr uint64_t kUsualLatencyNs = 100'000;  // not worth two edges for every command
  const uint64_t ready_ns = std::max(enqueue_ns, live_.work_end_ns);
  if (start_ns > ready_ns + kUsualLatencyNs) add(Activity::kStall, ready_ns, start_ns);
  live_.work_end_ns = std::max(live_.work_end_ns, end_ns);
}

void Timeline::set_in_view(uint64_t time_ns, bool in_view) {
  if (std::exchange(live_.in_view, in_view) != in_view)
    push({time_ns, 0, Activity::kInView, in_view});
}

void Timeline::push(const Edge& edge) {
  live_.edges.push_back(edge);
  if (live_.edges.size() >= kMaxEdges) sweep(kMaxEdges / 2);
}

void Timeline::slim_down() {
  constexpr size_t kLatestEdges = kMaxEdges / 16;
  if (live_.edges.size() > kLatestEdges) sweep(live_.edges.size() - kLatestEdges);
}

void Timeline::start_afresh(uint64_t time_ns) {
  live_ = {.swept_ns = time_ns};
  profile_.split = {};
  profile_.all_wait_ns = profile_.working_ns = profile_.first_transfers_ns = 0;
}

void Timeline::sweep(size_t count) {
  std::ranges::stable_sort(live_.edges,
                           [](const Edge& a, const Edge& b) { return a.time_ns < b.time_ns; });
  const auto end = live_.edges.begin() + static_cast<ptrdiff_t>(count);
  for (auto edge = live_.edges.begin(); edge != end; ++edge) {
    if (edge->time_ns > live_.swept_ns)
      pass(edge->time_ns - std::exchange(live_.swept_ns, edge->time_ns));
    (edge->activity == Activity::kStall ? live_.open_stalls
                                        : live_.open[static_cast<size_t>(edge->activity)]) +=
        edge->opens ? 1 : -1;
    if (edge->activity == Activity::kGap && edge->opens) {
      live_.open_gaps.push_back(edge->gap);
    } else if (edge->activity == Activity::kGap) {
      live_.open_gaps.erase(std::find(live_.open_gaps.begin(), live_.open_gaps.end(), edge->gap));
    }
  }
  live_.edges.erase(live_.edges.begin(), end);
}

// Work that was launched in view counts, even where it ran later.
void Timeline::pass(uint64_t duration_ns) {
  bool is_busy = is(Activity::kKernel) || is(Activity::kTransfer);
  if (!is_busy && !is(Activity::kInView)) return;
  const bool has_other_work = !is_busy && is(Activity::kOtherWork);
  is_busy |= has_other_work;
  TimeSplit& split = profile_.split;
  uint64_t& part = is(Activity::kKernel) || has_other_work ? split.kernel_ns
                   : is(Activity::kTransfer)               ? split.transfer_ns
                   : is(Activity::kBuild)                  ? split.build_ns
                   : is(Activity::kWait)                   ? split.wait_ns
                                                           : split.idle_ns;
  part += duration_ns;
  // If several threads are in a gap, the latest gap belongs to the thread that feeds the device.
  if (&part == &split.idle_ns && !live_.open_gaps.empty() && live_.open_stalls == 0) {
    profile_.gaps[live_.open_gaps.back()].idle_ns += duration_ns;
  }
  if (is(Activity::kWait)) profile_.all_wait_ns += duration_ns;
  live_.kernel_sum_ns +=
      duration_ns * static_cast<uint64_t>(
                        has_other_work ? 1 : live_.open[static_cast<size_t>(Activity::kKernel)]);
  // A driver may compile a kernel at its first launch, so working time starts only when a kernel
  // runs.
  live_.device_has_worked |= is(Activity::kKernel);
  if (live_.device_has_worked && &part != &split.build_ns) live_.since_first_work_ns += duration_ns;
  if (is_busy && !live_.device_has_worked) profile_.first_transfers_ns += duration_ns;
  if (is_busy) profile_.working_ns = live_.since_first_work_ns;
}

void Timeline::finish(uint64_t time_ns, uint64_t last_command_ns, const std::vector<Work>& work) {
  set_in_view(time_ns, false);
  sweep(live_.edges.size());
  TimeSplit& split = profile_.split;
  if (split.kernel_ns > 0) {
    profile_.overlap = std::max(
        1.0, static_cast<double>(live_.kernel_sum_ns) / static_cast<double>(split.kernel_ns));
  }
  for (const Work& kind : work) {
    if (!kind.is_shown || !kind.is_command()) continue;
    split.estimated |= kind.times.timed() < kind.calls;
    const bool is_kernel = kind.kind == CommandKind::kKernel;
    const double untimed_ns =
        static_cast<double>(kind.times.total_ns() - kind.times.measured_ns()) /
        (is_kernel ? profile_.overlap : 1);
    // The untimed work ran during time that was counted as waiting or idle, so it is taken from
    // both in proportion.
    const double wait_share = static_cast<double>(split.wait_ns) /
                              std::max(1.0, static_cast<double>(split.wait_ns + split.idle_ns));
    const uint64_t found_ns = take(split.wait_ns, to_count(untimed_ns * wait_share)) +
                              take(split.idle_ns, to_count(untimed_ns * (1 - wait_share)));
    (is_kernel ? split.kernel_ns : split.transfer_ns) += found_ns;
    profile_.untimed_ns += found_ns;
  }
  // The last timed command may be long before the last one.
  if (split.estimated && std::ranges::all_of(work, &Work::is_shown)) {
    uint64_t until_last_ns = live_.since_first_work_ns;
    take(until_last_ns, time_ns - std::min(time_ns, last_command_ns));
    profile_.working_ns = std::max(profile_.working_ns, until_last_ns);
  }
}

}  // namespace gpuwhy::model
