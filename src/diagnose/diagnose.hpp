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

struct Rule {
  std::string_view id;
  std::string_view looks_for;  // empty if finding nothing is no news
  Find* find;
  Severity severity = Severity::kFault;
};

// Faults are shown in this order, what stops a program first, and hints by the time that they save.
inline constexpr std::array kRules = {
    Rule{"allocation-failed", "failed allocations", allocation_failed::find},
    Rule{"api-error", "errors that lose work", api_error::find},
    Rule{"offload-fallback", "target regions on the CPU", offload_fallback::find},
    Rule{"queue-backlog", "queue backlogs", queue_backlog::find},
    Rule{"host-leak", "host memory leaks", host_leak::find},
    Rule{"device-leak", "device memory leaks", device_leak::find},
    Rule{"handle-leak", "leaked handles", handle_leak::find},
    Rule{"empty-profile", "", empty_profile::find},
    Rule{"single-team", "regions in one team", single_team::find, Severity::kHint},
    Rule{"rank-imbalance", "uneven ranks", rank_imbalance::find, Severity::kHint},
    Rule{"container-slack", "spare capacity", container_slack::find, Severity::kHint},
    Rule{"unused-allocation", "unused memory", unused_allocation::find, Severity::kHint},
    Rule{"allocation-churn", "repeated allocation", allocation_churn::find, Severity::kHint},
    Rule{"device-idle", "an idle device", device_idle::find, Severity::kHint},
    Rule{"blocking-sync", "needless waits", blocking_sync::find, Severity::kHint},
    Rule{"tiny-kernels", "tiny kernels", tiny_kernels::find, Severity::kHint},
    Rule{"redundant-transfer", "repeated uploads", redundant_transfer::find, Severity::kHint},
    Rule{"pageable-transfer", "pageable memory", pageable_transfer::find, Severity::kHint},
    Rule{"repeated-build", "repeated builds", repeated_build::find, Severity::kHint},
    Rule{"low-occupancy", "narrow launches", low_occupancy::find, Severity::kHint},
};

std::vector<Finding> diagnose(const model::Run& run);

}  // namespace gpuwhy::diagnose
