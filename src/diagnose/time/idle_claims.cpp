#include "diagnose/time/idle_claims.hpp"

#include <algorithm>
#include <set>

#include "diagnose/host/hot_spots.hpp"
#include "diagnose/host/idle_time.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/savings.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::CommandSite;
using model::WaitSite;

constexpr uint64_t kMinRounds = 100;
// A longer round trip is a busy machine's scheduling delay, which removing the wait would only move
// elsewhere.
constexpr uint64_t kLongestRoundTripNs = 60'000;

constexpr uint64_t kLongestCheckNs = 10'000;

constexpr uint64_t kMinLaunches = 1000;
constexpr uint64_t kTinyNs = 20'000;
constexpr uint64_t kTinyCopyBytes = 32 * uint64_t{1024};
constexpr uint64_t kCopiesPerLaunch = 4;
// With no samples, a longer pause between launches is assumed to be the program's own work.
constexpr double kMostOverheadPerCallTime = 4;
// A longer launch is loading code, or waiting for a GPU that another process is using.
constexpr double kLongestLaunchNs = 100'000;
constexpr double kCallsPerDispatch = 2.5;
// About what a GPU takes to run an empty kernel.
constexpr double kEmptyKernelNs = 1500;

double idle_ns_in(const std::vector<Moment>& moments, const auto& counts) {
  double ns = 0;
  for (const Moment& moment : moments) ns += counts(moment) ? moment.idle_ns : 0;
  return ns;
}

double churn_ns_in(const model::Process& process) {
  uint64_t ns = 0;
  for (const model::DeviceLine* line : churning_lines_of(process)) ns += churn_ns_of(*line);
  return static_cast<double>(ns);
}

// The device's idle time in the site's rounds, limited to what a host that ran ahead would save.
double standstill_ns(const WaitSite& site) {
  const uint64_t host_ns = site.round_ns - std::min(site.round_ns, site.wait_ns);
  return static_cast<double>(std::min(site.round_ns - std::min(site.round_ns, site.device_ns),
                                      host_ns + site.rounds * kLongestRoundTripNs));
}

bool is_in_same_call(const model::Stack& a, const model::Stack& b) {
  if (a.site != nullptr && !a.site->is_script) {
    const std::string library = library_call_in(a);
    return !library.empty() && a.site_key() == b.site_key() && library == library_call_in(b);
  }
  const model::Frame* callee = callee_of(a);
  const model::Frame* other = callee_of(b);
  return callee != nullptr && other != nullptr && callee->function == other->function &&
         a.site_key() == b.site_key();
}

// Empty unless one call of a library both launches the kernels and waits for them.
std::string library_around(const WaitSite& wait, const model::Process& process,
                           const model::StackTable& stacks) {
  const model::Stack& stack = stacks[wait.stack];
  const model::Frame* callee = callee_of(stack);
  const auto is_beside = [&](const CommandSite& site) {
    return process.work[site.work].kind == model::CommandKind::kKernel &&
           site.calls >= kMinRounds && is_in_same_call(stacks[site.stack], stack);
  };
  if (std::ranges::none_of(process.profile.sites, is_beside) || written_wait(stack) != nullptr)
    return "";
  if (callee == nullptr) return library_call_in(stack);
  if (const auto named = callees_of(stack); !named.empty()) return named.front();
  const std::string name = operator_in(stack);
  return name.empty() ? "this call of " + package_of(*callee) : name;
}

