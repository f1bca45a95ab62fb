// Uses the stand-in for the CUDA driver. usage: cuda_driver MODE
#include <cupti.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include "fake_cuda/fake.hpp"

namespace {

constexpr size_t kGigabyte = 1'000'000'000;
CUfunction g_kernel;
int g_guest_callbacks = 0;
size_t g_guest_bytes = 0;
bool g_enables_first = false;

void launch(int times, CUdeviceptr block = 0) {
  void* argument = &block;
  for (int i = 0; i < times; ++i)
    cuLaunchKernel(g_kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, &argument, nullptr);
}

void leak() {
  for (int round = 0; round < 100; ++round) {
    CUdeviceptr block = 0;
    cuMemAlloc(&block, 4'000'000);  // @cuda-leak
    launch(1, block);
    cuCtxSynchronize();
  }
}

void profile_a_part() {
  launch(5000);
  cuProfilerStart();
  launch(50);
  cuProfilerStop();
  launch(3);
}

void die_of_want() {
  CUdeviceptr block = 0;
  cuMemAlloc(&block, 5 * kGigabyte);
  cuMemAlloc(&block, 4 * kGigabyte);  // @cuda-refused
  raise(SIGKILL);
}

void storm() {
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) worker = std::thread(launch, 100'000, 0);
  for (std::thread& worker : workers) worker.join();
  if (fork() == 0) std::exit(0);
  wait(nullptr);
}

// Each step has 100 calls and 99 commands. The last kernel is the only one of its name.
void run_steps(long steps) {
  CUfunction step_kernel = g_kernel;
  CUfunction other = nullptr;
  cuModuleGetFunction(&other, nullptr, "_Z5relaxPf");
  for (long step = 0; step < steps; ++step) {
    for (CUfunction kernel : {step_kernel, other, other}) {
      g_kernel = kernel;
      launch(33);
    }
    cuCtxSynchronize();
  }
  cuModuleGetFunction(&g_kernel, nullptr, "_Z6needlePf");
  launch(1);
}

void launch_by_name(const char* name, CUdeviceptr argument = 0) {
  cuModuleGetFunction(&g_kernel, nullptr, name);
  launch(1, argument);
}

void crash(bool is_alone) {
  launch(3);
  cuCtxSynchronize();
  launch_by_name("crash");  // @crashes
  if (!is_alone) launch_by_name("innocent");
  cuCtxSynchronize();  // @told
}

void poll() {
  launch_by_name("one_second");
  while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY) {
  }
  cuStreamQuery(nullptr);
}

// As a pool of pinned memory does: it asks after a copy, and again when it next needs a block.
void check_twice() {
  static std::atomic<int> flag;
  for (int step = 0; step < 100; ++step) {
    flag = 0;
    launch_by_name("spin", reinterpret_cast<CUdeviceptr>(&flag));
    cuStreamQuery(nullptr);
    flag = 1;
    cuStreamQuery(nullptr);
  }
}

// It launches from several threads for that long, and then a kernel that is new. With `is_stuck`,
// the device waits for the host all the while.
void launch_for_long(bool is_stuck) {
  std::atomic<int> flag{0};
  CUfunction usual = g_kernel;
  if (is_stuck) launch_by_name("spin", reinterpret_cast<CUdeviceptr>(&flag));
  g_kernel = usual;
  std::atomic<long> launches{0};
  std::vector<std::thread> workers(3);
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1500);
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      for (; std::chrono::steady_clock::now() < end; launches += 10) launch(10), usleep(100);
    });
  }
  for (std::thread& worker : workers) worker.join();
  flag = 1;
  launch_by_name("late");
  cuCtxSynchronize();
  std::printf("%ld %d\n", launches.load(), fake_attachments.load());
}

#define FROM_CUPTI(name) reinterpret_cast<decltype(&(name))>(dlsym(cupti, #name))

// As a profiler inside the program would.
void profile(bool before_the_driver, const char* subscribe) {
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW);
  const auto count = [](void* /*data*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                        const void* /*details*/) { ++g_guest_callbacks; };
  const auto lend = [](uint8_t** buffer, size_t* bytes, size_t* /*most*/) {
    *buffer = static_cast<uint8_t*>(malloc(*bytes = 1 << 20));
  };
  const auto take = [](CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                       size_t used) {
    g_guest_bytes += used;
    free(buffer);
  };
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult status = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(cupti, subscribe))(
      &subscriber, count, nullptr);
  if (before_the_driver) cuInit(0);
  FROM_CUPTI(cuptiEnableCallback)
  (1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  launch(10);
  if (!g_enables_first) FROM_CUPTI(cuptiActivityRegisterCallbacks)(lend, take);
  FROM_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (g_enables_first) FROM_CUPTI(cuptiActivityRegisterCallbacks)(lend, take);
  launch(20);
  cuCtxSynchronize();
  FROM_CUPTI(cuptiActivityFlushAll)(0);
  FROM_CUPTI(cuptiUnsubscribe)(subscriber);
  launch(30);
  std::printf("%d %d %zu\n", status, g_guest_callbacks,
              g_guest_bytes / sizeof(CUpti_ActivityKernel9));
}

// The driver starts only in the child, as in a launcher that profiles itself.
void fork_after_subscribing() {
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW);
  CUpti_SubscriberHandle subscriber = nullptr;
  FROM_CUPTI(cuptiSubscribe)(&subscriber, nullptr, nullptr);
  if (fork() == 0) return;
  wait(nullptr);
  std::exit(0);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string_view mode = arguments[1];
  if (mode == "leak-in-child") fork_after_subscribing();
  if (mode != "early-guest") cuInit(0);
  cuModuleGetFunction(&g_kernel, nullptr, "_Z4workPf");
  if (mode.starts_with("leak")) leak();
  if (mode == "part") profile_a_part();
  if (mode == "kill") die_of_want();
  if (mode == "storm") storm();
  if (mode == "steps") run_steps(std::atol(arguments[2]));
  if (mode.starts_with("crash")) crash(mode == "crash-alone");
  if (mode == "poll") poll();
  if (mode == "check-twice") check_twice();
  if (mode == "long" || mode == "stuck") launch_for_long(mode == "stuck");
  if (mode == "exit-on-signal") {
    signal(SIGALRM,
           [](int) { std::exit(0); });  // NOLINT(bugprone-signal-handler): as many programs do
    ualarm(20'000, 0);
    launch(2'000'000'000);
  }
  if (mode.ends_with("guest")) {
    g_enables_first = mode == "hasty-guest";
    profile(mode == "early-guest", mode == "new-guest" ? "cuptiSubscribe_v2" : "cuptiSubscribe");
  }
}
