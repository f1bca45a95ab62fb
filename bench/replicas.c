// usage: replicas SWEEPS [--window]
// Two kernels a sweep for each of 4,000 replicas, which never waits or else keeps a hand-written
// window of 1,000. Prints the loop's seconds, the growth of RSS by its last enqueue, and a
// checksum.
#include "example.h"
#include "own_memory.h"

enum { kReplicas = 4000, kWindow = 1000 };

static const char* const kSource =
    "kernel void flip(global uint* spins, int replica) { uint x = spins[replica] + replica;"
    "  for (int i = 0; i < 6000; ++i) x = (x ^ (x >> 13)) * 1103515245u + 1u;"
    "  spins[replica] = x; }"
    "kernel void measure(global uint* spins, int replica) { spins[replica] += replica; }";

int main(int argc, char** argv) {
  const long launches = 2L * kReplicas * (argc > 1 ? strtol(argv[1], NULL, 10) : 0);
  const int has_window = has_argument(argc, argv, "--window");
  const Device device = open_device();
  cl_program program = build_program(device, kSource);
  cl_kernel kernels[] = {create_kernel(program, "flip"), create_kernel(program, "measure")};
  cl_mem spins = create_zeroed_buffer(device, kReplicas * sizeof(cl_uint));
  set_buffer(kernels[0], 0, spins);
  set_buffer(kernels[1], 0, spins);

  const long start_bytes = own_memory_bytes("VmRSS:");
  const double start_s = finish(device);
  cl_event previous = NULL;
  for (long n = 0; n < launches; ++n) {
    const int replica = (int)(n / 2 % kReplicas);
    CHECK(clSetKernelArg(kernels[n % 2], 1, sizeof replica, &replica));
    cl_event mark = NULL;
    CHECK(clEnqueueNDRangeKernel(device.queue, kernels[n % 2], 1, NULL, &kOneItem, NULL, 0, NULL,
                                 has_window && n % kWindow == 0 ? &mark : NULL));
    if (mark && previous) {
      CHECK(clWaitForEvents(1, &previous));
      CHECK(clReleaseEvent(previous));
    }
    if (mark) previous = mark;
  }
  const long grown_bytes = own_memory_bytes("VmRSS:") - start_bytes;
  const double loop_s = finish(device) - start_s;

  static cl_uint result[kReplicas];
  CHECK(clEnqueueReadBuffer(device.queue, spins, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
  cl_uint checksum = 0;
  for (int i = 0; i < kReplicas; ++i) checksum = 31 * checksum + result[i];
  printf("%.3f %ld %u\n", loop_s, grown_bytes, checksum);
  return 0;
}
