// A kernel that computes, to be built with and without -G.
#include "support.cuh"

namespace {

__global__ void advance(float* positions) {
  float x = positions[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < 4000; ++i) x = x * 0.999F + 0.01F;
  positions[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

}  // namespace

int main() {
  float* positions;
  CHECK(cudaMalloc(&positions, 4 * kMiB));
  CHECK(cudaMemset(positions, 0, 4 * kMiB));
  for (int step = 0; step < 40; ++step) advance<<<4096, 256>>>(positions);  // @advance
  CHECK(cudaDeviceSynchronize());
}
