// Kernels whose durations vary in ways that could mislead a sampler. Each pattern runs for `count`
// launches, under a kernel name of its own, and the program waits after every 1,000.
#pragma once

#include <stdint.h>

// clang-format off
#define VARIED_KERNELS(X) X(steady) X(short_of_two) X(long_of_two) X(alternating) X(at_random) \
  X(one_in_fifty) X(rising) X(in_phases) X(long_after_a_wait)
// clang-format on
#define VARIED_ID(name) kernel_##name,
typedef enum {
  VARIED_KERNELS(VARIED_ID) kKernels
} Kernel;  // NOLINT(readability-identifier-naming)

enum { kWaitEvery = 1000 };

// `units` is the kernel's work, which is about 10 on average.
static void launch_varied(Kernel kernel, int units);
static void wait_for_device(void);

static inline int units_of(Kernel kernel, long index, long count) {
  const uint64_t mixed = ((uint64_t)index * 0x9e3779b97f4a7c15U >> 29U) * 0xbf58476d1ce4e5b9U;
  switch (kernel) {
    case kernel_short_of_two: return 1;
    case kernel_long_of_two: return 19;
    case kernel_alternating: return index % 2 == 0 ? 1 : 19;
    case kernel_at_random: return 1 + (int)((mixed >> 56U) * (mixed >> 56U) / 2400);
    case kernel_one_in_fifty: return index % 50 == 0 ? 250 : 5;
    case kernel_rising: return 1 + (int)(18 * index / count);
    case kernel_in_phases: return index * 5 / count % 2 == 0 ? 2 : 22;
    case kernel_long_after_a_wait: return index % kWaitEvery < 100 ? 55 : 5;
    default: return 10;
  }
}

static inline void run_patterns(long count) {
  for (int pattern = 0; pattern < kKernels; ++pattern) {
    if (pattern == kernel_long_of_two) continue;
    for (long index = 0; index < count; ++index) {
      const Kernel kernel = (Kernel)(pattern + (pattern == kernel_short_of_two ? index % 2 : 0));
      launch_varied(kernel, units_of(kernel, index, count));
      if ((index + 1) % kWaitEvery == 0) wait_for_device();
    }
  }
  wait_for_device();
}
