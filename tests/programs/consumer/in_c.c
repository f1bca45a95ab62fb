#define CL_TARGET_OPENCL_VERSION 110
#include <gpuwhy/bounded_queue.h>

#include "queue.h"

int main(void) {
  cl_command_queue queue = open_queue();
  gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(queue, 10);
  for (int step = 0; step < 100; ++step) {
    if (gpuwhy_bounded_queue_step(&bound) != CL_SUCCESS) return 1;
  }
  gpuwhy_bounded_queue_release(&bound);
  return clFinish(queue);
}
