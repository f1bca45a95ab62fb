// Launches 100 kernels on each device of each platform, from two threads that share one queue.
#include <pthread.h>

#include "support.h"

static void* launch_fifty(void* shared) {
  const Rig* rig = shared;
  for (int i = 0; i < 50; ++i) CHECK(try_launch(rig->device.queue, rig->kernel, NULL));
  CHECK(clFinish(rig->device.queue));
  return NULL;
}

static void use(cl_device_id id) {
  Rig rig = {.device = {id, clCreateContext(NULL, 1, &id, NULL, NULL, NULL), NULL}};
  rig.device.queue = clCreateCommandQueue(rig.device.context, id, 0, NULL);
  rig.kernel = create_kernel(build_program(rig.device, "kernel void idle() {}"), "idle");
  pthread_t other;
  pthread_create(&other, NULL, launch_fifty, &rig);
  launch_fifty(&rig);
  pthread_join(other, NULL);
}

int main(void) {
  cl_platform_id platforms[8] = {NULL};
  CHECK(clGetPlatformIDs(8, platforms, NULL));
  int used = 0;
  for (int i = 0; i < 8 && platforms[i]; ++i) {
    cl_device_id devices[8] = {NULL};
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 8, devices, NULL);
    for (int j = 0; j < 8 && devices[j]; ++j, ++used) use(devices[j]);
  }
  printf("%d\n", used);
  return 0;
}
