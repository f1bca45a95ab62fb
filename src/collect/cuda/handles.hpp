#pragma once

#include "collect/cuda/calls.hpp"

namespace gpuwhy::collect::cuda {

// At the exit of a call that stores a new handle at `result`.
void record_creation(const Call& call, format::ObjectKind kind, const void* result);

}  // namespace gpuwhy::collect::cuda
