// device-idle: in step after step, the device has nothing to do while the host does something else.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/idle_time.hpp"
#include "diagnose/host/waits.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/time/idle_claims.hpp"
#include "diagnose/time/idle_wording.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::device_idle {
namespace {

// Idle time that occurs in fewer steps is a phase of the program, or a one-off event.
constexpr size_t kLeastSteps = 4;
constexpr size_t kLeastSamples = 8;

using Moments = std::vector<const Moment*>;

struct Case {
  const model::Process* process;
  SlowStep each_step;
  double idle_ns = 0;
  double cpu_ns = 0;
  double steps = 0;

  [[nodiscard]] double weight() const { return idle_ns; }
  void absorb(const Case& other) {
    idle_ns += other.idle_ns;
    cpu_ns += other.cpu_ns;
    steps += other.steps;
  }
};

// Step numbers are interpolated between ticks, so one long stall may seem to span several steps.
// Counting commands too guards against that, since all of a stall's samples follow the same one.
bool recurs(const Moments& moments, const model::Process& process) {
  std::set<double> steps;
  std::set<uint64_t> commands;
  for (const Moment* moment : moments) {
    steps.insert(process.beat(moment->loop->clock).count_at(moment->sample->time_ns));
    commands.insert(moment->sample->time_ns - moment->sample->quiet_ns);
  }
  return moments.size() >= kLeastSamples && std::min(steps.size(), commands.size()) >= kLeastSteps;
}

// Sampling cannot miss stalls that are several samples long, so such stalls can be counted.
double steps_between_stalls(const Moments& moments, double steps) {
  constexpr size_t kLeastSamplesEach = 4;
  double all_ns = 0;
  std::map<uint64_t, double> by_stall;  // each identified by the time of the command before it
  for (const Moment* moment : moments) {
    all_ns += moment->ns;
    by_stall[moment->sample->time_ns - moment->sample->quiet_ns] += moment->ns;
  }
  double stalls = 0;
  double long_ns = 0;
  for (const auto& [start_ns, ns] : by_stall) {
    if (ns < kLeastSamplesEach * all_ns / static_cast<double>(moments.size())) continue;
    ++stalls;
    long_ns += ns;
  }
  const double apart = std::round(steps / std::max(stalls, 1.0));
  return long_ns >= 0.9 * all_ns && apart >= 2 ? apart : 1;
}

// Such time is reported by repeated-build instead.
bool is_repeated_build(const Moment& moment, const model::Process& process,
                       const model::StackTable& stacks) {
  if (moment.pursuit != Pursuit::kCompiling ||
      (moment.library != nullptr && !moment.library->on_compiling.empty()))
    return false;
  model::BuildSite line;
  for (const model::BuildSite& site : process.profile.builds) {
    if (stacks[site.stack].site_key() != stacks[moment.stack].site_key()) continue;
    line.repeats += site.repeats;
    line.repeat_ns += site.repeat_ns;
  }
  return line.repeats >= 2 && is_worth_saving(process, static_cast<double>(line.repeat_ns));
}

// A framework calls others, as CuPy calls NumPy, so one sample may be in the wrong one.
const Library* costliest_library(const Moments& moments) {
  std::map<const Library*, double> by_library;
  std::pair<const Library*, double> most;
  for (const Moment* moment : moments) {
    if (moment->library == nullptr) continue;
    const double ns = by_library[moment->library] += moment->idle_ns;
    if (ns > most.second) most = {moment->library, ns};
  }
  return most.first;
}

Case case_of(const Moments& moments, const model::Process& process,
             const model::StackTable& stacks) {
  const model::Loop& loop = *moments.front()->loop;
  const double step_ns =
      static_cast<double>(loop.steady_ns) / static_cast<double>(loop.steady_steps());
  Case found{&process, {&process, &loop}};
  HotSpots spots;
  for (const Moment* moment : moments) {
    found.idle_ns += moment->idle_ns;
    found.cpu_ns +=
        moment->sample->activity == model::ThreadActivity::kRunning ? moment->idle_ns : 0;
    found.each_step.collecting_ns += moment->sample->is_in_collection ? moment->idle_ns : 0;
    spots.add(moment->stack, moment->idle_ns);
    found.each_step.idle_ns_by_stack[moment->stack] += moment->idle_ns;
  }
  SlowStep& each = found.each_step;
  each.spots = spots.ranked(stacks);
  const std::string line = stacks[each.spots.front().stack].site_key();
  std::map<std::pair<size_t, std::string>, double> callees;  // by depth
  double line_ns = 0;
  HotSpots makers;  // where the input is made, if this thread makes it itself
  for (const Moment* moment : moments) {
    if (moment->stack == each.spots.front().stack && moment->idle_ns > each.typical.idle_ns)
      each.typical = *moment;
    if (stacks[moment->stack].site_key() != line) continue;
    for (size_t depth = 0; const std::string& name : callees_of(stacks[moment->stack]))
      callees[{depth++, name}] += moment->idle_ns;
    line_ns += moment->idle_ns;
    if (moment->meanwhile.process != nullptr) makers.add(moment->meanwhile.stack, moment->idle_ns);
  }
  for (const auto& [callee, ns] : callees)
    each.callee = 2 * ns > line_ns ? callee.second : each.callee;
  if (const auto ranked = makers.ranked(stacks); !ranked.empty()) {
    each.typical.meanwhile = (*std::ranges::find_if(moments, [&](auto* moment) {
                               return moment->meanwhile.process != nullptr &&
                                      moment->meanwhile.stack == ranked.front().stack;
                             }))->meanwhile;
  }
  if (each.typical.pursuit == Pursuit::kDispatch) each.typical.library = costliest_library(moments);
  each.step_ns = step_ns;
  return found;
}

// The gap between two calls whose total time is close to the case's idle time, or null.
const model::HostGaps* gaps_like(const Case& found) {
  const auto ratio = [&](const model::HostGaps& gaps) {
    return std::abs(std::log(static_cast<double>(gaps.total_ns) / found.idle_ns));
  };
  const auto& all = found.process->profile.gaps;
  const auto nearest =
      std::ranges::min_element(all, [&](auto& a, auto& b) { return ratio(a) < ratio(b); });
  return nearest != all.end() && ratio(*nearest) < std::log(2) ? &*nearest : nullptr;
}

// Turns the finding into a repeated-build. Repeated module loads show that the framework compiled
// the same code again.
void make_repeated_build(const Case& found, const model::StackTable& stacks, Finding& finding) {
  double repeats = 0;
  for (const model::BuildSite& site : found.process->profile.builds) {
    if (stacks[site.stack].site_key() == stacks[finding.stack].site_key())
      repeats += static_cast<double>(site.repeats);
  }
  finding.rule = rule_called("repeated-build");
  finding.cause = found.each_step.typical.pursuit == Pursuit::kTuning ? "autotuning"
                  : 2 * repeats >= found.steps                        ? "same-code"
                                                                      : "new-shapes";
  if (finding.cause == "same-code") finding.detail += " The compiled code is the same each time.";
  finding.evidence = {{fact::reason, finding.cause}, {fact::calls, model::to_count(found.steps)}};
  set_saving(finding, found.idle_ns);
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  Finding finding = word(found.each_step, stacks);
  const model::HostGaps* gaps = found.each_step.gaps;
  finding.cause = 2 * found.cpu_ns >= found.idle_ns ? "host-computing" : "host-blocked";
  finding.detail += fmt::format(" Such idle time comes to {} in {}.", time_text(found.idle_ns),
                                count_text(found.steps, "step"));
  if (stacks[finding.stack].site == nullptr && gaps != nullptr) {
    finding.stack = gaps->to;
    finding.mentions = {
        {"the host's work comes before this line, and starts", gaps->from, " after"}};
  }
  finding.evidence.insert(
      finding.evidence.end(),
      {{fact::idle_ns, model::to_count(found.idle_ns)},
       {fact::gaps, model::to_count(found.steps)},
       {fact::host_cpu_ns, model::to_count(found.cpu_ns)},
       {fact::range,
        gaps == nullptr || gaps->range.empty() ? std::nullopt : std::optional(gaps->range)}});
  set_saving(finding, found.idle_ns);
  const Moment& typical = found.each_step.typical;
  if (typical.pursuit == Pursuit::kTuning ||
      (typical.pursuit == Pursuit::kCompiling && typical.library != nullptr &&
       !typical.library->on_compiling.empty()))
    make_repeated_build(found, stacks, finding);
  return finding;
}

void add_cases(const model::Process& process, const model::Run& run, bool are_ranks_uneven,
               Merger<Case>& merger) {
  const IdleClaims claims = claims_on(process, run);
  std::map<const model::Loop*, double> sampled_ns;
  std::map<std::pair<const model::Loop*, Pursuit>, Moments> groups;
  for (const Moment& moment : claims.moments) {
    sampled_ns[moment.loop] += moment.ns;
    // A framework may really be waiting for the device in such a wait.
    const bool is_unexplained = moment.pursuit == Pursuit::kOtherWait &&
                                !moment.sample->follows_wait &&
                                (moment.meanwhile.process == nullptr ||
                                 holdup_in(run.stacks[moment.stack]) == Holdup::kNone);
    if (moment.idle_ns <= 0 || !has_hint(moment.pursuit) || is_unexplained ||
        is_repeated_build(moment, process, run.stacks) ||
        (are_ranks_uneven && moment.pursuit == Pursuit::kOtherRank))
      continue;
    groups[{moment.loop, moment.pursuit == Pursuit::kLoading ? Pursuit::kInput : moment.pursuit}]
        .push_back(&moment);
  }
  for (const auto& [key, moments] : groups) {
    const auto [loop, pursuit] = key;
    if (process.is_warm_up(*loop)) continue;
    Case found = case_of(moments, process, run.stacks);
    if (found.idle_ns < kLeastIdleShare * sampled_ns[loop] ||
        !is_worth_saving(process, found.idle_ns) || !recurs(moments, process))
      continue;
    SlowStep& each = found.each_step;
    found.steps = std::round(sampled_ns[loop] / each.step_ns);
    const double share = each.step_ns / sampled_ns[loop];
    for (HotSpot& spot : each.spots) spot.ns *= share;
    for (auto& entry : each.idle_ns_by_stack) entry.second *= share;
    each.idle_ns = found.idle_ns * share;
    each.collecting_ns *= share;
    each.busy_ns = each.step_ns * busy_share_of(*loop, process);
    each.typical.pursuit = pursuit;
    each.gaps = gaps_like(found);
    each.steps_apart = steps_between_stalls(moments, found.steps);
    // Which line a thread is at when it lacks a core, or dispatches, is a matter of chance.
    const bool is_anywhere = pursuit == Pursuit::kNoCore || pursuit == Pursuit::kDispatch;
    merger.add(fmt::format("{} {}", static_cast<int>(pursuit),
                           is_anywhere ? run.stacks[process.beat(loop->clock).stack].site_key()
                                       : each.spots.front().key),
               found);
  }
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  const bool are_ranks_uneven = !rank_imbalance::find(run).empty();
  Merger<Case> merger;
  for (const model::Process& process : run.processes)
    add_cases(process, run, are_ranks_uneven, merger);
  std::vector<Finding> findings =
      merger.findings([&](const Case& found) { return describe(found, run.stacks); });
  return findings.empty() ? idle_gaps::find(run) : findings;
}

}  // namespace gpuwhy::diagnose::device_idle
