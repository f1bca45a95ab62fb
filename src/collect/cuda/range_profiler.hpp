// Reads the hardware counters of one kernel launch, through CUPTI's range profiler.
//
// The collector opens and closes the range itself. With CUPTI's automatic ranges a launch does not
// return until its kernel has ended, which it never does if it waits for the host. An open range
// holds nothing up, and kernels can be timed inside it, so a reading that is given up stays open.
//
// A kernel is never run again. Where the metrics do not fit one pass, each pass reads one launch.
#pragma once

#include <cstddef>

#include "collect/cuda/libraries.hpp"
#include "format/profile_records.hpp"

namespace gpuwhy::collect::cuda {

// These three wait for all the work on the device, so call them only when it is known to have none.
// One thread at a time may use them. A failure is recorded as a notice.

// It first closes any range that was left open. A pass that the card does not have is set to 0.
bool start_range(CUcontext context, CUdevice device, uint8_t& pass);
// Sets the duration and what the pass has read. False if no kernel ran or it was disturbed.
bool finish_range(format::Counters& counters);
void stop_profiler();

// Of the card that was last read.
size_t passes_in_a_reading();
CUcontext profiled_context();
// In place of stop_profiler, for a context that ends with work still running.
void forget_profiler();

}  // namespace gpuwhy::collect::cuda
