#include "diagnose/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/support/advice.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {
namespace {

bool explains(const Finding& cause, const Finding& effect, const model::StackTable& stacks) {
  // A fault in the program's use of a device either explains why it launched nothing, or matters
  // more.
  if (effect.rule->has(kNothingRan)) {
    return effect.cause != "never-resumed" &&
           (cause.rule->has(kRanElsewhere) ||
            (effect.cause == "no-kernels" && cause.is_about_device &&
             !cause.rule->has(kNothingRan)));
  }
  // A failed host allocation already lists what was held, so unattributed growth adds nothing.
  if (effect.rule->has(kGrows) && effect.stack == model::StackId::kEmpty &&
      effect.rule->has(kHint) && effect.cause == "unattributed")
    return cause.rule->has(kStopsWork) && cause.memory == Memory::kHost && cause.is_own_doing;
  // Drops a hint that another finding at the same line makes redundant: a line that leaks often
  // looks wasteful too, and there is no point in speeding up an unnecessary copy.
  return effect.rule->has(kHint) && effect.stack != model::StackId::kEmpty &&
         !cause.rule->has(kNothingRan) && !effect.rule->has(kRanElsewhere) &&
         (!cause.rule->has(kHint) ||
          (cause.rule->has(kGrows) && effect.rule->has(kGrows) && cause.memory == effect.memory) ||
          cause.rule->has(cause.rule == effect.rule ? kOnceForALine : kMakesLineNeedless)) &&
         stacks[cause.stack].site_key() == stacks[effect.stack].site_key();
}

// Merges unattributed growth into a host leak, and returns whether it did. Blocks that leak among
// temporary ones leave gaps that the heap cannot return to the system.
bool take_in_gaps(Finding& leak, const Finding& growth) {
  const uint64_t grown_bytes = find_in(growth.evidence, fact::grown_bytes).value_or(0);
  if (growth.cause != "unattributed" || leak.rule->has(kHint) || !leak.rule->has(kGrows) ||
      leak.memory != Memory::kHost || leak.processes != growth.processes ||
      4 * find_in(leak.evidence, fact::leaked_bytes).value_or(0) < grown_bytes)
    return false;
  leak.detail += fmt::format(
      " Resident memory grows by {} besides, which may be free space between these blocks.",
      size_text(grown_bytes));
  return true;
}

// Merges a leak into a failed allocation if the request would have fitted without the leak. Returns
// whether it did.
bool take_in_leak(Finding& failure, const Finding& leak, const model::StackTable& stacks) {
  const bool is_sure = !leak.rule->has(kHint);
  const uint64_t leaked_bytes =
      find_in(leak.evidence, is_sure ? fact::leaked_bytes : fact::grown_bytes).value_or(0);
  const uint64_t missing_bytes = std::max(find_in(failure.evidence, fact::requested_bytes),
                                          find_in(failure.evidence, fact::free_bytes))
                                     .value_or(0) -
                                 find_in(failure.evidence, fact::free_bytes).value_or(0);
  // Free host memory at the failure is unknown, so a host leak must be a large part of what was
  // held.
  const bool is_slight = failure.memory == Memory::kHost &&
                         find_in(leak.evidence, fact::kept_by) != "autograd-graph" &&
                         4 * leaked_bytes < find_in(failure.evidence, fact::held_bytes).value_or(0);
  if (!failure.is_own_doing || is_slight || leak.memory != failure.memory ||
      leaked_bytes <= missing_bytes ||
      std::find_first_of(leak.processes.begin(), leak.processes.end(), failure.processes.begin(),
                         failure.processes.end()) == leak.processes.end()) {
    return false;
  }
  const std::string place = line_text(stacks[leak.stack]);
  if (!is_sure) {
    if (leak.stack == model::StackId::kEmpty) return false;
    failure.detail += fmt::format(" What {} holds had grown to {}. {}", place,
                                  size_text(leaked_bytes), leak.detail);
    if (failure.memory == Memory::kDevice &&
        4 * leaked_bytes >= 3 * find_in(failure.evidence, fact::held_bytes).value_or(0) &&
        !find_in(failure.evidence, fact::kept_by) &&
        (stacks[leak.stack].tensor_role == model::TensorRole::kInput ||
         (stacks[leak.stack].tensor_role == model::TensorRole::kOther &&
          find_in(failure.evidence, fact::pool) == "PyTorch"))) {
      failure.fix = fmt::format(
          "Keep what {} makes on the host, and move only each batch to the GPU when it is needed. "
          "Or keep fewer of them.",
          place);
    }
    return true;
  }
  failure.mentions.push_back({leak.title, leak.stack});
  failure.mentions.insert(failure.mentions.end(), leak.mentions.begin(), leak.mentions.end());
  failure.includes.push_back(leak.rule);
  if (failure.includes.size() > 1) return true;
  failure.detail +=
      fmt::format(" A leak at {} had taken {}. {}", place, size_text(leaked_bytes), leak.detail);
  // Most remedies do not help here, because the leak would consume whatever they freed.
  std::erase_if(failure.remedies, [](const Remedy& remedy) { return remedy.kind != "reuse"; });
  failure.fix = fmt::format("Fix the leak at {}. {}", place, leak.fix);
  failure.plots.insert(failure.plots.begin(), leak.plots.front());
  for (const Fact& fact : leak.evidence) {
    const auto is_same = [&](const Fact& own) { return own.name == fact.name; };
    if (std::ranges::none_of(failure.evidence, is_same) && !fact.name.ends_with("exhausted")) {
      failure.evidence.push_back(fact);
    }
  }
  return true;
}

}  // namespace

