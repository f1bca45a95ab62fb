// api-error: a call failed, and work or memory was lost as a result. Programs also make calls to
// probe what works, and those failures are not faults.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/failures.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/usage/kernel_crash.hpp"
#include "diagnose/usage/refused_sizes.hpp"

namespace gpuwhy::diagnose::api_error {
namespace {

using model::ErrorKind;
using model::Failure;
using model::Role;

struct Case {
  const model::Process* process;
  Failure failure;

  [[nodiscard]] double weight() const { return static_cast<double>(failure.calls); }
  void absorb(const Case& other) {
    failure.calls += other.failure.calls;
    failure.echoes += other.failure.echoes;
  }
};

// Whether a launch was refused for its shape, and the kernel then ran with another shape.
bool is_search_for_launch_shape(const Failure& failure) {
  constexpr uint64_t kFewSearches = 2;
  constexpr uint64_t kTrialLaunches = 32;  // a failure after more launches is in the real work
  const bool about_shape =
      failure.kind == ErrorKind::kLaunchShape || failure.kind == ErrorKind::kOutOfResources;
  const bool tuned_before_the_work =
      failure.launches_after >= 4 * failure.launches_before && failure.launches_here > 0;
  const bool retries_every_launch = failure.launches_here == failure.streaks;
  // The line tried sizes until they grew too large, and another line then launched the kernel.
  const bool ended_a_sweep =
      failure.launches_here > 0 && failure.launches_here <= failure.launches_before;
  const bool is_one_search = failure.streaks <= kFewSearches &&
                             (failure.launches_before <= kTrialLaunches || ended_a_sweep);
  return about_shape && !failure.was_output_read && !failure.kernel.empty() &&
         failure.launches_after > 0 &&
         (is_one_search || tuned_before_the_work || retries_every_launch);
}

bool loses_something(const Failure& failure, const model::Process& process) {
  if (failure.is_echo || is_lack_of_memory(failure)) return false;
  if (failure.echoes > 0 || failure.kind == ErrorKind::kDeviceFault) return true;
  switch (failure.role) {
    case Role::kCreate: return !failure.commands_followed && !process.has_ended_well();
    case Role::kBuild: return !failure.build_followed;
    case Role::kEnqueue: return !is_search_for_launch_shape(failure);
    default: return true;
  }
}

std::string consequence_of(const Failure& failure) {
  if (failure.kind == ErrorKind::kDeviceFault) {
    return "A kernel that was launched before this call crashed, and the context can do no more "
           "work.";
  }
  switch (failure.role) {
    case Role::kEnqueue:
      return failure.kernel.empty() ? "The command was not carried out."
                                    : fmt::format("The kernel {} did not run.", failure.kernel);
    case Role::kConfigure:
      return "The argument was not set, so the kernel runs with an old value or not at all.";
    case Role::kWait: return "The commands before it may not have run.";
    case Role::kRelease: return std::string(terms_of(failure.api).after_failed_release);
    case Role::kBuild: return "The program's kernels cannot run.";
    default: return "Nothing was created.";
  }
}

Finding describe(const Case& found) {
  const Failure& failure = found.failure;
  Finding finding{.cause = failure.error, .stack = failure.stack, .moment_ns = failure.first_ns};
  finding.title =
      fmt::format("{} failed{}: {}", failure.function,
                  failure.calls > 1 ? " " + count_text(failure.calls, "time") : "", failure.error);
  finding.detail = consequence_of(failure);
  finding.fix = advice_on_error(failure);
  finding.evidence = {{fact::calls, failure.calls},
                      {fact::function, failure.function},
                      {fact::later_failures, failure.echoes}};
  explain_by_sizes(failure, finding);
  if (failure.kind == ErrorKind::kDeviceFault)
    explain_kernel_crash(*found.process, failure, finding);
  if (failure.echoes > 0) {
    finding.detail +=
        fmt::format(" {} failed because of it.", count_text(failure.echoes, "later call"));
  }
  if (failure.commands_followed || failure.calls > 1 || failure.echoes > 0) {
    finding.fix += fmt::format(" The program went on, so make sure that it checks {} status.",
                               finding.stack == failure.stack ? "this call's" : "each call's");
  }
  if (!failure.kernel.empty() && finding.stack == failure.stack)
    finding.evidence.emplace_back(fact::kernel, failure.kernel);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const Failure& failure : process.failures) {
      if (!loses_something(failure, process)) continue;
      merger.add(run.stacks[failure.stack].site_key() + failure.function + failure.error,
                 {&process, failure});
    }
  }
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::api_error
