// Kernels whose limits are known. usage: counters kinds|threads|graph
#include <cublas_v2.h>

#include <thread>
#include <vector>

#include "support.cuh"

namespace {

constexpr int kSide = 4096;
constexpr unsigned kCount = 1U << 26U;

template <class Value>
Value* zeros(size_t count) {
  Value* values = nullptr;
  CHECK(cudaMalloc(&values, count * sizeof(Value)));
  CHECK(cudaMemset(values, 0, count * sizeof(Value)));
  return values;
}

__device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void stream_copy(const float4* from, float4* to) {
  to[thread_number()] = from[thread_number()];
}

__global__ void plain_product(const float* a, const float* b, float* c) {
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (unsigned k = 0; k < kSide; ++k) sum += a[row * kSide + k] * b[k * kSide + thread_number()];
  c[row * kSide + thread_number()] = sum;
}

// One cycle through every place, in leaps.
__global__ void link_places(unsigned* next) {
  next[thread_number()] = (thread_number() * 1664525U + 1013904223U) % kCount;
}

__global__ void pointer_chase(const unsigned* next, unsigned* ends) {
  unsigned place = thread_number() * 7919U;
  for (int hop = 0; hop < 10'000; ++hop) place = next[place];
  ends[thread_number()] = place;
}

__global__ void double_sums(double* values) {
  double value = values[thread_number()];
  for (int round = 0; round < 2000; ++round) value = value * 0.5 + 1;
  values[thread_number()] = value;
}

void print_first(const float* data) {
  float first = 0;
  CHECK(cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost));
  std::printf("%.0f\n", first);
}

void kinds() {
  auto* a = zeros<float4>(kCount);
  auto* b = zeros<float4>(kCount);
  auto* c = zeros<float>(kCount);
  auto* next = zeros<unsigned>(kCount);
  auto* count = zeros<float>(32);
  const float one = 1;
  cublasHandle_t blas = nullptr;
  CHECK(cublasCreate(&blas));
  link_places<<<kCount / 256, 256>>>(next);
  for (int round = 0; round < 5; ++round) {
    stream_copy<<<kCount / 256, 256>>>(a, b);
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, &a->x, kSide,
                      &b->x, kSide, &one, c, kSide));
    plain_product<<<dim3(kSide / 16, kSide / 64), dim3(16, 16)>>>(&a->x, &b->x, c);
    pointer_chase<<<256, 4>>>(next, reinterpret_cast<unsigned*>(c));
    double_sums<<<4096, 256>>>(reinterpret_cast<double*>(c));
    touch<<<1, 32>>>(count);
  }
  print_first(count);
}

void threads() {
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([] {
      auto* count = zeros<float>(32);
      CHECK(cudaDeviceSynchronize());
      for (int i = 0; i < 500; ++i) touch<<<1, 32, 0, cudaStreamPerThread>>>(count);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
      print_first(count);
    });
  }
  for (std::thread& worker : workers) worker.join();
}

void graph() {
  for (int context = 0; context < 2; ++context) {
    auto* count = zeros<float>(32);
    auto* values = zeros<double>(kMiB);
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t ready = nullptr;
    double_sums<<<1024 << context, 256>>>(values);
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    touch<<<1, 32, 0, cudaStreamPerThread>>>(count);
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &captured));
    CHECK(cudaGraphInstantiate(&ready, captured));
    for (int i = 0; i < 10; ++i) CHECK(cudaGraphLaunch(ready, cudaStreamPerThread));
    CHECK(cudaDeviceSynchronize());
    print_first(count);
    CHECK(cudaDeviceReset());
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  Modes{{"kinds", kinds}, {"threads", threads}, {"graph", graph}}.at(arguments[1])();
}
