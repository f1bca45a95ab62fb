// Ways to run out of memory on a card that has 6 GiB left. usage: out_of_memory MODE
#include <sys/resource.h>
#include <thrust/device_vector.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <vector>

#include "support.cuh"

namespace {

std::string g_self;
float* g_ballast;
void* g_block;

void leave_free(size_t mib) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
  CHECK(cudaMalloc(&g_ballast, free_bytes - mib * kMiB));  // @ballast
  touch<<<1, 32>>>(g_ballast);
  CHECK(cudaDeviceSynchronize());
}

__global__ void deep(float* data, int count) {
  volatile float scratch[8000];
  for (int i = 0; i < count; ++i) scratch[i] = i;
  data[0] = scratch[count / 2];
}

void grow_vector(size_t mib) {
  thrust::device_vector<float> samples(mib * kMiB / sizeof(float));  // @vector
  try {
    samples.push_back(1);  // @push
  } catch (const std::bad_alloc&) {
  }
}

void resize_empty_vector() {
  const thrust::device_vector<char> first(2400 * kMiB);
  thrust::device_vector<char> second;
  try {
    second.resize(4800 * kMiB);  // @empty-vector
  } catch (const std::bad_alloc&) {
  }
}

void resize_vector(size_t from_mib, size_t to_mib) {
  thrust::device_vector<double> grid(from_mib * kMiB / sizeof(double));
  try {
    grid.resize(to_mib * kMiB / sizeof(double));  // @resize
  } catch (const std::bad_alloc&) {
  }
}

void grow_by_hand() {
  size_t bytes = 300 * kMiB;
  CHECK(cudaMalloc(&g_block, bytes));                                              // @first-storage
  for (void* larger; cudaMalloc(&larger, 2 * bytes) == cudaSuccess; bytes *= 2) {  // @by-hand
    CHECK(cudaMemcpy(larger, g_block, bytes, cudaMemcpyDefault));
    CHECK(cudaFree(g_block));
    g_block = larger;
  }
}

void strand() {
  std::vector<void*> blocks(5500);
  for (void*& block : blocks) CHECK(cudaMalloc(&block, kMiB));  // @small
  for (size_t i = 0; i < blocks.size(); i += 2) CHECK(cudaFree(blocks[i]));
  cudaMalloc(&g_block, 2400 * kMiB);  // @after-holes
}

// The second request is twice the first, as a growing vector's would be.
void exhaust() {
  CHECK(cudaMalloc(&g_block, 2400 * kMiB));  // @forgotten
  cudaMalloc(&g_block, 4800 * kMiB);         // @exhaust
}

void leak_until_full() {
  for (float* block; cudaMalloc(&block, 64 * kMiB) == cudaSuccess;) {  // @until-full
    touch<<<1, 32>>>(block);
  }
}

void limit_addresses() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * 4096 + 1024 * kMiB, RLIM_INFINITY};
  CHECK(setrlimit(RLIMIT_AS, &limit));
  cudaMalloc(&g_block, 2400 * kMiB);  // @limited
}

void hoard_in_pool() {
  cudaMemPool_t pool;
  uint64_t keep_all = UINT64_MAX;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  CHECK(cudaMallocAsync(&g_block, 5000 * kMiB, nullptr));
  cudaMallocAsync(&g_block, 2400 * kMiB, nullptr);  // @async
}

void ask_for_less() {
  size_t bytes = 20'000 * kMiB;
  while (cudaMalloc(&g_block, bytes) != cudaSuccess) bytes /= 2;
  cudaGetLastError();
  touch<<<1, 32>>>(static_cast<float*>(g_block));
}

void use_what_failed() {
  float* missing = nullptr;
  cudaMalloc(&missing, 8000 * kMiB);  // @unchecked
  cudaMemset(missing, 0, kMiB);
  touch<<<1, 32>>>(missing);
  cudaDeviceSynchronize();
}

void start_newcomer(const char* mode) {
  if (std::system((g_self + " " + mode).c_str()) != 0) std::exit(98);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  g_self = arguments[0];
  const std::string mode = arguments[1];
  if (mode == "newcomer") {
    cudaMalloc(&g_block, 8000 * kMiB);  // @newcomer
    return 0;
  }
  const Modes modes = {
      {"vector", [] { grow_vector(2400); }},
      {"slack", [] { grow_vector(1024); }},
      {"resize", [] { resize_vector(2000, 5000); }},
      {"no-slack", [] { resize_vector(1024, 2048); }},
      {"empty-vector", resize_empty_vector},
      {"by-hand", grow_by_hand},
      {"strand", strand},
      {"exhaust", exhaust},
      {"abort", [] { exhaust(), std::abort(); }},
      {"kill", [] { exhaust(), raise(SIGKILL); }},
      {"until-full", leak_until_full},
      {"limited", limit_addresses},
      {"async", hoard_in_pool},
      {"ask-for-less", ask_for_less},
      {"unchecked", use_what_failed},
      {"huge", [] { cudaMalloc(&g_block, size_t{1} << 42U); }},                // @huge
      {"stack", [] { deep<<<1, 1>>>(g_ballast, 100); }},                       // @stack
      {"stack-limit", [] { cudaDeviceSetLimit(cudaLimitStackSize, 65536); }},  // @stack-limit
      {"neighbour", [] { start_newcomer("newcomer"); }},
      {"no-context", [] { start_newcomer("newcomer"); }},
  };
  leave_free(mode == "no-context" ? 100 : 6144);
  modes.at(mode)();
}
