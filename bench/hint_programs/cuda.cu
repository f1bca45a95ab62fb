// Slow or wasteful CUDA loops, each of which follows its hint's advice with --fixed.
// usage: cuda MODE [--fixed]
#include <thrust/device_vector.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr int kCells = 16 << 20;
constexpr size_t kBytes = kCells * sizeof(float);
constexpr int kGroup = 256;
constexpr int kSide = 1024;
bool g_fixed = false;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(3);
}

__global__ void decay(float* field, int cells) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < cells) field[i] = 0.9F * field[i] + 0.1F;
}

__global__ void relax(float* field, int cells, int rounds) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < cells; i += gridDim.x * blockDim.x) {
    float x = field[i];
    for (int round = 0; round < rounds; ++round) x = 0.999F * x + 0.01F;
    field[i] = x;
  }
}

__global__ void square(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < kSide; ++k) sum += in[i / kSide * kSide + k] * in[k * kSide + i % kSide];
  out[i] = sum;
}

float* on_device(size_t bytes = kBytes) {
  float* block = nullptr;
  check(cudaMalloc(&block, bytes));
  check(cudaMemset(block, 0, bytes));
  return block;
}

float* pinned(size_t bytes) {
  float* block = nullptr;
  check(cudaMallocHost(&block, bytes));
  return block;
}

// The first step loads the kernels, and is not timed.
void time_steps(int steps, const std::function<void()>& step) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i <= steps; ++i) {
    step();
    if (i > 0) continue;
    check(cudaDeviceSynchronize());
    start = std::chrono::steady_clock::now();
  }
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("the loop took %.4f s\n", time.count());
}

void print_memory_in_use() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaDeviceSynchronize());
  check(cudaMemGetInfo(&free_bytes, &total_bytes));
  std::printf("the device holds %.4f GB\n", 1e-9 * static_cast<double>(total_bytes - free_bytes));
}

void prefetch(const float* field, size_t bytes, cudaMemLocationType side) {
  cudaMemLocation place{};
  place.type = side;
  check(cudaMemPrefetchAsync(field, bytes, place, 0, nullptr));
}

void faults_both_ways() {
  float* field = nullptr;
  check(cudaMallocManaged(&field, kBytes));
  time_steps(25, [&] {
    for (int i = 0; i < kCells; i += 256) field[i] += 1;
    if (g_fixed) prefetch(field, kBytes, cudaMemLocationTypeDevice);
    decay<<<kCells / kGroup, kGroup>>>(field, kCells);
    if (g_fixed) prefetch(field, kBytes, cudaMemLocationTypeHost);
    check(cudaDeviceSynchronize());
  });
}

void faults_to_device() {
  constexpr int kParts = 12;
  float* field = nullptr;
  check(cudaMallocManaged(&field, (kParts + 1) * kBytes));
  std::memset(field, 0, (kParts + 1) * kBytes);
  time_steps(kParts, [&] {
    if (g_fixed) prefetch(field, kBytes, cudaMemLocationTypeDevice);
    decay<<<kCells / kGroup, kGroup>>>(field, kCells);
    field += kCells;
  });
}

void downloads() {
  float* field = on_device();
  std::vector<float> pageable(kCells);
  float* host = g_fixed ? pinned(kBytes) : pageable.data();
  time_steps(60, [&] {
    decay<<<kCells / kGroup, kGroup>>>(field, kCells);
    check(cudaMemcpy(host, field, kBytes, cudaMemcpyDeviceToHost));
  });
}

void device_churn() {
  float* kept = g_fixed ? on_device() : nullptr;
  time_steps(600, [&] {
    float* scratch = kept;
    if (!g_fixed) check(cudaMalloc(&scratch, kBytes));
    decay<<<kCells / kGroup, kGroup>>>(scratch, kCells);
    if (!g_fixed) check(cudaFree(scratch));
  });
}

void pinned_churn() {
  constexpr size_t kBatchBytes = kBytes / 16;
  float* field = on_device();
  float* kept = g_fixed ? pinned(kBatchBytes) : nullptr;
  time_steps(200, [&] {
    float* batch = g_fixed ? kept : pinned(kBatchBytes);
    decay<<<kCells / kGroup, kGroup>>>(field, kCells);
    check(cudaMemcpy(batch, field, kBatchBytes, cudaMemcpyDeviceToHost));
    if (!g_fixed) check(cudaFreeHost(batch));
  });
}

void tiny_copies() {
  constexpr int kRows = 1000;
  constexpr int kRow = 64;
  float* field = on_device();
  float* rows = pinned(kRows * kRow * sizeof(float));
  time_steps(200, [&] {
    const int cells = g_fixed ? kRows * kRow : kRow;
    for (int at = 0; at < kRows * kRow; at += cells)
      check(cudaMemcpyAsync(field + at, rows + at, cells * sizeof(float), cudaMemcpyHostToDevice));
    decay<<<kRows, kRow>>>(field, kRows * kRow);
  });
}

void launches() {
  constexpr int kFew = kCells / 4;
  float* field = on_device();
  time_steps(50'000, [&] { decay<<<kFew / kGroup, kGroup>>>(field, kFew); });
}

void small_groups() {
  float* field = on_device();
  const int group = g_fixed ? kGroup : 4;
  time_steps(40, [&] { relax<<<kCells / group, group>>>(field, kCells, 2000); });
}

void streams_memory() {
  float* field = on_device();
  time_steps(3000, [&] { decay<<<kCells / kGroup, kGroup>>>(field, kCells); });
}

void multiplies() {
  float* in = on_device();
  float* out = on_device();
  time_steps(150, [&] { square<<<kSide * kSide / kGroup, kGroup>>>(in, out); });
}

void strides() {
  float* field = on_device();
  time_steps(3000, [&] { relax<<<1024, kGroup>>>(field, kCells, 1); });
}

void reads() {
  constexpr int kFew = kCells / 16;
  float* field = on_device();
  int step = 0;
  time_steps(40'000, [&] {
    decay<<<kFew / kGroup, kGroup>>>(field, kFew);
    float first = 0;
    if (!g_fixed || step++ % 200 == 0)
      check(cudaMemcpy(&first, field, sizeof first, cudaMemcpyDeviceToHost));
  });
}

void slack() {
  thrust::device_vector<float> samples;
  if (g_fixed) samples.reserve(8 * kCells + 1);
  samples.resize(8 * kCells);
  samples.push_back(2);
  print_memory_in_use();
}

void unused() {
  float* field = on_device();
  float* history = nullptr;
  if (!g_fixed) check(cudaMalloc(&history, 8 * kBytes));
  decay<<<kCells / kGroup, kGroup>>>(field, kCells);
  print_memory_in_use();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> modes = {{"faults-both-ways", faults_both_ways},
                                                   {"faults-to-device", faults_to_device},
                                                   {"downloads", downloads},
                                                   {"device-churn", device_churn},
                                                   {"pinned-churn", pinned_churn},
                                                   {"tiny-copies", tiny_copies},
                                                   {"launches", launches},
                                                   {"small-groups", small_groups},
                                                   {"streams-memory", streams_memory},
                                                   {"multiplies", multiplies},
                                                   {"strides", strides},
                                                   {"reads", reads},
                                                   {"slack", slack},
                                                   {"unused", unused}};
  if (argc < 2 || modes.count(argv[1]) == 0) return 2;
  g_fixed = argc > 2;
  modes.at(argv[1])();
}
