// C++ leaks, whose sites lie under inlined library code. "vector" and "owners" use a device.
#include <chrono>
#include <map>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "example.h"
// After example.h, which chooses the version of OpenCL.
#define CL_HPP_TARGET_OPENCL_VERSION CL_TARGET_OPENCL_VERSION
#define CL_HPP_MINIMUM_OPENCL_VERSION CL_TARGET_OPENCL_VERSION
#include <CL/opencl.hpp>

namespace {

constexpr int kSteps = 600;
constexpr size_t kBlockBytes = size_t{1} << 16U;

using Archive = std::map<int, std::vector<char>>;

[[gnu::always_inline]] inline void remember(Archive& archive, int step) {
  archive[step].assign(kBlockBytes, 1);  // @remember
}

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(300)); }

void fill(Archive& archive) {
  for (int step = 0; step < kSteps; ++step) {
    remember(archive, step);  // @caller
    pause_briefly();
  }
}

void grow_vector() {
  const Device device = open_device();
  cl_kernel kernel = create_kernel(build_program(device, "kernel void idle() {}"), "idle");
  std::vector<char> samples;
  for (int step = 0; step < kSteps; ++step) {
    CHECK(clEnqueueNDRangeKernel(device.queue, kernel, 1, nullptr, &kOneItem, nullptr, 0, nullptr,
                                 nullptr));
    CHECK(clFinish(device.queue));
    samples.insert(samples.end(), kBlockBytes, 1);  // @vector
  }
}

struct Level {
  cl::Buffer cells;
  std::shared_ptr<Level> next;
};

void make_cycles() {
  const Device device = open_device();
  const cl::Context context(device.context, true);
  for (int step = 0; step < kSteps; ++step) {
    const auto level = std::make_shared<Level>();
    level->cells = cl::Buffer(context, CL_MEM_READ_WRITE, kBlockBytes);  // @owners
    level->next = level;
    CHECK(clEnqueueFillBuffer(device.queue, level->cells(), &step, sizeof step, 0, sizeof step, 0,
                              nullptr, nullptr));
    CHECK(clFinish(device.queue));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc > 1 ? argv[1] : "";
  if (scenario == "vector") {
    grow_vector();
    return 0;
  }
  if (scenario == "owners") {
    make_cycles();
    return 0;
  }
  fill(*new Archive);
  for (int step = 0; scenario == "load_then_compute" && step < kSteps; ++step) pause_briefly();
  return 0;
}
