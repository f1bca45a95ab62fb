// Narrows down which launch caused a crash on the device, for the finding api-error.
#pragma once

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

// Moves the finding to the kernel's launch if that is known, and else lists the few that it may be.
void explain_kernel_crash(const model::Process& process, const model::Failure& failure,
                          Finding& finding);

// The OpenCL kernel in which a process had its segmentation fault, on a CPU device. It may be
// empty.
std::string crashed_kernel_of(const model::Process& process, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose
