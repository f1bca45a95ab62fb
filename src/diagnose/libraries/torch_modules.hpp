// Mistakes in how a script builds an nn.Module: what it registers, hooks and keeps in attributes.
#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/growth/growth.hpp"

namespace gpuwhy::diagnose {

// For a leak: advises removing the hook, if the memory is made by one or by a module that has one.
void blame_hook(const Growth& growth, const model::StackTable& stacks, Finding& finding);
// For a leak of autograd graphs: moves it to the line that chains each step's graph to the last
// through an attribute, if there is one.
void blame_running_value(const Growth& growth, const model::StackTable& stacks, Finding& finding);
// For tensors on different devices: names an attribute that the failing lines use, and that
// Module.to does not move.
void blame_unregistered_attribute(const model::Run& run, Finding& finding);

}  // namespace gpuwhy::diagnose
