// A stand-in for the CUDA driver and for CUPTI, so that the collector can be tested with no GPU.
// It has a card of 8 GB, runs nothing, and says that each kernel took a microsecond.
#pragma once

#include <cupti.h>

// The driver calls these, once CUPTI has set them.
struct FakeHooks {
  void (*call)(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void (*ran)(const char* kernel, uint32_t correlation);
};
extern "C" FakeHooks fake_hooks;

#define FAKE_FUNCTIONS(X) \
  X(cuMemAlloc_v2)        \
  X(cuMemFree_v2) X(cuModuleGetFunction) X(cuLaunchKernel) X(cuCtxSynchronize) X(cuMemGetInfo_v2)
