// Uploads a table of cross-sections at every step, though it never changes. With --fixed, it does
// so once.
#include "../example.h"

enum { kSteps = 100, kEntries = 8 << 20 };

static const char* const kSource =
    "kernel void absorb(global const float* table, global float* dose) { *dose += table[7]; }";

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  const size_t bytes = kEntries * sizeof(cl_float);
  cl_float* table = malloc(bytes);
  for (int i = 0; i < kEntries; ++i) table[i] = (cl_float)i;
  cl_mem on_device = create_zeroed_buffer(device, bytes);
  cl_kernel absorb = create_kernel(build_program(device, kSource), "absorb");
  set_buffer(absorb, 0, on_device);
  set_buffer(absorb, 1, create_zeroed_buffer(device, sizeof(cl_float)));
  launch(device, absorb, 1, NULL);

  const double start_s = finish(device);
  for (int step = 0; step < kSteps; ++step) {
    if (!fixed || step == 0) {
      CHECK(clEnqueueWriteBuffer(device.queue, on_device, CL_TRUE, 0, bytes, table, 0, NULL, NULL));
    }
    launch(device, absorb, 1, NULL);
  }
  print_loop_time(device, start_s);
  free(table);
  return 0;
}
