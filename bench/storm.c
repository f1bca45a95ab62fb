// Launches an empty kernel argv[1] times, in a window of 1,000. Prints the processor seconds that
// the launches took and the process's peak RSS in bytes.
// With --floor it also does the least that any tool must which times calls and commands: it
// switches on the queue's profiling, and reads the clock around each launch.
#include <time.h>

#include "example.h"
#include "own_memory.h"

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  const long launches = argc > 1 ? atol(argv[1]) : 0;
  Device device = open_device();
  const int at_floor = has_argument(argc, argv, "--floor");
  if (at_floor) {
    device.queue =
        clCreateCommandQueue(device.context, device.device, CL_QUEUE_PROFILING_ENABLE, NULL);
  }
  cl_kernel kernel = create_kernel(build_program(device, "kernel void empty() {}"), "empty");
  cl_event previous;
  CHECK(clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, &previous));
  CHECK(clFinish(device.queue));

  const double start = cpu_seconds();
  for (long launch = 1; launch < launches; ++launch) {
    cl_event mark = NULL;
    cl_event* event = launch % 1000 == 0 ? &mark : NULL;
    struct timespec time;
    if (at_floor) clock_gettime(CLOCK_MONOTONIC, &time);
    CHECK(clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, event));
    if (at_floor) clock_gettime(CLOCK_MONOTONIC, &time);
    if (!mark) continue;
    CHECK(clWaitForEvents(1, &previous));
    CHECK(clReleaseEvent(previous));
    previous = mark;
  }
  CHECK(clFinish(device.queue));
  printf("%.6f %ld\n", cpu_seconds() - start, own_memory_bytes("VmHWM:"));
  return 0;
}