// The saving is limited to the time that the host now waits, in these rounds and in the rest of
// their steps.
void claim_for_waits(IdleClaims& claims, const model::Process& process,
                     const model::StackTable& stacks) {
  double standstills_ns = 0;
  double waited_ns = 0;
  std::set<std::string> lines;
  for (const WaitSite& site : process.profile.waits) {
    // Skip target regions, which wait by definition, and sites with no device times, for which the
    // device's share is unknown.
    const model::Frame* frame = stacks[site.stack].site;
    // A query is not a wait if it returns at once, or if a script's library makes it for itself, as
    // when a pool checks on its blocks.
    const model::Frame* callee = callee_of(stacks[site.stack]);
    const bool only_checks = site.function.ends_with("Query") &&
                             (site.wait_ns < kLongestCheckNs * site.rounds ||
                              (callee != nullptr && !callee->function.ends_with("query")));
    if (site.rounds < kMinRounds || site.device_ns == 0 || only_checks ||
        (frame != nullptr && frame->is_region))
      continue;
    claims.waits.push_back(site);
    standstills_ns += standstill_ns(site);
    waited_ns += static_cast<double>(site.wait_ns);
    lines.insert(stacks[site.stack].site_key());
  }
  std::set<const model::Loop*> loops;
  for (const model::Loop& loop : process.loops) {
    if (std::ranges::any_of(loop.beats, [&](auto id) {
          return lines.contains(stacks[process.beat(id).stack].site_key());
        }))
      loops.insert(&loop);
  }
  if (claims.waits.empty()) return;
  std::ranges::stable_sort(claims.waits,
                           [](auto& a, auto& b) { return standstill_ns(a) > standstill_ns(b); });
  claims.waiting_library = library_around(claims.waits.front(), process, stacks);
  // If a call only reads a value, all of its time counts as part of the wait.
  const model::Stack& first = stacks[claims.waits.front().stack];
  const auto is_in_a_read = [&](const model::Stack& stack) {
    return std::ranges::any_of(claims.waits, [&](const WaitSite& wait) {
      const model::Stack& read = stacks[wait.stack];
      return is_in_same_call(stack, read) &&
             (&read == &first ? claims.waiting_library.empty() : written_wait(read) != nullptr);
    });
  };
  double sampled_ns = 0;
  std::vector<Moment*> waiting;
  for (Moment& moment : claims.moments) {
    if (!loops.contains(moment.loop) ||
        (moment.pursuit != Pursuit::kDeviceWait && !is_in_a_read(stacks[moment.stack])))
      continue;
    sampled_ns += moment.ns;
    waiting.push_back(&moment);
  }
  // Other threads may keep the device busy.
  const model::TimeSplit& split = process.profile.split;
  std::optional<double> idle_ns;
  for (const model::Loop* loop : loops) {
    // The same steps may also have been found as a loop of allocations.
    if (loop->commands_per_step == 0) continue;
    double ns = (1 - busy_share_of(*loop, process)) * static_cast<double>(loop->steady_ns);
    // A compilation among the steady steps would hold the device up without the waits too.
    for (const Moment& moment : claims.moments)
      ns -= moment.loop == loop && moment.pursuit == Pursuit::kCompiling ? moment.ns : 0;
    idle_ns = idle_ns.value_or(0) + std::max(ns, 0.0);
  }
  standstills_ns = std::min(standstills_ns, idle_ns.value_or(standstills_ns));
  // allocation-churn claims its time first: without the waits, even more buffers would be alive.
  standstills_ns -= std::min(standstills_ns, churn_ns_in(process));
  claims.waits_ns = std::min({standstills_ns, std::max(waited_ns, sampled_ns),
                              static_cast<double>(split.wait_ns + split.idle_ns)});
  // A script that reads its values in one batch can usually compute them in one batch too, and so
  // saves more.
  const bool may_save_more =
      first.site != nullptr && first.site->is_script && claims.waiting_library.empty();
  if (!is_worth_saving(process,
                       std::min(standstills_ns, (may_save_more ? 2 : 1) * claims.waits_ns)))
    return claims.waits.clear();
  for (Moment* moment : waiting) moment->pursuit = Pursuit::kDeviceWait;
}

// The part of the steady steps in which the device stood still while the host was launching.
double standstill_between_launches_ns(const IdleClaims& claims, const model::Process& process,
                                      const model::StackTable& stacks, uint64_t calls_ns) {
  const model::Profile& profile = process.profile;
  double spare_ns = steady_ns_of(process) - static_cast<double>(profile.busy_while_working_ns()) -
                    claims.waits_ns;
  const double dispatch_ns =
      idle_ns_in(claims.moments, [](auto& each) { return each.pursuit == Pursuit::kDispatch; });
  spare_ns -= idle_ns_in(claims.moments, [](const Moment& each) {
    return each.pursuit != Pursuit::kDispatch && each.pursuit != Pursuit::kApiCall &&
           each.pursuit != Pursuit::kDeviceWait;
  });
  std::set<std::string> lines;
  for (const CommandSite& site : claims.tiny_sites) lines.insert(stacks[site.stack].site_key());
  const double other_calls_ns = idle_ns_in(claims.moments, [&](const Moment& each) {
    const model::Stack& stack = stacks[each.stack];
    return each.pursuit == Pursuit::kApiCall && stack.source_hash != 0 &&
           !lines.contains(stack.site_key());
  });
  spare_ns -= std::max(churn_ns_in(process), other_calls_ns);
  if (claims.moments.empty()) {
    spare_ns += static_cast<double>(profile.working_ns) - steady_ns_of(process);
    for (const model::HostGaps& gaps : profile.gaps) spare_ns -= static_cast<double>(gaps.idle_ns);
  }
  const auto call_ns = static_cast<double>(calls_ns);
  return std::clamp(spare_ns, 0.0,
                    std::max(kMostOverheadPerCallTime * call_ns, call_ns + dispatch_ns));
}

