// Sends each batch from memory that malloc gave. With --fixed, that memory is pinned.
//   nvcc -g -arch=native pageable_transfer.cu -o pageable_transfer && gpuwhy ./pageable_transfer
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void consume(const int* batch, int* sum) { *sum += batch[0]; }

int main(int argc, char** argv) {
  constexpr size_t kBytes = 128 << 20;
  constexpr int kBatches = 50;
  int* host = nullptr;
  int* device = nullptr;
  if (argc > 1 && strcmp(argv[1], "--fixed") == 0) {
    cudaMallocHost(&host, kBytes);
  } else {
    host = static_cast<int*>(malloc(kBytes));
  }
  if (host == nullptr || cudaMalloc(&device, kBytes) != cudaSuccess) return 3;
  memset(host, 1, kBytes);
  consume<<<1, 1>>>(device, device + 1);
  cudaDeviceSynchronize();

  const auto start = std::chrono::steady_clock::now();
  for (int batch = 0; batch < kBatches; ++batch) {
    host[0] = batch;
    cudaMemcpy(device, host, kBytes, cudaMemcpyHostToDevice);
    consume<<<1, 1>>>(device, device + 1);
  }
  if (cudaDeviceSynchronize() != cudaSuccess) return 3;
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("the loop took %.4f s\n", time.count());
}
