#include "diagnose/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/autopsy/autopsy.hpp"
#include "diagnose/support/kept_arrays.hpp"
#include "diagnose/support/savings.hpp"

namespace gpuwhy::diagnose {

namespace {

// A fault in what the program did with a device says why it launched nothing, or matters more.
bool explains_empty_profile(const Finding& other, const Finding& empty) {
  if (empty.cause == "never-resumed") return false;
  return other.id == "offload-fallback" ||
         (empty.cause == "no-kernels" && other.cause != "host-code");
}

// Both stay findings, since a gate or a baseline may name either.
void point_failures_to_leaks(std::vector<Finding>& all, const model::StackTable& stacks) {
  for (auto failure = all.begin(); failure != all.end(); ++failure) {
    const bool is_own_doing = failure->cause == "exhausted" || failure->cause == "fragmentation";
    if (failure->id != "allocation-failed" || !is_own_doing) continue;
    const auto leak = std::find_if(failure, all.end(), [&](const Finding& other) {
      return other.id == "device-leak" && other.processes == failure->processes;
    });
    if (leak == all.end()) continue;
    failure->fix = fmt::format("First mend the leak at {}. If that is not enough: {}",
                               line_text(stacks[leak->stack]), failure->fix);
  }
}

}  // namespace

std::vector<Finding> diagnose(const model::Run& run) {
  std::vector<Finding> all;
  // A line that leaks is also apt to look wasteful, and a copy that is not needed need not be
  // quick.
  const auto is_explained = [&](const Finding& hint) {
    return std::any_of(all.begin(), all.end(), [&](const Finding& other) {
      const bool outweighs = other.severity == Severity::kFault ||
                             (other.id == "redundant-transfer" && hint.id == "pageable-transfer");
      return outweighs && hint.stack != model::StackId::kEmpty &&
             run.stacks[other.stack].site_key() == run.stacks[hint.stack].site_key();
    });
  };
  for (const Rule& rule : kRules) {
    std::vector<Finding> findings = rule.find(run);
    std::stable_sort(findings.begin(), findings.end(),
                     [](const Finding& a, const Finding& b) { return a.weight > b.weight; });
    for (Finding& finding : findings) {
      finding.id = rule.id;
      finding.severity = rule.severity;
      if (rule.severity == Severity::kHint && is_explained(finding)) continue;
      if (rule.id == "empty-profile" &&
          std::any_of(all.begin(), all.end(), [&](const Finding& other) {
            return explains_empty_profile(other, finding);
          })) {
        continue;
      }
      all.push_back(std::move(finding));
    }
  }
  fold_into_kept_arrays(all, run.stacks);
  point_failures_to_leaks(all, run.stacks);
  const auto hints = std::find_if(all.begin(), all.end(),
                                  [](const Finding& f) { return f.severity == Severity::kHint; });
  std::stable_sort(hints, all.end(), [](const Finding& a, const Finding& b) {
    return saving_ns_of(a) > saving_ns_of(b);
  });
  return all;
}

}  // namespace gpuwhy::diagnose
