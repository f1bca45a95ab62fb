// The patterns of varied.h, in CUDA. usage: varied LAUNCHES LOOPS_FOR_EACH_UNIT
#include <cstdlib>

#include "varied.h"

static int g_loops;
__device__ float g_value;

#define DEFINE(name)                      \
  __global__ void name(int loops) {       \
    float x = g_value;                    \
    while (loops-- > 0) x = x * 0.5f + 1; \
    g_value = x;                          \
  }
VARIED_KERNELS(DEFINE)

#define ADDRESS(name) name,
static void launch_varied(Kernel kernel, int units) {
  static void (*const kernels[])(int) = {VARIED_KERNELS(ADDRESS)};
  kernels[kernel]<<<1, 1>>>(units * g_loops);
}

static void wait_for_device() {
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  g_loops = std::atoi(argv[2]);
  run_patterns(std::atol(argv[1]));
}
