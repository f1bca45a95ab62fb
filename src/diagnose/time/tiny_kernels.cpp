// tiny-kernels: many launches, or many copies, that each cost more than the work in them.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/time/idle_claims.hpp"
#include "diagnose/time/other_sites.hpp"

namespace gpuwhy::diagnose::tiny_kernels {
namespace {

using model::CommandSite;

struct Case {
  const model::Process* process;
  std::vector<CommandSite> sites;  // the most launches first
  CommandSite total;
  double saving_ns = 0;
  double between_ns = 0;  // the part of that in which the device stands still

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    total.calls += other.total.calls;
    total.bytes += other.total.bytes;
    total.call_ns += other.total.call_ns;
    total.device_ns += other.total.device_ns;
    saving_ns += other.saving_ns;
    between_ns += other.between_ns;
  }
};

// Whether one call of a library that gpuwhy does not know launches several different kernels.
bool is_of_routine(const Case& found, const model::StackTable& stacks) {
  const model::Stack& first = stacks[found.sites.front().stack];
  return library_with(&Library::on_dispatch, first) == nullptr &&
         library_with(&Library::fit_dispatch, first) == nullptr &&
         std::ranges::any_of(found.sites, [&](const CommandSite& site) {
           return site.work != found.sites.front().work &&
                  stacks[site.stack].site_key() == first.site_key();
         });
}

Finding describe_kernels(const Case& found, const model::StackTable& stacks) {
  const CommandSite& first = found.sites.front();
  const CommandSite& total = found.total;
  const model::Work& work = found.process->work[first.work];
  const model::Frame* site = stacks[first.stack].site;
  const auto calls = static_cast<double>(total.calls);
  const std::string_view replay = terms_of(work.api).record_and_replay;
  const std::string standstill = fmt::format("the device is idle for {} before it starts, and ",
                                             time_text(found.between_ns / calls));
  Finding finding{
      .cause = "launch-overhead",
      .stack = first.stack,
      .title = fmt::format("Launching {} costs {}", count_text(total.calls, "tiny kernel"),
                           time_text(found.saving_ns)),
      .detail = fmt::format(
          "Each costs about {}: {}{} of the {} that it runs is the fixed overhead of any kernel.",
          time_text(found.saving_ns / calls),
          20 * found.between_ns < found.saving_ns ? "" : standstill,
          time_text((found.saving_ns - found.between_ns) / calls),
          time_text(total.device_ns / total.calls)),
      .fix =
          "Give each launch more to do: move the loop into the kernel, launch once for many items, "
          "or fuse kernels that follow each other.",
      .evidence = {{fact::calls, total.calls},
                   {fact::mean_ns, total.device_ns / total.calls},
                   {fact::kernel, work.name}}};
  if (!replay.empty() && first.replayed == 0)
    finding.fix += fmt::format(" Or record the sequence once, in {}, and run that.", replay);
  if (site != nullptr && site->is_script && first.replayed == 0 &&
      terms_of(work.api).has_tensor_libraries) {
    finding.fix += " torch.compile, jax.jit and cupy.fuse do the fusing for you.";
  }
  if (const auto callees = callees_of(stacks[first.stack]);
      !callees.empty() && is_of_routine(found, stacks)) {
    finding.fix = fmt::format(
        "The launches are inside {}. Give it a larger problem, or many small ones at once. If the "
        "kernels are your own, fuse them.",
        callees.front());
  }
  if (const FrameAdvice* known = advice_for(Pursuit::kApiCall, stacks[first.stack]);
      known != nullptr && stacks[first.stack].in_compiled_loop)
    finding.fix = known->fix;
  return finding;
}

Finding describe_copies(const Case& found) {
  const CommandSite& total = found.total;
  return {.cause = "copy-overhead",
          .stack = found.sites.front().stack,
          .title = fmt::format("Making {} tiny copies costs {}", count_text(total.calls),
                               time_text(found.saving_ns)),
          .detail = fmt::format("Each moves {} on average, and has a fixed cost of about {}, which "
                                "does not depend on its size.",
                                size_text(total.bytes / total.calls),
                                time_text(found.saving_ns / static_cast<double>(total.calls))),
          .fix =
              "Move them in one call. Keep the pieces next to each other, or use one strided copy "
              "for rows that are evenly spaced, or gather them with a kernel.",
          .evidence = {{fact::calls, total.calls},
                       {fact::mean_ns, total.device_ns / total.calls},
                       {fact::bytes, total.bytes}}};
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  Finding finding =
      found.process->work[found.sites.front().work].kind == model::CommandKind::kKernel
          ? describe_kernels(found, stacks)
          : describe_copies(found);
  for (const CommandSite* other : other_sites(found.sites, &CommandSite::calls, 50, stacks))
    finding.mentions.push_back({"others", other->stack, " at"});
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    const IdleClaims claims = claims_on(process, run);
    if (claims.tiny_sites.empty()) continue;
    Case found{.process = &process,
               .sites = claims.tiny_sites,
               .saving_ns = claims.between_launches_ns + claims.inside_launches_ns,
               .between_ns = claims.between_launches_ns};
    for (const CommandSite& site : found.sites) found.absorb({.total = site});
    merger.add(run.stacks[found.sites.front().stack].site_key(), found);
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::tiny_kernels
