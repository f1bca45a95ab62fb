#include "diagnose/diagnose.hpp"

#include <algorithm>

namespace gpuwhy::diagnose {

std::vector<Finding> diagnose(const model::Run& run) {
  std::vector<Finding> all;
  for (const Rule& rule : kRules) {
    std::vector<Finding> findings = rule.find(run);
    std::stable_sort(findings.begin(), findings.end(),
                     [](const Finding& a, const Finding& b) { return a.weight > b.weight; });
    for (Finding& finding : findings) {
      finding.id = rule.id;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace gpuwhy::diagnose
