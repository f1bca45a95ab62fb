#include "diagnose/diagnose.hpp"

#include <algorithm>

#include "diagnose/support/savings.hpp"

namespace gpuwhy::diagnose {

namespace {

// A fault in what the program did with a device says why it launched nothing, or matters more.
bool explains_empty_profile(const Finding& other, const Finding& empty) {
  if (empty.cause == "never-resumed") return false;
  return other.id == "offload-fallback" ||
         (empty.cause == "no-kernels" && other.cause != "host-code");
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
  const auto hints = std::find_if(all.begin(), all.end(),
                                  [](const Finding& f) { return f.severity == Severity::kHint; });
  std::stable_sort(hints, all.end(), [](const Finding& a, const Finding& b) {
    return saving_ns_of(a) > saving_ns_of(b);
  });
  return all;
}

}  // namespace gpuwhy::diagnose
