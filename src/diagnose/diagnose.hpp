// Every rule. Each is one file here, with a page in docs/findings and a test in tests/diagnose.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

using Find = std::vector<Finding>(const model::Run& run);

// A rule has a namespace, so that its names stay its own where files are compiled together.
// clang-format off
namespace allocation_failed { Find find; }
namespace api_error { Find find; }
namespace queue_backlog { Find find; }
namespace host_leak { Find find; }
namespace device_leak { Find find; }
namespace handle_leak { Find find; }
namespace offload_fallback { Find find; }
namespace empty_profile { Find find; }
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
namespace repeated_build { Find find; }
namespace low_occupancy { Find find; }
// A part of empty_profile::find.
namespace never_resumed { Find find; }
// clang-format on

// What a run must have for a rule to be able to find anything in it.
enum class Evidence : uint8_t {
  kAnything,
  kHeap,
  kApiCalls,
  kPendingCommands,
  kTargetRegions,
  kDeviceTimes,
};

struct Rule {
  std::string_view id;
  std::string_view looks_for;  // empty if finding nothing is no news
  Find* find;
  Evidence needs;
  Severity severity = Severity::kFault;
};

// Faults are shown in this order, what stops a program first, and hints by the time that they save.
inline constexpr std::array kRules = [] {
  using enum Evidence;
  constexpr Severity kHint = Severity::kHint;
  return std::array{
      Rule{"allocation-failed", "failed allocations", allocation_failed::find, kApiCalls},
      Rule{"api-error", "errors that lose work", api_error::find, kApiCalls},
      Rule{"offload-fallback", "target regions on the CPU", offload_fallback::find, kTargetRegions},
      Rule{"queue-backlog", "queue backlogs", queue_backlog::find, kPendingCommands},
      Rule{"host-leak", "host memory leaks", host_leak::find, kHeap},
      Rule{"device-leak", "device memory leaks", device_leak::find, kApiCalls},
      Rule{"handle-leak", "leaked handles", handle_leak::find, kApiCalls},
      Rule{"empty-profile", "", empty_profile::find, kAnything},
      Rule{"single-team", "regions in one team", single_team::find, kTargetRegions, kHint},
      Rule{"rank-imbalance", "uneven ranks", rank_imbalance::find, kDeviceTimes, kHint},
      Rule{"container-slack", "spare capacity", container_slack::find, kApiCalls, kHint},
      Rule{"unused-allocation", "unused memory", unused_allocation::find, kApiCalls, kHint},
      Rule{"allocation-churn", "repeated allocation", allocation_churn::find, kApiCalls, kHint},
      Rule{"device-idle", "an idle device", device_idle::find, kDeviceTimes, kHint},
      Rule{"blocking-sync", "needless waits", blocking_sync::find, kDeviceTimes, kHint},
      Rule{"tiny-kernels", "tiny kernels", tiny_kernels::find, kDeviceTimes, kHint},
      Rule{"redundant-transfer", "repeated uploads", redundant_transfer::find, kApiCalls, kHint},
      Rule{"pageable-transfer", "pageable memory", pageable_transfer::find, kDeviceTimes, kHint},
      Rule{"repeated-build", "repeated builds", repeated_build::find, kApiCalls, kHint},
      Rule{"low-occupancy", "narrow launches", low_occupancy::find, kDeviceTimes, kHint},
  };
}();

std::vector<Finding> diagnose(const model::Run& run);

}  // namespace gpuwhy::diagnose
