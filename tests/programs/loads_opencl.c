// Links no OpenCL, and opens the loader itself, with RTLD_DEEPBIND if asked. Launches 25 kernels.
#define _GNU_SOURCE
#include <dlfcn.h>

#include "support.h"

#define CALL(name, ...) ((__typeof__(name)*)dlsym(loader, #name))(__VA_ARGS__)

int main(int argc, char** argv) {
  if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs")) return 9;  // a profiler must not add one
  void* loader =
      dlopen("libOpenCL.so.1", RTLD_NOW | (has_argument(argc, argv, "deep") ? RTLD_DEEPBIND : 0));
  cl_platform_id platform;
  cl_device_id device;
  CHECK(CALL(clGetPlatformIDs, 1, &platform, NULL));
  CHECK(CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = CALL(clCreateContext, NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = CALL(clCreateCommandQueue, context, device, 0, NULL);
  const char* source = "kernel void idle() {}";
  cl_program program = CALL(clCreateProgramWithSource, context, 1, &source, NULL, NULL);
  CHECK(CALL(clBuildProgram, program, 1, &device, NULL, NULL, NULL));
  cl_kernel kernel = CALL(clCreateKernel, program, "idle", NULL);
  for (int i = 0; i < 25; ++i) {
    CHECK(CALL(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, NULL));
  }
  CHECK(CALL(clFinish, queue));
  return 0;
}
