// repeated-build: the same device code is compiled or loaded again, with the same options, for the
// same device.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::repeated_build {
namespace {

constexpr uint64_t kMinRepeats = 2;

struct Case {
  const model::Process* process;
  model::BuildSite site;
  uint64_t saving_ns;

  [[nodiscard]] double weight() const { return static_cast<double>(saving_ns); }
  void absorb(const Case& other) {
    site.repeats += other.site.repeats;
    site.repeat_ns += other.site.repeat_ns;
    saving_ns += other.saving_ns;
  }
};

Finding describe(const Case& found, const model::StackTable& stacks) {
  const model::BuildSite& site = found.site;
  Finding finding{
      .cause = "same-code",
      .stack = site.stack,
      .title = fmt::format("Building the same code {} takes {}",
                           count_text(site.repeats, "more time"), time_text(site.repeat_ns)),
      .detail = fmt::format(
          "{} is called again with the same code, options and device, and takes {} each time.",
          site.function, time_text(site.repeat_ns / site.repeats)),
      .fix =
          "Build it once, before the loop, and keep it with its kernels and its context. Pass what "
          "changes as kernel arguments.",
      .evidence = {{fact::reason, "same-code"}, {fact::calls, site.repeats}}};
  if (const FrameAdvice* advice = advice_for(Pursuit::kCompiling, stacks[site.stack]))
    finding.fix = advice->fix;
  if (10 * found.saving_ns < 9 * site.repeat_ns) {
    finding.detail += fmt::format(" The device works meanwhile, so at most {} would be saved.",
                                  time_text(found.saving_ns));
  }
  set_saving(finding, found.weight());
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    uint64_t all_ns = 0;
    for (const model::BuildSite& site : process.profile.builds) all_ns += site.repeat_ns;
    // The time breakdown counts only the build time during which the device was idle.
    const double idle_share = std::min(1.0, static_cast<double>(process.profile.split.build_ns) /
                                                std::max(1.0, static_cast<double>(all_ns)));
    for (const model::BuildSite& site : process.profile.builds) {
      merger.add_up(
          run.stacks[site.stack].site_key(),
          {&process, site, model::to_count(idle_share * static_cast<double>(site.repeat_ns))});
    }
  }
  merger.keep_if([](const Case& found) {
    return found.site.repeats >= kMinRepeats && is_worth_saving(*found.process, found.weight());
  });
  std::vector<Finding> findings =
      merger.findings([&](const Case& found) { return describe(found, run.stacks); });
  std::ranges::move(early_compiles::find(run), std::back_inserter(findings));
  return findings;
}

}  // namespace gpuwhy::diagnose::repeated_build
