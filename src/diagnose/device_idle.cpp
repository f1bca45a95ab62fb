// device-idle: again and again, the device has nothing to do while the program runs code of its
// own.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::device_idle {
namespace {

constexpr uint64_t kMinGaps = 4;  // fewer are the phases of a program
constexpr double kMinShareOfWork = 0.2;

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
                           computes ? "computes" : "sleeps or waits for input"),
      .detail = fmt::format(
          "On its way to this line the thread spends {} in code of its own, {}{}. It is on a "
          "processor for "
          "{:.0f}% of that{}.",
          time_text(gaps.total_ns / gaps.count), count_text(gaps.count, "time"),
          gaps.range.empty() ? "" : fmt::format(", in the range \"{}\"", gaps.range),
          100 * cpu_share,
          computes ? ""
                   : ", and otherwise asleep, or waiting for a file, a lock, a message or a core"),
      .fix = computes ? "Launch the next step before this host work and wait after it, with two "
                        "sets of buffers if it "
                        "needs the last results. Or move it to another thread, or into a kernel."
                      : "Fetch the next input while the device works: launch first, or load on "
                        "another thread and keep a "
                        "few batches ready.",
      .mentions = {{"the host's work starts", gaps.from, " after"}},
      .evidence = {{"idle_ns", model::to_count(found.idle_ns)},
                   {"gaps", gaps.count},
                   {"host_cpu_ns", gaps.cpu_ns},
                   {"range", gaps.range.empty() ? Value() : gaps.range}}};
  if (!overlap_is_enough) {
    finding.fix += fmt::format(
        " The device has only {} of work to hide it behind, so the rest must be made quicker.",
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
    if (profile.working_ns == 0) continue;
    std::map<std::string, Case> sites;
    for (const model::HostGaps& gaps : profile.gaps) {
      const Case found{&process, gaps, sure_idle_ns(gaps, profile), profile.split.busy_ns()};
      add_by_site(sites, run.stacks[gaps.from].site_key() + " " + run.stacks[gaps.to].site_key(),
                  found);
    }
    for (const auto& [key, site] : sites) {
      if (site.gaps.count >= kMinGaps && is_worth_saving(process, site.idle_ns) &&
          site.idle_ns >= kMinShareOfWork * static_cast<double>(profile.working_ns)) {
        merger.add(key, site);
      }
    }
  }
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::device_idle
