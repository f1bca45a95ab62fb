// A helper that builds its kernel each time that it is called. With --fixed, it keeps the kernel.
#include "../example.h"

enum { kSteps = 20, kCells = 1024 };

static const char* const kSource =
    "kernel void decay(global float* x) { x[get_global_id(0)] *= 0.9f; }";

static void decay(Device device, cl_mem cells, int keeps_kernel) {
  static cl_kernel kernel = NULL;
  if (!kernel || !keeps_kernel) {
    if (kernel) CHECK(clReleaseKernel(kernel));
    cl_program program = build_program(device, kSource);
    kernel = create_kernel(program, "decay");
    CHECK(clReleaseProgram(program));
  }
  set_buffer(kernel, 0, cells);
  launch(device, kernel, kCells, NULL);
}

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  cl_mem cells = create_zeroed_buffer(device, kCells * sizeof(cl_float));
  decay(device, cells, fixed);

  const double start_s = finish(device);
  for (int step = 0; step < kSteps; ++step) decay(device, cells, fixed);
  print_loop_time(device, start_s);
  return 0;
}
