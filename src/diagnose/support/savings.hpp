// What the hints about time share.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

// Beside the time in which the device had work, and not the program's start-up.
bool is_worth_saving(const model::Process& process, double saving_ns);

// What a loop that waits after every few commands loses by that.
double lost_to_waiting_ns(const model::WaitSite& site);

// It goes first in the evidence, by which hints are ranked.
void set_saving(Finding& finding, double saving_ns);
uint64_t saving_ns_of(const Finding& finding);

// One line may be reached by several stacks, and is judged by their sum.
template <class Case>
void add_by_site(std::map<std::string, Case>& sites, const std::string& key, const Case& found) {
  const auto [site, added] = sites.try_emplace(key, found);
  if (!added) site->second.absorb(found);
}

// An API's own words for the fixes.
struct ApiTerms {
  std::string_view allocate_pinned;
  std::string_view record_and_replay;  // empty if it has no such thing
  std::string_view group;
  std::string_view thread;
};
const ApiTerms& terms_of(std::string_view api);

}  // namespace gpuwhy::diagnose
