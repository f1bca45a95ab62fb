// Runs out of device memory with most of the card free. vector_growth_fixed.cu follows the advice.
//   nvcc -g -arch=native vector_growth.cu -o vector_growth && gpuwhy ./vector_growth
#include <thrust/device_vector.h>

#include <cstdio>

int main() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaMemGetInfo(&free_bytes, &total_bytes);
  const size_t count = free_bytes * 4 / 10 / sizeof(float);

  thrust::device_vector<float> samples(count, 1.0F);
  try {
    samples.push_back(2.0F);
  } catch (const std::bad_alloc&) {
    std::printf("no room for one more float, with 60%% of the card free\n");
    return 1;
  }
  std::printf("the last sample is %g\n", static_cast<float>(samples.back()));
}
