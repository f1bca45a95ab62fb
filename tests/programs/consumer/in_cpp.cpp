#define CL_TARGET_OPENCL_VERSION 120
#include <gpuwhy/bounded_queue.h>

#include <vector>

#include "queue.h"

int main() {
  cl_command_queue queue = open_queue();
  // The vector moves bounds that hold events, as it grows and as it erases.
  std::vector<gpuwhy::BoundedQueue> bounds;
  for (int round = 0; round < 5; ++round) {
    if (bounds.empty()) {
      bounds.emplace_back();
      bounds.back() = gpuwhy::BoundedQueue(queue, 10);
    } else {
      bounds.emplace_back(queue, 10);
    }
    for (int step = 0; step < 20; ++step) {
      if ((step < 10 ? bounds.back().step() : bounds.back().step_nowait()) != CL_SUCCESS) return 1;
    }
  }
  bounds.erase(bounds.begin());
  return clFinish(queue) != CL_SUCCESS || bounds.front().is_full();
}
