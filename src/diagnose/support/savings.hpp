// Helpers shared by the hints about time.
#pragma once

#include "diagnose/apis/terms.hpp"
#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

// In bytes a nanosecond: PCIe 5 for the cards that are built for it, and otherwise PCIe 4.
double usual_link_speed_of(const model::Process& process);

// The time of the process's steady steps, or the time in which the device had work if that is more.
double steady_ns_of(const model::Process& process);
// The saving is compared with the steady time, so that the program's start-up does not hide it.
bool is_worth_saving(const model::Process& process, double saving_ns);

// The time that a line loses by allocating and freeing the same memory, or 0 if it is too little
// for a hint.
uint64_t churn_ns_of(const model::DeviceLine& line);
// The lines for which that is not 0. All of a pool's lines count as one.
std::vector<const model::DeviceLine*> churning_lines_of(const model::Process& process);

// Puts the saving first in the evidence. Hints are ranked by it.
void set_saving(Finding& finding, double saving_ns);
uint64_t saving_ns_of(const Finding& finding);

}  // namespace gpuwhy::diagnose
