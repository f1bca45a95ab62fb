// blocking-sync: a loop waits after every few commands, so the host and the device take turns.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/script_lines.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/time/idle_claims.hpp"
#include "diagnose/time/other_sites.hpp"
#include "model/count.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::blocking_sync {
namespace {

using model::CommandKind;
using model::WaitSite;

// A loop's waits count as one cause, since removing one of them only moves its time to another.
struct Case {
  const model::Process* process;
  std::vector<WaitSite> sites;  // the costliest first
  uint64_t rounds = 0;
  uint64_t commands = 0;
  double saving_ns = 0;
  std::string library;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    rounds += other.rounds;
    commands += other.commands;
    saving_ns += other.saving_ns;
  }
};

std::string name_of(const WaitSite& site, const model::StackTable& stacks) {
  const FrameAdvice* known = written_wait(stacks[site.stack]);
  return known != nullptr ? std::string(known->what) : site.function;
}

uint64_t reads_of(const model::Process& process) {
  uint64_t reads = 0;
  for (const model::Work& work : process.work) {
    if (work.kind == CommandKind::kDeviceToHost || work.kind == CommandKind::kMapForReading)
      reads += work.calls;
  }
  return reads;
}

// Whether the line waits for reads of single values, with hardly a kernel between them.
bool reads_single_values(const WaitSite& wait, const model::Process& process,
                         const model::StackTable& stacks) {
  constexpr uint64_t kLargestValue = 16;
  constexpr uint64_t kLeastReadsPerLaunch = 32;
  uint64_t reads = 0;
  for (const model::CommandSite& site : process.profile.sites) {
    if (process.work[site.work].kind == CommandKind::kDeviceToHost &&
        site.bytes <= kLargestValue * site.calls &&
        stacks[site.stack].site_key() == stacks[wait.stack].site_key())
      reads += site.calls;
  }
  return 2 * reads >= wait.rounds && wait.rounds >= kLeastReadsPerLaunch * process.launches();
}

