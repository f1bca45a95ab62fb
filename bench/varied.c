// The patterns of varied.h, in OpenCL. usage: varied LAUNCHES LOOPS_FOR_EACH_UNIT
#include "varied.h"

#include "example.h"

static Device g_device;
static cl_kernel g_kernels[kKernels];
static int g_loops;

static void launch_varied(Kernel kernel, int units) {
  const cl_int loops = units * g_loops;
  CHECK(clSetKernelArg(g_kernels[kernel], 1, sizeof loops, &loops));
  launch(g_device, g_kernels[kernel], 1, NULL);
}

static void wait_for_device(void) { CHECK(clFinish(g_device.queue)); }

#define NAME(name) #name,
#define SOURCE(name)                 \
  "kernel void " #name               \
  "(global float* out, int loops) {" \
  "  float x = *out; while (loops-- > 0) x = x * 0.5f + 1; *out = x; }"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  g_loops = atoi(argv[2]);
  g_device = open_device();
  cl_program program = build_program(g_device, VARIED_KERNELS(SOURCE));
  cl_mem out = create_zeroed_buffer(g_device, sizeof(float));
  const char* names[] = {VARIED_KERNELS(NAME)};
  for (int kernel = 0; kernel < kKernels; ++kernel) {
    g_kernels[kernel] = create_kernel(program, names[kernel]);
    set_buffer(g_kernels[kernel], 0, out);
  }
  run_patterns(atol(argv[1]));
  return 0;
}
