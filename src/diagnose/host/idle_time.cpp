#include "diagnose/host/idle_time.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace gpuwhy::diagnose {
namespace {

using model::ApiState;
using model::Loop;

// Samples that cover less of a loop's time than this are not scaled up to represent all of it.
constexpr double kLeastSampledShare = 0.5;

bool is_wait(const Moment& moment) { return moment.pursuit == Pursuit::kDeviceWait; }

auto likelihood_of_idleness(const Moment* moment) {
  const model::HostSample& sample = *moment->sample;
  const bool is_outside = sample.api == ApiState::kOutside || sample.api == ApiState::kInBuild;
  // A framework may wait for the device on a lock of its own.
  const bool may_wait =
      is_wait(*moment) || (moment->pursuit == Pursuit::kOtherWait && !sample.follows_wait);
  return std::tuple(!may_wait, is_outside && sample.follows_wait, is_outside, sample.quiet_ns);
}

// The longest that the device can go on working after a command of the loop's steady steps.
double longest_backlog_ns(const Loop& loop, const model::Process& process) {
  uint64_t longest_ns = 0;
  for (const model::Beat& beat : process.beats) {
    for (const model::DeviceSpan& span : beat.longest) {
      // The last one also stands for the shorter commands, which were not kept.
      if (span.start_ns + span.duration_ns > loop.warm_ns ||
          (&span == &beat.longest.back() && beat.last.time_ns > loop.warm_ns))
        longest_ns = std::max(longest_ns, span.duration_ns);
    }
  }
  if (longest_ns == 0 || !process.backlog.has_history())
    return std::numeric_limits<double>::infinity();
  return static_cast<double>(longest_ns) * static_cast<double>(process.backlog.peak_pending);
}

// `wait_share` is the fraction of a wait for the device during which the device is nevertheless
// idle.
void share_out(std::vector<Moment*>& moments, double idle_ns, double wait_share,
               double backlog_ns) {
  std::ranges::stable_sort(moments, [](auto* a, auto* b) {
    return likelihood_of_idleness(a) > likelihood_of_idleness(b);
  });
  const auto give = [&](Moment& moment, double most_ns) {
    const double ns = std::clamp(idle_ns, 0.0, most_ns);
    moment.idle_ns += ns;
    idle_ns -= ns;
  };
  for (Moment* moment : moments) {
    const auto [does_not_wait, follows_wait, is_outside, quiet_ns] = likelihood_of_idleness(moment);
    if (follows_wait || (does_not_wait && static_cast<double>(quiet_ns) > backlog_ns))
      give(*moment, moment->ns);
  }
  for (Moment* moment : moments) {
    if (is_wait(*moment)) give(*moment, wait_share * moment->ns);
  }
  for (Moment* moment : moments) give(*moment, moment->ns - moment->idle_ns);
}

double sum_of(const std::vector<Moment*>& moments) {
  double ns = 0;
  for (const Moment* moment : moments) ns += moment->ns;
  return ns;
}

// Scales the samples to match the exactly known time that the loop waits for its device. A busy
// machine would otherwise skew them, since a core is only sometimes free to sample blocked threads.
void correct_by_waits(const std::vector<Moment*>& moments) {
  const auto is_in_wait = [](const Moment* moment) {
    return moment->sample->api == ApiState::kInWait;
  };
  double exact_ns = 0;
  double sampled_ns = 0;
  for (const Moment* moment : moments) {
    exact_ns += static_cast<double>(moment->sample->waited_ns);
    sampled_ns += is_in_wait(moment) ? moment->ns : 0;
  }
  const double all_ns = sum_of(moments);
  if (sampled_ns <= 0 || std::max(sampled_ns, exact_ns) >= all_ns) return;
  for (Moment* moment : moments) {
    moment->correction =
        is_in_wait(moment) ? exact_ns / sampled_ns : (all_ns - exact_ns) / (all_ns - sampled_ns);
    moment->ns *= moment->correction;
  }
}

double ratio(uint64_t part, uint64_t whole) {
  return std::min(1.0, static_cast<double>(part) / std::max(1.0, static_cast<double>(whole)));
}

// A loop's own figures cover all its steps, whether they are in view or not.
bool is_all_in_view(const model::Process& process) {
  return std::ranges::all_of(process.work, &model::Work::is_shown);
}

// Until this moment, every command is timed and has been seen to end. 0 if there is no such time.
uint64_t all_timed_until_ns(const model::Process& process) {
  constexpr double kAlwaysTimed = 2048;
  if (process.profile.split.busy_ns() == 0 || !is_all_in_view(process) ||
      process.ending != model::Ending::kExited || !process.backlog.unfinished.empty())
    return 0;
  const auto is_timed = [&](const model::HostSample& sample) {
    double commands = 0;
    for (const model::Beat& beat : process.beats)
      commands += beat.kind <= model::BeatKind::kTransfer ? beat.count_at(sample.time_ns) : 0;
    return commands <= kAlwaysTimed;
  };
  const auto first = std::ranges::partition_point(process.samples.all, is_timed);
  return first != process.samples.all.end() ? first->time_ns : UINT64_MAX;
}

// Whether more time has passed since the last command than all the commands until then can take.
bool outlasts_all_work(const model::HostSample& sample, const model::Process& process) {
  auto work_ns = static_cast<double>(process.profile.split.busy_ns());
  for (const Loop& loop : process.loops) {
    if (loop.warm_ns > sample.time_ns)
      work_ns -= loop.device_busy * static_cast<double>(loop.steady_ns);
  }
  return static_cast<double>(sample.quiet_ns) > std::max(work_ns, 0.0);
}

bool is_surely_idle(const model::HostSample& sample, const model::Process& process,
                    uint64_t timed_until_ns) {
  if (!process.calls_gpu() || sample.api == ApiState::kInWait) return false;
  // A target region on a device that is not traced has no commands, and runs within its call.
  if (process.samples.gpu_threads.empty() && process.profile.split.kernel_ns > 0)
    return sample.thread == process.pid && sample.api == ApiState::kOutside;
  return sample.follows_wait ||
         (sample.time_ns < timed_until_ns && outlasts_all_work(sample, process));
}

}  // namespace

