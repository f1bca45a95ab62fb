// Chooses the launches whose hardware counters are read.
//
// A reading stops the device and takes milliseconds. So of each kernel, at each size, the first
// four launches are read, and then about every fourth power: the hot kernels get the most readings,
// and a long run pays little more.
#pragma once

#include <optional>

#include "collect/cuda/calls.hpp"

namespace gpuwhy::collect::cuda {

// At the entry of a launch.
void start_counting(const Call& call, uint64_t threads);
// At the exit of every launch. A reading that failed has only its cost.
std::optional<format::Counters> finish_counting();

void stop_counting_in(CUcontext context);

}  // namespace gpuwhy::collect::cuda