std::vector<Finding> diagnose(const model::Run& run) {
  std::vector<Finding> found;
  for (const Rule& rule : kRules) {
    for (Finding& finding : rule.find != nullptr ? rule.find(run) : std::vector<Finding>()) {
      if (finding.rule == nullptr) finding.rule = &rule;
      finding.id = finding.rule->id;
      finding.severity = finding.rule->severity();
      found.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(found, [](const Finding& a, const Finding& b) {
    return a.rule != b.rule ? a.rule < b.rule : a.weight > b.weight;
  });
  std::vector<Finding> all;
  for (Finding& finding : found) {
    const bool is_told = std::ranges::any_of(all, [&](Finding& other) {
      return explains(other, finding, run.stacks) || take_in_leak(other, finding, run.stacks) ||
             take_in_gaps(other, finding);
    });
    finding.detail += finding.forecast;
    if (!is_told) all.push_back(std::move(finding));
  }
  std::erase_if(all, [&, causes = all](const Finding& effect) {
    return effect.rule->has(kWaitsForHost) &&
           std::ranges::any_of(causes, [&](const Finding& cause) {
             return cause.rule->has(kSlowsHost) && cause.processes == effect.processes &&
                    2 * saving_ns_of(cause) >= saving_ns_of(effect);
           });
  });
  std::erase_if(all, [&, causes = all](const Finding& effect) {
    return effect.rule->has(kOfCallCosts) &&
           find_in(effect.evidence, fact::reason).value_or("dispatch") == "dispatch" &&
           std::ranges::any_of(causes, [&](const Finding& cause) {
             return cause.rule->has(kSlowsEachCall) && cause.processes == effect.processes;
           });
  });
  const auto hints = std::ranges::find_if(all, [](const Finding& f) { return f.rule->has(kHint); });
  std::stable_sort(hints, all.end(), [](const Finding& a, const Finding& b) {
    const auto rank = [](const Finding& each) {
      return std::tuple(each.rule->has(kRanElsewhere), each.rule->has(kGrows), saving_ns_of(each));
    };
    return rank(a) > rank(b);
  });
  return all;
}

}  // namespace gpuwhy::diagnose