double busy_share_of(const Loop& loop, const model::Process& process) {
  return is_all_in_view(process)
             ? loop.device_busy
             : ratio(process.profile.busy_while_working_ns(), process.profile.working_ns);
}

void share_out_idle_time(std::vector<Moment>& moments, const model::Process& process) {
  const model::Profile& profile = process.profile;
  std::map<model::BeatId, const Loop*> loops;
  for (const Loop& loop : process.loops) {
    for (const model::BeatId beat : loop.beats) loops.try_emplace(beat, &loop);
  }
  const uint64_t timed_until_ns = all_timed_until_ns(process);
  std::map<const Loop*, std::vector<Moment*>> by_loop;
  for (Moment& moment : moments) {
    const model::HostSample& sample = *moment.sample;
    if (moment.is_bystander) continue;
    const auto loop = loops.find(sample.beat);
    if (loop != loops.end() && sample.time_ns >= loop->second->warm_ns &&
        sample.time_ns <= loop->second->end_ns) {
      by_loop[moment.loop = loop->second].push_back(&moment);
    } else if (is_surely_idle(sample, process, timed_until_ns)) {
      moment.idle_ns = moment.ns;
    }
  }
  const bool is_timed = profile.split.busy_ns() > 0;
  for (auto& [loop, its] : by_loop) {
    correct_by_waits(its);
    const auto steady_ns = static_cast<double>(loop->steady_ns);
    const double sampled_ns = sum_of(its);
    const double scale = sampled_ns > steady_ns || (is_all_in_view(process) &&
                                                    sampled_ns >= kLeastSampledShare * steady_ns)
                             ? steady_ns / std::max(sampled_ns, 1.0)
                             : 1;
    for (Moment* moment : its) moment->ns *= scale;
    if (is_timed)
      share_out(its, (1 - busy_share_of(*loop, process)) * scale * sampled_ns,
                ratio(profile.split.wait_ns, profile.all_wait_ns),
                longest_backlog_ns(*loop, process));
    for (Moment* moment : its) {
      if (!is_timed && std::get<1>(likelihood_of_idleness(moment))) moment->idle_ns = moment->ns;
    }
  }
}

}  // namespace gpuwhy::diagnose
