// Faults that users of other projects have reported, in OpenCL. test_reported_bugs.py credits each
// report. usage: reported_opencl SCENARIO [--fixed]
#include "support.h"

static int g_fixed;

// Two kernels, of which the second waits for the first. The caller is given the second's event.
static cl_event dot_product(Rig rig, cl_kernel sum) {
  cl_command_queue queue = rig.device.queue;
  cl_event multiplied;
  cl_event summed;
  CHECK(clEnqueueNDRangeKernel(queue, rig.kernel, 1, NULL, &kOneItem, NULL, 0, NULL,
                               &multiplied));  // @inner-event
  CHECK(clEnqueueNDRangeKernel(queue, sum, 1, NULL, &kOneItem, NULL, 1, &multiplied, &summed));
  if (g_fixed) CHECK(clReleaseEvent(multiplied));
  return summed;
}

static void event_between_kernels(Rig rig) {
  cl_kernel sum = create_ready_kernel(rig, "prepare");
  for (int iteration = 0; iteration < 100; ++iteration) {
    cl_event done = dot_product(rig, sum);
    CHECK(clWaitForEvents(1, &done));
    CHECK(clReleaseEvent(done));
  }
}

// A library keeps a program for each context that it has seen, and so keeps the context too.
static void cache_outlives_contexts(Rig rig) {
  const char* source = "kernel void routine() {}";
  for (int request = 0; request < 100; ++request) {
    cl_context context = clCreateContext(NULL, 1, &rig.device.device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, rig.device.device, 0, NULL);
    cl_mem matrix = clCreateBuffer(context, 0, sizeof request, NULL, NULL);
    cl_program cached = clCreateProgramWithSource(context, 1, &source, NULL, NULL);  // @cached
    CHECK(clEnqueueWriteBuffer(queue, matrix, CL_TRUE, 0, sizeof request, &request, 0, NULL, NULL));
    CHECK(clReleaseMemObject(matrix));
    CHECK(clReleaseCommandQueue(queue));
    if (g_fixed) CHECK(clReleaseProgram(cached));
    CHECK(clReleaseContext(context));
  }
}

// Each of a few long tasks loads its own set of programs.
static void code_for_each_task(Rig rig) {
  const char* source = "kernel void stage() {}";
  cl_context context = rig.device.context;
  for (int task = 0; task < 5; ++task) {
    cl_program programs[36];
    for (int i = 0; i < 36; ++i) {
      programs[i] = clCreateProgramWithSource(context, 1, &source, NULL, NULL);  // @task-code
    }
    for (int step = 0; step < 300; ++step) launch_and_wait(rig);
    for (int i = 0; g_fixed && i < 36; ++i) CHECK(clReleaseProgram(programs[i]));
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(event_between_kernels), SCENARIO(cache_outlives_contexts),
                                SCENARIO(code_for_each_task)};
  g_fixed = has_argument(argc, argv, "--fixed");
  return RUN_SCENARIO(scenarios);
}
