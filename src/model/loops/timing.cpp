#include "model/loops/timing.hpp"

#include <algorithm>
#include <set>

#include "model/loops/drain.hpp"
#include "model/process.hpp"

namespace gpuwhy::model {
namespace {

constexpr double kWarmUpSlowness = 2;
// Shorter waits, as a share of the loop's time, do not show that the host ran ahead.
constexpr double kLeastDrainShare = 0.05;
// If the device's mean time for a step is this many times the median step, that is of enqueuing.
constexpr double kMostSkew = 8;

class LoopTimer {
 public:
  LoopTimer(const Process& process, const std::vector<double>& device_ns)
      : process_(process), beats_(process.beats), device_ns_(device_ns) {}

  // There may be many steps between two ticks. The one step that was timed may be unusual, and so
  // may the mean if another loop ran meanwhile, so the shorter of the two is used. With several
  // threads, the timed step is always preferred.
  void time_steps(Loop& loop, uint64_t looped_ns, const Beat& head) const {
    const Beat& clock = at(loop.clock);
    const auto threads = static_cast<uint64_t>(
        std::ranges::count_if(clock.visits, [](auto visit) { return visit.time_ns > 0; }));
    std::vector<uint64_t> steps_ns;
    for (auto tick = clock.ticks.begin() + 1; tick != clock.ticks.end(); ++tick) {
      const uint64_t mean_ns = (tick->time_ns - tick[-1].time_ns) / (tick->count - tick[-1].count);
      const bool is_timed = tick->step_ns > 0 && (threads > 1 || tick->step_ns < mean_ns);
      steps_ns.push_back(is_timed ? tick->step_ns : mean_ns);
    }
    if (steps_ns.empty()) steps_ns.push_back(0);
    std::vector<uint64_t> sorted = steps_ns;
    std::sort(sorted.begin(), sorted.end());
    loop.median_step_ns = sorted[(sorted.size() - 1) / 2];
    const auto steady = std::ranges::find_if(steps_ns, [&](uint64_t ns) {
      return static_cast<double>(ns) <= kWarmUpSlowness * static_cast<double>(loop.median_step_ns);
    });
    const Tick& warm = clock.ticks[static_cast<size_t>(steady - steps_ns.begin())];
    loop.warm_ns =
        std::max(warm.time_ns, clock.ticks[std::min<size_t>(1, clock.ticks.size() - 1)].time_ns);
    loop.steps = clock.last.count;
    loop.warm_up_steps = steady != steps_ns.begin() ? warm.count - 1 : 0;
    // A first step that compiles may reach the clock's call late, or only through a different call
    // path.
    const auto lead_ns = static_cast<double>(clock.ticks.front().time_ns - loop.start_ns);
    if (clock.ticks.front().time_ns > loop.start_ns && head.entries == 1 &&
        lead_ns > kWarmUpSlowness * static_cast<double>(loop.median_step_ns)) {
      const uint64_t missed =
          head.last.count == loop.steps + 1 && head.ticks.front().time_ns == loop.start_ns ? 1 : 0;
      loop.steps += missed;
      loop.warm_up_steps = std::max<uint64_t>(loop.warm_up_steps + missed, 1);
    }
    // Calls made only in the warm-up, such as tuning, may be made again by the code after the loop,
    // so they do not extend the loop's end.
    for (const BeatId id : loop.beats) {
      const Beat& beat = at(id);
      const bool is_in_steady_steps =
          beat.count_at(clock.last.time_ns) > beat.count_at(warm.time_ns);
      if (is_in_steady_steps || beat.ticks.front().time_ns > warm.time_ns)
        loop.end_ns = std::max(loop.end_ns, beat.last.time_ns);
    }
    loop.end_ns = std::max(loop.end_ns, clock.last.time_ns);
    loop.total_ns = std::min(looped_ns + head.entries * loop.median_step_ns,
                             loop.end_ns - loop.start_ns + loop.median_step_ns);
    // Loops that interrupt most of this loop's steps inflate the median but are excluded from
    // total_ns, so the mean is used instead.
    if (loop.median_step_ns / 2 > loop.total_ns / loop.steps)
      loop.median_step_ns = loop.total_ns / loop.steps;
    const Loop on_host = loop;
    add_device_time(loop, warm.time_ns, head.entries);
    // Steps that were only slower to enqueue are no warm-up, if the device sets the pace.
    if (loop.median_step_ns != on_host.median_step_ns &&
        loop.total_ns - loop.steady_ns < loop.warm_up_steps * loop.median_step_ns) {
      loop = on_host;
      loop.warm_up_steps = 0;
      add_device_time(loop, clock.ticks.front().time_ns, head.entries);
    }
  }

