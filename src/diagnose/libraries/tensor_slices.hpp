// A slice of a PyTorch tensor is a view, which keeps the whole tensor alive.
#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/growth/growth.hpp"

namespace gpuwhy::diagnose {

// If the tensors' only later use was to be joined into something far smaller, returns its size.
// Otherwise returns 0.
double joined_slices_of(const Growth& growth, const model::StackTable& stacks);
void advise_on_slices(const Growth& growth, Finding& finding);

}  // namespace gpuwhy::diagnose
