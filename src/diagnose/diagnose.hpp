// Every rule. Each is one file in memory, time or usage, with a page in docs/findings and a test in
// tests/diagnose.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

using Find = std::vector<Finding>(const model::Run& run);

// Each rule has its own namespace, so that names do not clash in a unity build.
// clang-format off
namespace allocation_failed { Find find; }
namespace api_error { Find find; }
namespace crash { Find find; }
namespace queue_backlog { Find find; }
namespace leaks { Find find; }  // host, device and handle leaks, and doubtful growth
namespace memory_growth { Find find; }
namespace offload_fallback { Find find; }
namespace empty_profile { Find find; }
namespace cpu_fallback { Find find; }
namespace single_team { Find find; }
namespace rank_imbalance { Find find; }
namespace container_slack { Find find; }
namespace unused_allocation { Find find; }
namespace allocation_churn { Find find; }
namespace device_idle { Find find; }
namespace blocking_sync { Find find; }
namespace tiny_kernels { Find find; }
namespace redundant_transfer { Find find; }
namespace pageable_transfer { Find find; }
namespace page_migration { Find find; }
namespace repeated_build { Find find; }
namespace low_occupancy { Find find; }
namespace slow_precision { Find find; }
namespace memory_traffic { Find find; }
namespace debug_build { Find find; }
namespace debug_mode { Find find; }
namespace slow_compile { Find find; }
// Parts of the rules above.
namespace early_compiles { Find find; }
namespace idle_context { Find find; }
namespace host_exhaustion { Find find; }
namespace never_resumed { Find find; }
namespace idle_gaps { Find find; }
namespace late_rank { Find find; }
namespace repeated_maps { Find find; }
// clang-format on

// What a run must have for a rule to be able to find anything in it.
enum class Recorded : uint8_t {
  kAnything,
  kHeap,
  kApiCalls,
  kPendingCommands,
  kTargetRegions,
  kDeviceTimes,
  kCrash,
};

// Properties of a rule's findings, used by code that relates findings to each other.
enum Trait : uint16_t {
  kHint = 1,
  kGrows = 2,         // memory rises while the program runs
  kStopsWork = 4,     // which explains a run with no kernels
  kRanElsewhere = 8,  // which explains a run with no GPU calls too
  kNothingRan = 16,
  kMakesLineNeedless = 32,  // the fix removes the line, so its other hints do not matter
  kAtAnyLength = 64,        // a shorter run would show it too, or its fix changes the launches
  kOfWholeRun = 128,        // its saving covers the whole run, not just what is in view
  kOfAnyLine = 256,         // which line of its loop it names is a matter of chance
  kSlowsHost = 512,         // can explain why the device waits for the host
  kWaitsForHost = 1024,
  kOnceForALine = 2048,   // can be detected in two ways, but is reported once for a line
  kSlowsEachCall = 4096,  // so the costs of calls cannot be judged until it is fixed
  kOfCallCosts = 8192,    // unless its reason says otherwise
};

struct Rule {
  std::string_view id;
  std::string_view looks_for;
  Find* find;  // null if another rule's function produces this rule's findings
  Recorded needs;
  unsigned traits = 0;

  [[nodiscard]] constexpr bool has(unsigned any) const { return (traits & any) != 0; }
  [[nodiscard]] constexpr Severity severity() const {
    return has(kHint) ? Severity::kHint : Severity::kFault;
  }
};

// Faults are shown in this order, which starts with those that stop a program. Hints are ordered by
// the time that they save.
inline constexpr std::array kRules = [] {
  using enum Recorded;
  return std::array{
      Rule{"allocation-failed", "failed allocations", allocation_failed::find, kAnything,
           kStopsWork},
      Rule{"api-error", "errors that lose work", api_error::find, kApiCalls, kStopsWork},
      Rule{"crash", "crashes from misuse of the GPU", crash::find, kCrash, kStopsWork},
      Rule{"offload-fallback", "target regions on the CPU", offload_fallback::find, kTargetRegions,
           kRanElsewhere | kAtAnyLength},
      Rule{"queue-backlog", "queue backlogs", queue_backlog::find, kPendingCommands,
           kGrows | kOfAnyLine},
      Rule{"host-leak", "host memory leaks", leaks::find, kHeap, kGrows},
      Rule{"device-leak", "device memory leaks", nullptr, kApiCalls, kGrows},
      Rule{"handle-leak", "leaked handles", nullptr, kApiCalls, kGrows},
      Rule{"empty-profile", "a run with no kernels", empty_profile::find, kAnything,
           kNothingRan | kAtAnyLength},
      Rule{"cpu-fallback", "kernels that fell back to the CPU", cpu_fallback::find, kApiCalls,
           kHint | kAtAnyLength | kRanElsewhere},
      Rule{"memory-growth", "growing memory", memory_growth::find, kAnything, kHint | kGrows},
      Rule{"single-team", "regions in one team", single_team::find, kTargetRegions,
           kHint | kAtAnyLength},
      Rule{"rank-imbalance", "uneven ranks", rank_imbalance::find, kDeviceTimes,
           kHint | kMakesLineNeedless},
      Rule{"container-slack", "spare capacity", container_slack::find, kApiCalls, kHint},
      Rule{"unused-allocation", "unused memory", unused_allocation::find, kApiCalls, kHint},
      Rule{"allocation-churn", "repeated allocation", allocation_churn::find, kApiCalls,
           kHint | kOfWholeRun},
      Rule{"device-idle", "an idle device", device_idle::find, kDeviceTimes,
           kHint | kWaitsForHost | kOfCallCosts},
      Rule{"blocking-sync", "needless waits", blocking_sync::find, kDeviceTimes,
           kHint | kOfCallCosts},
      Rule{"tiny-kernels", "tiny kernels", tiny_kernels::find, kDeviceTimes,
           kHint | kAtAnyLength | kOfCallCosts},
      Rule{"redundant-transfer", "repeated uploads", redundant_transfer::find, kApiCalls,
           kHint | kMakesLineNeedless},
      Rule{"pageable-transfer", "pageable memory", pageable_transfer::find, kDeviceTimes, kHint},
      Rule{"page-migration", "managed memory moved by page faults", page_migration::find,
           kDeviceTimes, kHint | kOfWholeRun | kSlowsHost},
      Rule{"repeated-build", "repeated builds", repeated_build::find, kApiCalls,
           kHint | kOnceForALine},
      Rule{"debug-build", "kernels built for debugging", debug_build::find, kDeviceTimes,
           kHint | kAtAnyLength},
      Rule{"debug-mode", "debugging left on", debug_mode::find, kDeviceTimes,
           kHint | kAtAnyLength | kSlowsEachCall},
      Rule{"slow-compile", "unrolled loops", slow_compile::find, kDeviceTimes, kHint | kOfWholeRun},
      Rule{"low-occupancy", "narrow launches", low_occupancy::find, kDeviceTimes,
           kHint | kAtAnyLength},
      Rule{"slow-precision", "float32 products without tensor cores", slow_precision::find,
           kDeviceTimes, kHint | kAtAnyLength},
      Rule{"memory-traffic", "needless traffic in device memory", memory_traffic::find,
           kDeviceTimes, kHint},
  };
}();

// Null if there is none.
constexpr const Rule* rule_called(std::string_view id) {
  for (const Rule& rule : kRules) {
    if (rule.id == id) return &rule;
  }
  return nullptr;
}

std::vector<Finding> diagnose(const model::Run& run);

}  // namespace gpuwhy::diagnose
