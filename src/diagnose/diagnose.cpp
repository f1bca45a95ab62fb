#include "diagnose/diagnose.hpp"

#include <algorithm>

namespace gpuwhy::diagnose {

namespace {

// A fault in what the program did with a device says why it launched nothing, or matters more.
bool explains_empty_profile(const Finding& other, const Finding& empty) {
  return other.id == "offload-fallback" ||
         (empty.cause == "no-kernels" && other.cause != "host-code");
}

}  // namespace

std::vector<Finding> diagnose(const model::Run& run) {
  std::vector<Finding> all;
  // A line that leaks is also apt to look wasteful.
  const auto has_fault_at = [&](model::StackId stack) {
    return std::any_of(all.begin(), all.end(), [&](const Finding& other) {
      return other.severity == Severity::kFault && stack != model::StackId::kEmpty &&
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
      if (rule.id == "empty-profile" &&
          std::any_of(all.begin(), all.end(), [&](const Finding& other) {
            return explains_empty_profile(other, finding);
          })) {
        continue;
      }
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace gpuwhy::diagnose
