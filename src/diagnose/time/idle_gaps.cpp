// device-idle for a process whose threads were not sampled, or only too briefly. All that is known
// is the gaps between its calls, and for how much of them it was on a processor.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/time/idle_claims.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::idle_gaps {
namespace {

constexpr uint64_t kMinGaps = 4;  // fewer are the phases of a program
// In a process that worked for longer, the samples would have shown the idle time.
constexpr uint64_t kLongestUnsampledNs = 200'000'000;
// They show a longer gap too, and leave it out only if it is part of a start-up.
constexpr uint64_t kLongestUnsampledGapNs = 20'000'000;

struct Case {
  const model::Process* process;
  model::HostGaps gaps;
  double idle_ns;
  uint64_t busy_ns;

  [[nodiscard]] double weight() const { return idle_ns; }
  void absorb(const Case& other) {
    idle_ns += other.idle_ns;
    gaps.count += other.gaps.count;
    gaps.total_ns += other.gaps.total_ns;
    gaps.cpu_ns += other.gaps.cpu_ns;
    gaps.after_wait_ns += other.gaps.after_wait_ns;
  }
};

// Work that was not timed may have run in a gap, unless the program had waited for it.
double sure_idle_ns(const model::HostGaps& gaps, const model::Profile& profile) {
  const uint64_t doubtful_ns = std::min(profile.untimed_ns, gaps.total_ns - gaps.after_wait_ns);
  return static_cast<double>(gaps.idle_ns - std::min(gaps.idle_ns, doubtful_ns));
}

Finding describe(const Case& found) {
  const model::HostGaps& gaps = found.gaps;
  const double cpu_share = static_cast<double>(gaps.cpu_ns) / static_cast<double>(gaps.total_ns);
  const bool computes = cpu_share >= 0.5;
  const bool overlap_is_enough = 2 * static_cast<double>(found.busy_ns) >= found.idle_ns;
  Finding finding{
      .cause = computes ? "host-computing" : "host-blocked",
      .stack = gaps.to,
      .title = fmt::format("The device idles for {} while the host {}", time_text(found.idle_ns),
                           computes ? "computes" : "is off its processor"),
      .detail = fmt::format(
          "Before this line, the thread spends {} outside GPU calls, {}{}. It is computing for "
          "{:.0f}% of that time{}.",
          time_text(gaps.total_ns / gaps.count), count_text(gaps.count, "time"),
          gaps.range.empty() ? "" : fmt::format(", chiefly in the range \"{}\"", gaps.range),
          100 * cpu_share, computes ? "" : ". There are no samples to say what it waits for"),
      .fix = computes ? "Launch the next step before this host work and wait after it, with two "
                        "sets of buffers if it needs the last results. Or move it to another "
                        "thread, or into a kernel."
                      : "Run it for a second or more with --host-stacks sampled, the default, to "
                        "see the line and what it waits for.",
      .mentions = {{"the host's work starts", gaps.from, " after"}},
      .evidence = {{fact::idle_ns, model::to_count(found.idle_ns)},
                   {fact::gaps, gaps.count},
                   {fact::host_cpu_ns, gaps.cpu_ns},
                   {fact::range, gaps.range.empty() ? std::nullopt : std::optional(gaps.range)}}};
  if (computes && !overlap_is_enough) {
    finding.fix +=
        fmt::format(" Overlapping can hide only {} of this, so the rest must be made faster.",
                    time_text(found.busy_ns));
  }
  set_saving(finding, found.idle_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    const model::Profile& profile = process.profile;
    if (profile.working_ns == 0 ||
        (!process.samples.all.empty() && profile.working_ns > kLongestUnsampledNs))
      continue;
    for (const model::HostGaps& gaps : profile.gaps) {
      if (!process.samples.all.empty() && gaps.total_ns > kLongestUnsampledGapNs * gaps.count)
        continue;
      const Case found{&process, gaps, sure_idle_ns(gaps, profile), profile.split.busy_ns()};
      merger.add_up(run.stacks[gaps.from].site_key() + " " + run.stacks[gaps.to].site_key(), found);
    }
  }
  merger.keep_if([](const Case& site) {
    return site.gaps.count >= kMinGaps && is_worth_saving(*site.process, site.idle_ns) &&
           site.idle_ns >= kLeastIdleShare * static_cast<double>(site.process->profile.working_ns);
  });
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::idle_gaps
