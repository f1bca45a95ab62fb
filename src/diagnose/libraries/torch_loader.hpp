// Advice for a DataLoader that does not keep up with its loop.
#pragma once

#include "diagnose/libraries/slow_step.hpp"

namespace gpuwhy::diagnose::libraries {

inline constexpr std::string_view kOnStartingWorkers =
    "The DataLoader starts and stops its workers in every epoch. Pass it persistent_workers=True, "
    "unless the data set is changed between epochs, which such workers would not see.";

// Empty if the samples do not show who makes the batches.
std::string fit_loader(const SlowStep& step, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose::libraries
