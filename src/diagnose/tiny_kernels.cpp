// tiny-kernels: many launches that each cost more than the work in them.
#include <fmt/format.h>

#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::tiny_kernels {
namespace {

using model::CommandSite;

constexpr uint64_t kMinLaunches = 1000;
constexpr uint64_t kTinyNs = 20'000;
// A longer pause between launches is the program's own work, which fusing them does not save.
constexpr double kMostOverheadPerCallTime = 4;
// About what a GPU takes to run an empty kernel.
constexpr double kEmptyKernelNs = 1500;
constexpr size_t kOthersMentioned = 3;

struct Case {
  const model::Process* process;
  std::vector<CommandSite> sites;  // the most launches first
  CommandSite total;
  double saving_ns = 0;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    total.calls += other.total.calls;
    total.call_ns += other.total.call_ns;
    total.device_ns += other.total.device_ns;
    saving_ns += other.saving_ns;
  }
};

// The part of the working time in which the device stood still, for no reason that has a hint of
// its own.
double saving_of(const Case& found) {
  const model::Profile& profile = found.process->profile;
  auto spare_ns = static_cast<double>(profile.working_ns - profile.busy_while_working_ns());
  for (const model::HostGaps& gaps : profile.gaps) spare_ns -= static_cast<double>(gaps.idle_ns);
  for (const model::WaitSite& site : profile.waits) spare_ns -= lost_to_waiting_ns(site);
  const CommandSite& total = found.total;
  const double between_ns =
      std::clamp(spare_ns, 0.0, kMostOverheadPerCallTime * static_cast<double>(total.call_ns));
  const double inside_ns = std::min(static_cast<double>(total.device_ns),
                                    kEmptyKernelNs * static_cast<double>(total.calls));
  return between_ns + inside_ns / profile.overlap;
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const CommandSite& first = found.sites.front();
  const CommandSite& total = found.total;
  const model::Work& work = found.process->work[first.work];
  const model::Frame* site = stacks[first.stack].site;
  const std::string_view replay = terms_of(work.api).record_and_replay;
  Finding finding{
      .cause = "launch-overhead",
      .stack = first.stack,
      .title = fmt::format("Launching {} costs {}", count_text(total.calls, "tiny kernel"),
                           time_text(found.saving_ns)),
      .detail = fmt::format("Each runs for {}, and the call that launches it takes {}.",
                            time_text(total.device_ns / total.calls),
                            time_text(total.call_ns / total.calls)),
      .fix =
          "Give each launch more to do: move the loop into the kernel, launch once for many items, "
          "or fuse kernels that follow each other.",
      .evidence = {{"calls", total.calls},
                   {"mean_ns", total.device_ns / total.calls},
                   {"kernel", work.name}}};
  if (!replay.empty() && first.replayed == 0)
    finding.fix += fmt::format(" Or record the sequence once, in {}, and run that.", replay);
  if (site != nullptr && site->is_script && work.api == "cuda") {
    finding.fix += " torch.compile, jax.jit and cupy.fuse do the fusing for you.";
  }
  std::set<std::string> named = {stacks[first.stack].site_key()};
  for (const CommandSite& other : found.sites) {
    if (named.size() <= kOthersMentioned && named.insert(stacks[other.stack].site_key()).second) {
      finding.mentions.push_back({"others", other.stack, " at"});
    }
  }
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    Case found{&process};
    for (const CommandSite& site : process.profile.sites) {
      if (process.work[site.work].kind != model::CommandKind::kKernel || site.device_ns == 0 ||
          site.device_ns > kTinyNs * site.calls) {
        continue;
      }
      found.sites.push_back(site);
      found.absorb({.total = site});
    }
    if (found.total.calls < kMinLaunches) continue;
    found.saving_ns = saving_of(found);
    if (!is_worth_saving(process, found.saving_ns)) continue;
    std::stable_sort(found.sites.begin(), found.sites.end(),
                     [](const auto& a, const auto& b) { return a.calls > b.calls; });
    merger.add(run.stacks[found.sites.front().stack].site_key(), found);
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::tiny_kernels