// The sites of tiny kernels or, if they are more, those of tiny copies that no wait follows.
std::vector<CommandSite> tiny_sites_of(const model::Process& process) {
  using model::CommandKind;
  std::vector<CommandSite> kernels;
  std::vector<CommandSite> copies;
  uint64_t launches = 0;
  uint64_t copied = 0;
  for (const CommandSite& site : process.profile.sites) {
    const CommandKind kind = process.work[site.work].kind;
    launches += kind == CommandKind::kKernel ? site.calls : 0;
    if (site.device_ns == 0 || site.device_ns > kTinyNs * site.calls) continue;
    if (kind == CommandKind::kKernel) kernels.push_back(site);
    if ((kind == CommandKind::kDeviceToDevice || kind == CommandKind::kHostToDevice ||
         kind == CommandKind::kDeviceToHost) &&
        site.calls >= kMinRounds && site.replayed == 0 &&
        site.bytes <= kTinyCopyBytes * site.calls) {
      copies.push_back(site);
      copied += site.calls;
    }
  }
  for (const WaitSite& wait : process.profile.waits) copied -= std::min(copied, wait.rounds);
  return copied > kCopiesPerLaunch * launches ? copies : kernels;
}

void claim_for_launches(IdleClaims& claims, const model::Process& process,
                        const model::StackTable& stacks) {
  CommandSite total;
  claims.tiny_sites = tiny_sites_of(process);
  for (const CommandSite& site : claims.tiny_sites) {
    total.calls += site.calls;
    total.call_ns += site.call_ns;
    total.device_ns += site.device_ns;
  }
  std::ranges::stable_sort(claims.tiny_sites, [](auto& a, auto& b) { return a.calls > b.calls; });
  claims.between_launches_ns =
      std::min(standstill_between_launches_ns(claims, process, stacks, total.call_ns),
               kLongestLaunchNs * static_cast<double>(total.calls));
  claims.inside_launches_ns = std::min(static_cast<double>(total.device_ns),
                                       kEmptyKernelNs * static_cast<double>(total.calls)) /
                              process.profile.overlap;

  const auto idle_ns_of = [&](Pursuit pursuit) {
    return idle_ns_in(claims.moments, [&](auto& each) { return each.pursuit == pursuit; });
  };
  const double dispatch_ns = idle_ns_of(Pursuit::kDispatch);
  const double calls_ns = idle_ns_of(Pursuit::kApiCall);
  // The two are often about equal, and a busy machine tips the balance. A known library's advice
  // fits either way, unless the launches are those of a loop that it has compiled.
  const bool is_compiled =
      !claims.tiny_sites.empty() && stacks[claims.tiny_sites.front().stack].in_compiled_loop;
  const double known_ns = idle_ns_in(claims.moments, [&](const Moment& each) {
    return !is_compiled && each.pursuit == Pursuit::kDispatch && each.library != nullptr;
  });
  const bool is_frameworks = std::max(dispatch_ns, kCallsPerDispatch * known_ns) > calls_ns &&
                             dispatch_ns + calls_ns >= kLeastIdleShare * steady_ns_of(process);
  if (is_frameworks || total.calls < kMinLaunches ||
      !is_worth_saving(process, claims.between_launches_ns + claims.inside_launches_ns)) {
    claims.tiny_sites.clear();
  }
  for (Moment& moment : claims.moments) {
    if (is_frameworks && moment.pursuit == Pursuit::kApiCall && moment.is_in_framework)
      moment.pursuit = Pursuit::kDispatch;
    if (!claims.tiny_sites.empty() && moment.pursuit == Pursuit::kDispatch) moment.idle_ns = 0;
  }
  // A framework's dispatch includes its pool's calls of the driver, which allocation-churn claims.
  const double left =
      1 - std::min(1.0, churn_ns_in(process) / std::max(dispatch_ns + calls_ns, 1.0));
  for (Moment& moment : claims.moments)
    moment.idle_ns *= moment.pursuit == Pursuit::kDispatch ? left : 1;
}

}  // namespace

IdleClaims claims_on(const model::Process& process, const model::Run& run) {
  IdleClaims claims;
  if (process.profile.split.busy_ns() == 0) return claims;
  claims.moments = moments_of(process, run);
  std::erase_if(claims.moments, [](const Moment& moment) {
    return moment.loop == nullptr || !moment.loop->launches_kernels;
  });
  claim_for_waits(claims, process, run.stacks);
  if (!claims.waits.empty()) {
    const double in_waits_ns =
        idle_ns_in(claims.moments, [](auto& each) { return each.pursuit == Pursuit::kDeviceWait; });
    const auto is_short = [](const Moment& each) {
      return each.pursuit != Pursuit::kDeviceWait && each.is_between_calls();
    };
    const double taken = std::clamp(
        (claims.waits_ns - in_waits_ns) / std::max(1.0, idle_ns_in(claims.moments, is_short)), 0.0,
        1.0);
    for (Moment& moment : claims.moments) moment.idle_ns *= is_short(moment) ? 1 - taken : 1;
  }
  claim_for_launches(claims, process, run.stacks);
  return claims;
}

}  // namespace gpuwhy::diagnose
