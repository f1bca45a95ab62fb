// Monte Carlo sweeps that allocate nothing in their loop, yet take ever more host memory: a
// queue-backlog. With --fixed, a window of 1,000 launches keeps the memory flat. So does
// `gpuwhy run --fix backlog`, with no change to the program.
#define CL_TARGET_OPENCL_VERSION 120
#include <gpuwhy/bounded_queue.h>

#include "example.h"

enum { kReplicas = 2000, kSweeps = 25, kWindow = 1000 };

static const char* const kSource =
    "kernel void sweep(global uint* spins, int replica) {"
    "  uint state = spins[replica] + replica;"
    "  for (int flip = 0; flip < 40000; ++flip) state = (state ^ (state >> 13)) * 1103515245u + 1u;"
    "  spins[replica] = state; }"
    "kernel void tally(global uint* spins, int replica) { spins[replica] += "
    "popcount(spins[replica]); }";

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  cl_program program = build_program(device, kSource);
  cl_kernel kernels[] = {create_kernel(program, "sweep"), create_kernel(program, "tally")};
  cl_mem spins = create_zeroed_buffer(device, kReplicas * sizeof(cl_uint));

  gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(device.queue, kWindow);
  for (int launch = 0; launch < 2 * kReplicas * kSweeps; ++launch) {
    cl_kernel kernel = kernels[launch % 2];
    const int replica = launch / 2 % kReplicas;
    set_buffer(kernel, 0, spins);
    CHECK(clSetKernelArg(kernel, 1, sizeof replica, &replica));
    CHECK(clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, NULL));
    if (fixed) CHECK(gpuwhy_bounded_queue_step(&bound));
  }
  gpuwhy_bounded_queue_release(&bound);

  cl_uint first = 0;
  CHECK(clEnqueueReadBuffer(device.queue, spins, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
  printf("replica 0 ended in state %u\n", first);
  return 0;
}
