#include "diagnose/diagnose.hpp"

#include <algorithm>

namespace gpuwhy::diagnose {

std::vector<Finding> diagnose(const model::Run& run) {
  std::vector<Finding> all;
  // A line that leaks is also apt to look wasteful.
  const auto has_fault_at = [&](model::StackId stack) {
    return std::any_of(all.begin(), all.end(), [&](const Finding& other) {
      return other.severity == Severity::kFault &&
             run.stacks[other.stack].site_key() == run.stacks[stack].site_key();
    });
  };
  for (const Rule& rule : kRules) {
    std::vector<Finding> findings = rule.find(run);
    std::stable_sort(findings.begin(), findings.end(),
                     [](const Finding& a, const Finding& b) { return a.weight > b.weight; });
    for (Finding& finding : findings) {
      finding.id = rule.id;
      finding.severity = rule.severity;
      if (rule.severity == Severity::kHint && has_fault_at(finding.stack)) continue;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace gpuwhy::diagnose
