// Loops that upload much the same bytes at each pass. usage: uploads SCENARIO
#include "example.h"

enum { kPasses = 40, kBytes = 16 << 20 };

int main(int argc, char** argv) {
  const Device device = open_device();
  cl_program program = build_program(device,
                                     "kernel void read(global const int* table) {}"
                                     "kernel void write(global int* table) { ++*table; }");
  cl_kernel kernel = create_kernel(program, has_argument(argc, argv, "reset") ? "write" : "read");
  cl_mem table = create_zeroed_buffer(device, 2 * kBytes);
  char* host = calloc(kBytes, 1);
  set_buffer(kernel, 0, table);
  for (int pass = 0; pass < kPasses; ++pass) {
    size_t offset = 0;
    if (has_argument(argc, argv, "one_element")) ++host[12345];
    if (has_argument(argc, argv, "alternating")) host[0] = (char)(pass % 2);
    if (has_argument(argc, argv, "halves")) offset = pass % 2 * kBytes;
    if (has_argument(argc, argv, "other_places")) offset = pass % 2 * 64;
    if (has_argument(argc, argv, "filled")) {
      CHECK(clEnqueueFillBuffer(device.queue, table, &pass, sizeof pass, 0, 64, 0, NULL, NULL));
    }
    if (has_argument(argc, argv, "gated")) {
      cl_event gate = clCreateUserEvent(device.context, NULL);
      CHECK(clEnqueueWriteBuffer(device.queue, table, CL_FALSE, 0, kBytes, host, 1, &gate, NULL));
      host[0] = (char)pass;
      CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
      finish(device);
      host[0] = 0;
      continue;
    }
    CHECK(clEnqueueWriteBuffer(device.queue, table, CL_TRUE, offset, kBytes, host, 0, NULL, NULL));
    launch(device, kernel, 1, NULL);
  }
  finish(device);
  free(host);
  return 0;
}