 private:
  const Beat& at(BeatId id) const { return process_.beat(id); }
  double count(BeatId id) const { return static_cast<double>(at(id).last.count); }

  // The share of the time from `from_ns` to the loop's end in which the device works for other
  // threads' loops.
  double share_of_other_threads(const Loop& loop, uint64_t from_ns) const {
    const auto& own = at(loop.clock).visits;
    const std::set<BeatId> members(loop.beats.begin(), loop.beats.end());
    double device_ns = 0;
    for (uint32_t id = 1; id < beats_.size(); ++id) {
      const Beat& beat = beats_[id];
      bool is_own = device_ns_[id] == 0 || beat.last.count == 0 || members.contains(BeatId{id});
      for (size_t lane = 0; lane < std::min(own.size(), beat.visits.size()); ++lane) {
        is_own |= own[lane].time_ns > 0 && beat.visits[lane].time_ns > 0;
      }
      if (!is_own)
        device_ns += device_ns_[id] * (beat.count_at(loop.end_ns) - beat.count_at(from_ns)) /
                     count(BeatId{id});
    }
    return device_ns /
           std::max(1.0, static_cast<double>(loop.end_ns - std::min(loop.end_ns, from_ns)));
  }

  // A host that runs ahead enqueues faster than it could sustain, so the device sets the pace.
  void add_device_time(Loop& loop, uint64_t steady_from_ns, uint64_t entries) const {
    double commands = 0;
    double steady_device_ns = 0;
    for (const BeatId id : loop.beats) {
      loop.launches_kernels |= at(id).kind == BeatKind::kKernel && count(id) >= kLeastSteps;
      commands += at(id).kind <= BeatKind::kTransfer ? count(id) : 0;
      // A kernel's first runs may be far slower, as when they fault in pages or load code.
      const double cold_ns = at(id).excess_ns_before(steady_from_ns) / process_.profile.overlap;
      steady_device_ns += std::max(device_ns_[static_cast<size_t>(id)] - cold_ns, 0.0) *
                          (1 - at(id).count_at(steady_from_ns - 1) / count(id));
    }
    loop.commands_per_step = commands / count(loop.clock);
    const uint64_t warm_up_ns = std::min(loop.total_ns, steady_from_ns - loop.start_ns);
    // Loops that interrupted the warm-up, such as a library's tuning, are in `warm_up_ns` but not
    // in the total, which must still leave room for the steady steps.
    const uint64_t least_ns = std::min(loop.steady_steps() * loop.median_step_ns,
                                       loop.end_ns - std::min(loop.end_ns, steady_from_ns));
    if (2 * (loop.total_ns - warm_up_ns) < least_ns) loop.total_ns = warm_up_ns + least_ns;
    const auto host_ns = static_cast<double>(loop.total_ns - warm_up_ns);
    const double others_share = share_of_other_threads(loop, steady_from_ns);
    double steady_ns = std::max(host_ns, steady_device_ns);
    const Drain drain = drain_of(loop, process_, device_ns_);
    // The total already has a step for the end of each run of the loop.
    const double after_ns = drain.after_ns - static_cast<double>(entries * loop.median_step_ns);
    if (after_ns > kLeastDrainShare * host_ns) {
      steady_ns += gaps_in_drain_ns(host_ns + after_ns - steady_ns, loop, process_);
      loop.end_ns = std::max(loop.end_ns, drain.end_ns);
    }
    loop.steady_ns = to_count(steady_ns);
    loop.device_busy = std::min(1.0, steady_device_ns / std::max(steady_ns, 1.0) + others_share);
    const auto medians_ns = static_cast<double>(loop.median_step_ns * loop.steady_steps());
    const bool is_ahead_between_checks =
        (drain.between_steps_ns > kLeastDrainShare * host_ns ? 1 : kMostSkew) * medians_ns <
        steady_device_ns;
    if (steady_ns <= host_ns && !is_ahead_between_checks) return;
    loop.total_ns = warm_up_ns + loop.steady_ns;
    loop.median_step_ns = loop.steady_ns / loop.steady_steps();
  }

  const Process& process_;
  const std::vector<Beat>& beats_;
  const std::vector<double>& device_ns_;
};

}  // namespace

void time_loop(Loop& loop, uint64_t looped_ns, const Beat& head, const Process& process,
               const std::vector<double>& device_ns) {
  LoopTimer(process, device_ns).time_steps(loop, looped_ns, head);
}

}  // namespace gpuwhy::model
