// Work that waits for what the host does later. usage: waits MODE
// Whatever waits stops by itself after 20 s, and the program then says so.
#include <cuda.h>

#include <chrono>
#include <thread>

#include "support.cuh"

namespace {

using namespace std::chrono_literals;

constexpr unsigned long long kSecondNs = 1'000'000'000;

struct Shared {
  int flag;
  int one;
  int timed_out;
};
volatile Shared* g_shared;
int* g_device_flag;
cudaStream_t g_first;
cudaStream_t g_second;

__device__ unsigned long long time_ns() {
  unsigned long long ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__global__ void spin(const volatile int* flag, volatile int* timed_out) {
  for (const auto start_ns = time_ns(); *flag == 0 && *timed_out == 0;) {
    if (time_ns() - start_ns > 20 * kSecondNs) *timed_out = 1;
  }
}

__global__ void release(volatile int* flag) { *flag = 1; }

__global__ void one_second(double* values) {
  double value = 0;
  for (const auto start_ns = time_ns(); time_ns() - start_ns < kSecondNs;) {
    for (int round = 0; round < 10'000; ++round) value = value * 0.5 + 1;
  }
  *values = value;
}

__global__ void afterwards(const float4* from, float4* to) {
  const unsigned place = blockIdx.x * blockDim.x + threadIdx.x;
  to[place] = from[place];
}

void wait_on_host(void* /*unused*/) {
  for (const auto limit = std::chrono::steady_clock::now() + 20s; g_shared->flag == 0;) {
    if (std::chrono::steady_clock::now() > limit) g_shared->flag = g_shared->timed_out = 1;
    std::this_thread::sleep_for(100us);
  }
}

void start_spinning(const volatile int* flag, cudaStream_t stream = g_first) {
  spin<<<1, 1, 0, stream>>>(flag, &g_shared->timed_out);
  CHECK(cudaGetLastError());
}

// Does nothing of use, on a stream that has no other work.
void launch_beside() { touch<<<1, 32, 0, g_second>>>(reinterpret_cast<float*>(g_device_flag) + 1); }

void prepare() {
  void* shared = nullptr;
  CHECK(cudaHostAlloc(&shared, sizeof(Shared), cudaHostAllocMapped | cudaHostAllocPortable));
  g_shared = new (shared) Shared{0, 1, 0};
  CHECK(cudaMalloc(&g_device_flag, kMiB));
  CHECK(cudaMemset(g_device_flag, 0, kMiB));
  CHECK(cudaStreamCreateWithFlags(&g_first, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&g_second, cudaStreamNonBlocking));
  // Loading a kernel may wait for the device, so even alone it must not be left until one spins.
  cudaFuncAttributes attributes{};
  CHECK(cudaFuncGetAttributes(&attributes, release));
  CHECK(cudaFuncGetAttributes(&attributes, touch));
  CHECK(cudaDeviceSynchronize());
}

void for_the_host() {
  g_shared->flag = 0;
  start_spinning(&g_shared->flag);
  g_shared->flag = 1;
  CHECK(cudaDeviceSynchronize());
}

void in_every_step() {
  for (int step = 0; step < 100; ++step) for_the_host();
}

void copy_the_flag() {
  CHECK(cudaMemcpyAsync(g_device_flag, const_cast<int*>(&g_shared->one), sizeof(int),
                        cudaMemcpyHostToDevice, g_second));
}

void for_a_copy() {
  start_spinning(g_device_flag);
  copy_the_flag();
}

void for_another_threads_copy() {
  std::thread other([] {
    std::this_thread::sleep_for(1s);
    copy_the_flag();
  });
  start_spinning(g_device_flag);
  other.join();
}

void for_a_later_kernel() {
  start_spinning(g_device_flag);
  release<<<1, 1, 0, g_second>>>(g_device_flag);
}

void on_the_seventeenth_launch() {
  for (int i = 0; i < 16; ++i) start_spinning(&g_shared->one);
  for_the_host();
}

void behind_a_value() {
  std::thread limit(wait_on_host, nullptr);
  CHECK(cuStreamWaitValue32(g_first, reinterpret_cast<CUdeviceptr>(&g_shared->flag), 1,
                            CU_STREAM_WAIT_VALUE_EQ));
  for (int i = 0; i < 100; ++i) launch_beside();
  g_shared->flag = 1;
  limit.join();
}

void behind_a_callback() {
  CHECK(cudaLaunchHostFunc(g_first, wait_on_host, nullptr));
  launch_beside();
  g_shared->flag = 1;
}

// The fifth launch is not one of those that are read.
void behind_an_unread_kernel() {
  for (int i = 0; i < 4; ++i) start_spinning(&g_shared->one);
  start_spinning(&g_shared->flag);
  launch_beside();
  g_shared->flag = 1;
}

void behind_another_context() {
  CUcontext other = nullptr;
#if CUDA_VERSION >= 13000
  CHECK(cuCtxCreate(&other, nullptr, 0, 0));
#else
  CHECK(cuCtxCreate(&other, 0, 0));
#endif
  start_spinning(&g_shared->flag, nullptr);
  CHECK(cuCtxPopCurrent(&other));
  launch_beside();
  g_shared->flag = 1;
  CHECK(cuCtxDestroy(other));
}

// cudaFree waits for the kernel, with a lock held.
void beside_a_free() {
  void* block = nullptr;
  CHECK(cudaMalloc(&block, 64 * kMiB));
  for (int i = 0; i < 2; ++i) start_spinning(&g_shared->one);
  std::thread other([&] {
    std::this_thread::sleep_for(500ms);
    CHECK(cudaFree(block));
  });
  for_the_host();
  other.join();
}

// The context is ended while the kernel still waits, and another is made.
void through_a_reset() {
  start_spinning(&g_shared->flag);
  std::thread other([flag = &g_shared->flag] {
    std::this_thread::sleep_for(300ms);
    *flag = 1;
  });
  CHECK(cudaDeviceReset());
  other.join();
  prepare();
}

void until_exit() {
  start_spinning(&g_shared->flag);
  std::puts("in time");
  std::exit(0);
}

void for_a_second() { one_second<<<1024, 128>>>(reinterpret_cast<double*>(g_device_flag)); }

// Four are read, and the rest are queued.
void behind_a_long_queue() {
  for (int i = 0; i < 7; ++i) for_a_second();
  launch_beside();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  prepare();
  Modes{{"host", for_the_host},
        {"every-step", in_every_step},
        {"copy", for_a_copy},
        {"thread", for_another_threads_copy},
        {"kernel", for_a_later_kernel},
        {"seventeenth", on_the_seventeenth_launch},
        {"value", behind_a_value},
        {"callback", behind_a_callback},
        {"unread", behind_an_unread_kernel},
        {"context", behind_another_context},
        {"free", beside_a_free},
        {"reset", through_a_reset},
        {"exit", until_exit},
        {"second", for_a_second},
        {"queue", behind_a_long_queue}}
      .at(arguments[1])();
  CHECK(cudaDeviceSynchronize());
  constexpr unsigned kCount = 1U << 24U;
  float4* values = nullptr;
  CHECK(cudaMalloc(&values, 2 * sizeof(float4) * kCount));
  afterwards<<<kCount / 256, 256>>>(values, values + kCount);
  CHECK(cudaDeviceSynchronize());
  std::puts(g_shared->timed_out != 0 ? "timed out" : "in time");
}
