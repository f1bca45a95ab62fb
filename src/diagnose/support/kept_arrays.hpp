// An array of pyopencl's keeps the events of its last few commands, and the event of a copy keeps
// the host's array. So a script that collects such arrays has one leak, which three rules see.
#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::diagnose {

// Makes the findings on those events and host arrays mentions of the device-leak.
void fold_into_kept_arrays(std::vector<Finding>& all, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose
