#define CL_TARGET_OPENCL_VERSION 120
#include <gpuwhy/profile.h>

#include <iostream>
#include <utility>

#include "queue.h"

int main() {
  cl_command_queue queue = open_queue();
  {
    gpuwhy::Profile begun("outer");
    gpuwhy::Profile outer(std::move(begun));
    launch_times(queue, "first", 1);
    for (int times = 2; times <= 3; ++times) {
      gpuwhy::Profile inner;
      const gpuwhy::Range range("part");
      launch_times(queue, "second", times);
      std::cout << inner.launches() << ' ';
    }
    std::cout << outer.launches("first") << ' ' << outer.launches("second") << '\n';
  }
  {
    const gpuwhy::Profile unasked;
    launch_times(queue, "first", 10);
  }
  launch_times(queue, "first", 100);
  return clFinish(queue);
}
