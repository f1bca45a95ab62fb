// Gives the stand-in for the CUDA driver work that waits for the host. usage: cuda_waits MODE
#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <string>
#include <thread>

#include "fake_cuda/fake.hpp"

namespace {

using Flag = std::atomic<int>;
using namespace std::chrono_literals;

// The stand-in looks at a flag for as long as the program runs.
Flag& new_flag() {
  static std::deque<Flag> flags;
  return flags.emplace_back(0);
}

void launch(const char* name, Flag* flag = nullptr, int times = 1) {
  CUfunction kernel = nullptr;
  cuModuleGetFunction(&kernel, nullptr, name);
  void* argument = static_cast<void*>(&flag);
  for (int i = 0; i < times; ++i) {
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, &argument, nullptr);
  }
}

void spin_once(const char* name) {
  Flag& flag = new_flag();
  launch(name, &flag);
  flag = 1;
  cuCtxSynchronize();
}

void for_the_host() { spin_once("spin"); }

void in_every_step() {
  for (int step = 0; step < 100; ++step) spin_once("spin");
}

void for_a_later_kernel() {
  Flag& flag = new_flag();
  launch("spin", &flag);
  launch("release", &flag);
}

void on_the_third_launch() {
  Flag& open = new_flag();
  open = 1;
  launch("spin", &open, 2);
  spin_once("spin");
  launch("spin", &open, 17);
}

void earlier_work() {
  Flag& flag = new_flag();
  cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(&flag), 1, 0);
  launch("behind", nullptr, 1000);
  flag = 1;
}

// The other thread is in the driver, with its lock, until this one has launched.
void beside_a_free() {
  Flag& flag = new_flag();
  CUdeviceptr block = 0;
  cuMemAlloc(&block, 1);
  std::thread other([&] {
    std::this_thread::sleep_for(200ms);
    cuMemFree(block);
  });
  launch("spin", &flag);
  flag = 1;
  other.join();
}

// The other thread's work arrives as a reading starts, and waits for the thread that is reading.
void from_another_thread() {
  Flag& flag = new_flag();
  std::atomic<bool> may_start{false};
  std::thread other([&] {
    while (!may_start) std::this_thread::yield();
    std::this_thread::sleep_for(500us);
    cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(&flag), 1, 0);
  });
  may_start = true;
  launch("beside");
  flag = 1;
  other.join();
}

// Another thread calls the driver meanwhile, and says if it is held for more than a few readings.
void many_kernels() {
  static std::deque<std::string> names;
  const std::jthread other([](const std::stop_token& token) {
    for (size_t bytes = 0; !token.stop_requested(); std::this_thread::sleep_for(1ms)) {
      const auto start = std::chrono::steady_clock::now();
      cuMemGetInfo(&bytes, &bytes);
      if (std::chrono::steady_clock::now() - start > 7s) std::puts("starved");
    }
  });
  for (int i = 0; i < 40; ++i) spin_once(names.emplace_back("spin" + std::to_string(i)).c_str());
}

void one_second() { launch("one_second"); }

// Four are read, and the rest are queued.
void long_queue() {
  launch("one_second", nullptr, 7);
  launch("behind");
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string mode = arguments[1];
  cuInit(0);
  if (mode == "at-exit") {
    launch("spin", &new_flag());
    cuDevicePrimaryCtxReset(0);  // as the runtime ends it at exit, with no wait
  } else {
    const std::map<std::string, void (*)()> modes = {
        {"host", for_the_host},          {"every-step", in_every_step},
        {"kernel", for_a_later_kernel},  {"third", on_the_third_launch},
        {"earlier", earlier_work},       {"free", beside_a_free},
        {"thread", from_another_thread}, {"many", many_kernels},
        {"second", one_second},          {"queue", long_queue}};
    modes.at(mode)();
    cuCtxSynchronize();
    launch("afterwards");
  }
  std::puts("done");
}
