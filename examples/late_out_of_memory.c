// For a GPU: keeps a level of detail on the device for each pass until there is no room for the
// next. NVIDIA's driver creates every buffer without complaint, and fails the launch that first
// uses one. With --fixed, each level is released when the next has been made from it.
#include "example.h"

enum { kLevels = 10 };

static const char* const kSource =
    "kernel void refine(global const int* coarse, global int* fine) { fine[0] = coarse[0] + 1; }";

int main(int argc, char** argv) {
  const Device device = open_device();
  cl_kernel refine = create_kernel(build_program(device, kSource), "refine");
  cl_ulong memory_bytes = 0;
  CHECK(clGetDeviceInfo(device.device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory_bytes,
                        &memory_bytes, NULL));

  cl_mem coarse = create_zeroed_buffer(device, sizeof(cl_int));
  for (int level = 0; level < kLevels; ++level) {
    cl_int status;
    cl_mem fine =
        clCreateBuffer(device.context, CL_MEM_READ_WRITE, memory_bytes / 6, NULL, &status);
    CHECK(status);
    set_buffer(refine, 0, coarse);
    set_buffer(refine, 1, fine);
    CHECK(clEnqueueNDRangeKernel(device.queue, refine, 1, NULL, &kOneItem, NULL, 0, NULL, NULL));
    CHECK(clFinish(device.queue));
    if (has_argument(argc, argv, "--fixed")) CHECK(clReleaseMemObject(coarse));
    coarse = fine;
  }
  printf("refined %d levels\n", kLevels);
  return 0;
}
