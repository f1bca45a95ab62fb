// The process's one subscription to CUPTI's callbacks, which a guest profiler can share.
#pragma once

#include "collect/cuda/libraries.hpp"

namespace gpuwhy::collect::cuda {

bool is_tracing();
// Null unless tracing has begun.
CUpti_SubscriberHandle subscriber();

// In guest.cpp: passes a callback on to the guest, if it has asked for that one.
void call_guest(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace gpuwhy::collect::cuda
