// Every rule. Each is one file here, with a page in docs/findings and a test in tests/diagnose.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

std::vector<Finding> find_allocation_failures(const model::Run& run);
std::vector<Finding> find_api_errors(const model::Run& run);
std::vector<Finding> find_queue_backlogs(const model::Run& run);
std::vector<Finding> find_host_leaks(const model::Run& run);
std::vector<Finding> find_device_leaks(const model::Run& run);
std::vector<Finding> find_handle_leaks(const model::Run& run);
std::vector<Finding> find_offload_fallbacks(const model::Run& run);
std::vector<Finding> find_empty_profile(const model::Run& run);
std::vector<Finding> find_single_teams(const model::Run& run);
std::vector<Finding> find_rank_imbalance(const model::Run& run);
std::vector<Finding> find_container_slack(const model::Run& run);
std::vector<Finding> find_unused_allocations(const model::Run& run);
std::vector<Finding> find_allocation_churn(const model::Run& run);
std::vector<Finding> find_device_idle(const model::Run& run);
std::vector<Finding> find_blocking_syncs(const model::Run& run);
std::vector<Finding> find_tiny_kernels(const model::Run& run);
std::vector<Finding> find_redundant_transfers(const model::Run& run);
std::vector<Finding> find_pageable_transfers(const model::Run& run);
std::vector<Finding> find_repeated_builds(const model::Run& run);
std::vector<Finding> find_low_occupancy(const model::Run& run);
// A part of find_empty_profile.
std::vector<Finding> find_never_resumed(const model::Run& run);

struct Rule {
  std::string_view id;
  std::string_view looks_for;  // empty if finding nothing is no news
  std::vector<Finding> (*find)(const model::Run&);
  Severity severity = Severity::kFault;
};

// Faults are shown in this order, what stops a program first, and hints by the time that they save.
inline constexpr std::array kRules = {
    Rule{"allocation-failed", "failed allocations", find_allocation_failures},
    Rule{"api-error", "errors that lose work", find_api_errors},
    Rule{"offload-fallback", "target regions on the CPU", find_offload_fallbacks},
    Rule{"queue-backlog", "queue backlogs", find_queue_backlogs},
    Rule{"host-leak", "host memory leaks", find_host_leaks},
    Rule{"device-leak", "device memory leaks", find_device_leaks},
    Rule{"handle-leak", "leaked handles", find_handle_leaks},
    Rule{"empty-profile", "", find_empty_profile},
    Rule{"single-team", "regions in one team", find_single_teams, Severity::kHint},
    Rule{"rank-imbalance", "uneven ranks", find_rank_imbalance, Severity::kHint},
    Rule{"container-slack", "spare capacity", find_container_slack, Severity::kHint},
    Rule{"unused-allocation", "unused memory", find_unused_allocations, Severity::kHint},
    Rule{"allocation-churn", "repeated allocation", find_allocation_churn, Severity::kHint},
    Rule{"device-idle", "an idle device", find_device_idle, Severity::kHint},
    Rule{"blocking-sync", "needless waits", find_blocking_syncs, Severity::kHint},
    Rule{"tiny-kernels", "tiny kernels", find_tiny_kernels, Severity::kHint},
    Rule{"redundant-transfer", "repeated uploads", find_redundant_transfers, Severity::kHint},
    Rule{"pageable-transfer", "pageable memory", find_pageable_transfers, Severity::kHint},
    Rule{"repeated-build", "repeated builds", find_repeated_builds, Severity::kHint},
    Rule{"low-occupancy", "narrow launches", find_low_occupancy, Severity::kHint},
};

std::vector<Finding> diagnose(const model::Run& run);

}  // namespace gpuwhy::diagnose
