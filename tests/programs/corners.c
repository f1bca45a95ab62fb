// Uses of OpenCL that the specification allows and that few programs make.
#include <stdatomic.h>
#include <unistd.h>

#include "support.h"

enum { kLarge = 64 << 20, kBlock = 4 << 20 };

static cl_program program_from(Rig rig, const char* source) {
  return clCreateProgramWithSource(rig.device.context, 1, &source, NULL, NULL);
}

// Holds up what is enqueued after it.
static cl_event close_gate(Device device) {
  cl_event gate = clCreateUserEvent(device.context, NULL);
  CHECK(clEnqueueBarrierWithWaitList(device.queue, 1, &gate, NULL));
  return gate;
}

static void open_gate(cl_event gate) {
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clReleaseEvent(gate));
}

static atomic_int g_has_ended;
static void note_end(cl_context context, void* data) {
  (void)context, (void)data;
  g_has_ended = 1;
}

// The queue holds the context's last reference, and its command the queue's.
static void context_ends_last(Rig rig) {
  (void)rig;
  const Device other = open_device();
  const int zero = 0;
  cl_mem data = create_zeroed_buffer(other, kBlock);
  cl_event gate = close_gate(other);
  CHECK(clEnqueueFillBuffer(other.queue, data, &zero, sizeof zero, 0, kBlock, 0, NULL, NULL));
  CHECK(clSetContextDestructorCallback(other.context, note_end, NULL));
  CHECK(clReleaseContext(other.context));
  CHECK(clReleaseMemObject(data));
  CHECK(clReleaseCommandQueue(other.queue));
  open_gate(gate);
  for (int nap = 0; nap < 5000 && !g_has_ended; ++nap) usleep(1000);
  printf("%d\n", g_has_ended);
}

// It prints nothing if the driver has no command buffers.
static void command_buffer(Rig rig) {
  cl_platform_id platform = NULL;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  void* (*create)(cl_uint, const cl_command_queue*, const void*, cl_int*) = NULL;
  cl_int (*finalize)(void*) = NULL;
  cl_int (*run)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*, cl_event*) = NULL;
  *(void**)&create = clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
  *(void**)&finalize =
      clGetExtensionFunctionAddressForPlatform(platform, "clFinalizeCommandBufferKHR");
  *(void**)&run = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
  if (create == NULL || finalize == NULL || run == NULL) return;
  void* buffer = create(1, &rig.device.queue, NULL, NULL);
  CHECK(finalize(buffer));
  printf("%d\n", run(0, NULL, buffer, 0, NULL, NULL));
  CHECK(clFinish(rig.device.queue));
}

static void drop_program(cl_program program, void* data) {
  (void)data;
  CHECK(clReleaseProgram(program));
}

static void release_in_build_callback(Rig rig) {
  CHECK(clBuildProgram(program_from(rig, "kernel void k() {}"), 0, NULL, NULL, drop_program, NULL));
}

static void compile_with(Rig rig, int headers_differ) {
  for (int round = 0; round < 4; ++round) {
    char text[32];
    snprintf(text, sizeof text, "#define N %d\n", headers_differ ? round : 0);
    const char* name = "n.h";
    cl_program header = program_from(rig, text);
    cl_program program =
        program_from(rig, "#include \"n.h\"\nkernel void k(global int* x) { *x = N; }");
    CHECK(clCompileProgram(program, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    CHECK(clReleaseProgram(program) | clReleaseProgram(header));
  }
}
static void other_headers(Rig rig) { compile_with(rig, 1); }
static void same_headers(Rig rig) { compile_with(rig, 0); }

static void specialise(Rig rig, int values_differ) {
  // SPIR-V: an empty kernel "k", and one 32-bit specialisation constant, whose id is 0.
  // clang-format off
  static const cl_uint kCode[] = {
      0x07230203, 0x10000, 0, 7, 0,
      0x20011, 4,  0x20011, 6,  0x3000e, 2, 2,  0x4000f, 6, 1, 'k',  0x40047, 5, 1, 0,
      0x20013, 2,  0x30021, 3, 2,  0x40015, 4, 32, 0,  0x40032, 4, 5, 0,
      0x50036, 2, 1, 0, 3,  0x200f8, 6,  0x100fd,  0x10038};
  // clang-format on
  for (int round = 0; round < 12; ++round) {
    const int value = values_differ ? round : 0;
    cl_program program = clCreateProgramWithIL(rig.device.context, kCode, sizeof kCode, NULL);
    CHECK(clSetProgramSpecializationConstant(program, 0, sizeof value, &value));
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CHECK(clReleaseProgram(program));
  }
}
static void other_constants(Rig rig) { specialise(rig, 1); }
static void same_constants(Rig rig) { specialise(rig, 0); }

static void frees_wait_in_queue(Rig rig) {
  cl_event gate = close_gate(rig.device);
  for (int round = 0; round < 20; ++round) {
    void* blocks[2];
    for (int i = 0; i < 2; ++i) blocks[i] = clSVMAlloc(rig.device.context, 0, kBlock, 0);
    CHECK(clEnqueueSVMFree(rig.device.queue, 2, blocks, NULL, NULL, 0, NULL, NULL));  // @svm-free
  }
  open_gate(gate);
  launch_and_wait(rig);
}

static void frees_fail(Rig rig) {
  for (int round = 0; round < 20; ++round) {
    void* block = clSVMAlloc(rig.device.context, 0, kBlock, 0);  // @svm-kept
    clEnqueueSVMFree(rig.device.queue, 1, &block, NULL, NULL, 1, NULL, NULL);
    launch_and_wait(rig);
  }
}

static void do_nothing(void* arguments) { (void)arguments; }

static cl_mem large_buffer(Rig rig) {
  return clCreateBuffer(rig.device.context, 0, kLarge, NULL, NULL);
}

// No other command is given these buffers.
static void buffers_in_lists(Rig rig) {
  cl_mem given[] = {rig.data, large_buffer(rig)};
  const void* places[] = {&given[0], &given[1]};
  CHECK(clEnqueueNativeKernel(rig.device.queue, do_nothing, given, sizeof given, 2, given, places,
                              0, NULL, NULL));
  cl_mem moved[] = {rig.data, large_buffer(rig)};
  CHECK(clEnqueueMigrateMemObjects(rig.device.queue, 2, moved, 0, 0, NULL, NULL));
  launch_and_wait(rig);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(context_ends_last),
                                SCENARIO(command_buffer),
                                SCENARIO(release_in_build_callback),
                                SCENARIO(other_headers),
                                SCENARIO(same_headers),
                                SCENARIO(other_constants),
                                SCENARIO(same_constants),
                                SCENARIO(frees_wait_in_queue),
                                SCENARIO(frees_fail),
                                SCENARIO(buffers_in_lists)};
  return RUN_SCENARIO(scenarios);
}
