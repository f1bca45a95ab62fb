// Adjusts findings that concern Python's cycle collector.
#pragma once

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

// Whether the cycle collector freed at least half of `amount` from these holdings.
bool awaits_collector(std::span<const model::Holding* const> holdings, double amount);
// Sets the fix, and `kept_by`.
void advise_on_cycles(Finding& finding);
// For time in the cycle collector, which the site may or may not have asked for.
std::string_view advice_on_collections(const model::Stack& stack, const model::StackTable& stacks);
// Calls advise_on_cycles for a failed allocation, if uncollected cycles were a large part of what
// the process held.
void blame_cycles(const model::Process& process, const model::Failure& failure,
                  const model::StackTable& stacks, Finding& finding);

}  // namespace gpuwhy::diagnose
