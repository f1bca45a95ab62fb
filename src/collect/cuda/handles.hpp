#pragma once

#include "collect/cuda/calls.hpp"

namespace gpuwhy::collect::cuda {

// At the exit of a call that stores a new handle at `result`.
void record_creation(const Call& call, format::ObjectKind kind, const void* result);

// A context's end destroys its streams, events and modules.
void end_handles_of(CUcontext context);

}  // namespace gpuwhy::collect::cuda
