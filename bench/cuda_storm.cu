// Launches a CUDA kernel as fast as it can. It is empty, or loops `size` times.
#include "rounds.h"

__global__ void empty() {}

__device__ float g_value;
__global__ void spin(int loops) {
  float x = g_value;
  while (loops-- > 0) x = x * 0.5f + 1;
  g_value = x;
}

static void run_round(long launches, long size) {
  for (long launch = 0; launch < launches; ++launch) {
    size > 0 ? spin<<<1, 1>>>(static_cast<int>(size)) : empty<<<1, 1>>>();
  }
  if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
}

int main(int argc, char** argv) { return serve_rounds(argc, argv, CLOCK_MONOTONIC, run_round); }
