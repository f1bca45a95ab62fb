// Shared by the programs that the end-to-end tests trace. A comment such as "@leak" marks a line
// that a test expects a finding to name.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "example.h"

// A device, with a kernel that is ready to launch on a small buffer.
typedef struct {
  Device device;
  cl_program program;
  cl_kernel kernel;
  cl_mem data;
} Rig;

static inline void set_rounds(cl_kernel kernel, int rounds) {
  CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
}

static inline cl_kernel create_ready_kernel(Rig rig, const char* name) {
  cl_kernel kernel = create_kernel(rig.program, name);
  set_buffer(kernel, 0, rig.data);
  set_rounds(kernel, 1);
  return kernel;
}

static inline Rig open_rig(void) {
  Rig rig = {.device = open_device()};
  rig.program = build_program(rig.device,
                              "kernel void work(global uint* a, int rounds) { uint x = a[1];"
                              "  for (int i = 0; i < rounds; ++i) x = (x ^ (x >> 7)) * 69069u + 1u;"
                              "  a[1] = x; a[0] += 1; }"
                              "kernel void prepare(global uint* a, int rounds) { a[2] = rounds; }");
  rig.data = create_zeroed_buffer(rig.device, 1 << 18);
  rig.kernel = create_ready_kernel(rig, "work");
  return rig;
}

static inline cl_int try_launch(cl_command_queue queue, cl_kernel kernel, cl_event* event) {
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL,
                                event);  // @launch
}

static inline void launch_and_wait(Rig rig) {
  CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
  CHECK(clFinish(rig.device.queue));
}

typedef struct {
  const char* name;
  void (*run)(Rig);
} Scenario;

// Runs the scenario that the first argument names.
static inline int run_scenario(int argc, char** argv, const Scenario* scenarios, size_t count) {
  for (size_t i = 0; argc > 1 && i < count; ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0) continue;
    scenarios[i].run(open_rig());
    return 0;
  }
  fprintf(stderr, "no such scenario\n");
  return 2;
}
#define SCENARIO(name) \
  { #name, name }
#define RUN_SCENARIO(scenarios) \
  run_scenario(argc, argv, scenarios, sizeof(scenarios) / sizeof(Scenario))
