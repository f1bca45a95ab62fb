// C++ leaks, whose sites lie under inlined library code. Only "vector" uses a device.
#include <chrono>
#include <map>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "example.h"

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

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc > 1 ? argv[1] : "";
  if (scenario == "vector") {
    grow_vector();
    return 0;
  }
  fill(*new Archive);
  for (int step = 0; scenario == "load_then_compute" && step < kSteps; ++step) pause_briefly();
  return 0;
}
