// vector_growth.cu, with the vector's final size reserved while it is empty.
#include <thrust/device_vector.h>

#include <cstdio>

int main() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaMemGetInfo(&free_bytes, &total_bytes);
  const size_t count = free_bytes * 4 / 10 / sizeof(float);

  thrust::device_vector<float> samples;
  samples.reserve(count + 1);
  samples.resize(count, 1.0F);
  samples.push_back(2.0F);
  std::printf("the last sample is %g\n", static_cast<float>(samples.back()));
}
