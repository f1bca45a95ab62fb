// Reads the hardware counters of one kernel launch, through CUPTI's range profiler.
//
// The metrics are chosen to fit one pass on Ada, Hopper and most of Blackwell, so that the kernel
// runs once. Where they take two, CUPTI saves the device's memory and runs the kernel again.
#pragma once

#include <optional>

#include "collect/cuda/libraries.hpp"
#include "format/profile_records.hpp"

namespace gpuwhy::collect::cuda {

// One thread at a time may be between these two. A failure is recorded as a notice.
bool start_range(CUcontext context, CUdevice device);
// Empty too if no kernel ran in between, or more than one.
std::optional<format::Counters> finish_range();

// Before a context ends.
void leave_context(CUcontext context);

}  // namespace gpuwhy::collect::cuda