std::string fix_for(const WaitSite& site, const model::StackTable& stacks,
                    const model::Process& process) {
  const model::Stack& stack = stacks[site.stack];
  if (reads_single_values(site, process, stacks)) {
    const bool is_julia = stack.site != nullptr && stack.site->file.ends_with(".jl");
    return fmt::format(
        "Values are read one at a time. Keep them in one array, copy all of it to the host{} once "
        "the kernels have written it, and go through that copy. Or reduce it on the device.",
        is_julia ? " with Array(x)" : "");
  }
  if (const FrameAdvice* known = written_wait(stack)) return std::string(known->fix);
  // pyopencl's event guards the transfer's host memory, and so waits when it is destroyed.
  if (site.function == "clWaitForEvents" && stack.site != nullptr &&
      library_with(&Library::on_dispatch, stack) == &libraries::kPyOpenCl) {
    if (const std::string code = code_at(*stack.site, stacks);
        model::contains_any(code, {"is_blocking=False"}) && !model::contains_any(code, {"wait("}))
      return "pyopencl waits for a transfer when its event is dropped. Keep the events in a list "
             "until the transfers have ended. Better, send the data for many steps at once.";
  }
  const bool is_script = stack.site != nullptr && stack.site->is_script;
  // A framework's read may be a copy that does not block, followed by a wait.
  if (site.kind == CommandKind::kOther && (!is_script || 2 * reads_of(process) < site.rounds)) {
    return "Commands in one queue or stream already run in order. Wait once after the loop, or "
           "every few hundred steps.";
  }
  if (site.kind == CommandKind::kHostToDevice || site.kind == CommandKind::kMapForWriting) {
    return "Send the data for many steps at once, or pass small values as kernel arguments. "
           "Otherwise use a transfer that does not block, and do not change its host memory until "
           "it is done.";
  }
  return fmt::format(
      "{}Keep the results on the device and read many at once, or test for convergence only every "
      "few steps.",
      is_script ? "Each read of a device array waits, also an implicit one, as in print or `if`. "
                : "");
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const WaitSite& site = found.sites.front();
  const auto rounds = static_cast<double>(found.rounds);
  const std::string name = name_of(site, stacks);
  // The figures are for the waits of all the sites.
  const bool is_one_function = std::ranges::all_of(
      found.sites, [&](const WaitSite& other) { return name_of(other, stacks) == name; });
  Finding finding{
      .cause = site.kind == CommandKind::kOther ? "wait" : "blocking-transfer",
      .stack = site.stack,
      .title = fmt::format("Waiting for the device {} costs {}", count_text(found.rounds, "time"),
                           time_text(found.saving_ns)),
      .detail = fmt::format(
          "{} waits after every {}. Each time, the device runs out of work, and is idle for about "
          "{}.",
          is_one_function ? name : name + " waits here, and so do other calls. The host",
          2 * found.commands < 3 * found.rounds
              ? "command"
              : count_text(static_cast<double>(found.commands) / rounds, "command"),
          time_text(found.saving_ns / rounds)),
      .fix = fix_for(site, stacks, *found.process),
      .evidence = {{fact::calls, found.rounds},
                   {fact::commands_per_wait, static_cast<double>(found.commands) / rounds}}};
  if (!found.library.empty()) {
    finding.fix = fmt::format(
        "The waits are inside {}. Give each call of it more work, or see whether it has an option "
        "to wait or to check less often.",
        found.library);
  }
  if (const FrameAdvice* known = advice_for(Pursuit::kApiCall, stacks[site.stack]);
      known != nullptr && stacks[site.stack].in_compiled_loop)
    finding.fix = known->fix;
  // Mention the other waits: while any is left in each step, the host cannot run ahead.
  for (const WaitSite* other : other_sites(found.sites, &WaitSite::rounds, 20, stacks)) {
    finding.mentions.push_back({name_of(*other, stacks) + " waits too", other->stack, ", at"});
    const std::string fix = fix_for(*other, stacks, *found.process);
    if (found.library.empty() && finding.fix.find(fix) == std::string::npos)
      finding.fix +=
          fmt::format(" The wait at {} must go too. {}", line_text(stacks[other->stack]), fix);
  }
  set_saving(finding, found.saving_ns);
  return finding;
}

// A site's rounds are only those with few commands. If it also waits after longer ones, the saving
// is for all its waits, and so must their count be.
void count_long_rounds(Case& found) {
  const model::Process& process = *found.process;
  double waits = 0;
  double commands = 0;
  for (const model::Loop& loop : process.loops) {
    double in_loop = 0;
    for (const model::BeatId id : loop.beats) {
      const model::Beat& beat = process.beat(id);
      in_loop +=
          static_cast<double>(beat.last.count) *
          static_cast<double>(std::ranges::count_if(found.sites, [&](const WaitSite& site) {
            return site.stack == beat.stack &&
                   beat.kind == (site.kind == CommandKind::kOther ? model::BeatKind::kWait
                                                                  : model::BeatKind::kTransfer);
          }));
    }
    waits += in_loop;
    commands += in_loop > 0 ? loop.commands_per_step * static_cast<double>(loop.steps) : 0;
  }
  const auto rounds = static_cast<double>(found.rounds);
  if (waits < 1.25 * rounds || commands / waits < static_cast<double>(found.commands) / rounds ||
      !std::ranges::all_of(process.work, &model::Work::is_shown))
    return;
  found.rounds = model::to_count(waits);
  found.commands = model::to_count(commands);
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    const IdleClaims claims = claims_on(process, run);
    if (claims.waits.empty()) continue;
    Case found{.process = &process,
               .sites = claims.waits,
               .saving_ns = claims.waits_ns,
               .library = claims.waiting_library};
    for (const WaitSite& site : found.sites)
      found.absorb({.rounds = site.rounds, .commands = site.commands});
    count_long_rounds(found);
    merger.add(run.stacks[found.sites.front().stack].site_key(), found);
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::blocking_sync
