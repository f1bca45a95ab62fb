// What the hints about time share.
#pragma once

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

// An API's own words for the fixes.
struct ApiTerms {
  std::string_view allocate_pinned;
  std::string_view record_and_replay;  // empty if it has no such thing
  std::string_view group;
  std::string_view thread;
};
const ApiTerms& terms_of(std::string_view api);

}  // namespace gpuwhy::diagnose
