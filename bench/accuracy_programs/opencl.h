// A worker on OpenCL, with a queue and kernels of its own.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

static const char* g_source =
    "#define KERNEL(name) kernel void name(global uint* a) { a[0] += 1; }\n"
    "KERNEL(k0) KERNEL(k1) KERNEL(k2) KERNEL(k3) KERNEL(k4)";
static const size_t kOneItem = 1;
static cl_device_id g_device;
static cl_context g_context;
static cl_program g_program;

typedef struct {
  unsigned random;
  cl_command_queue queue;
  cl_kernel kernels[kKernels];
  cl_mem data;
  cl_mem mapped;
} Worker;

static inline void open_device(void) {
  cl_platform_id platform;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &g_device, NULL));
  g_context = clCreateContext(NULL, 1, &g_device, NULL, NULL, NULL);
  g_program = clCreateProgramWithSource(g_context, 1, &g_source, NULL, NULL);
  CHECK(clBuildProgram(g_program, 1, &g_device, NULL, NULL, NULL));
}

static inline void close_device(void) {
  CHECK(clReleaseProgram(g_program));
  CHECK(clReleaseContext(g_context));
}

static inline void open_worker(Worker* worker, size_t data_bytes) {
  worker->queue = clCreateCommandQueue(g_context, g_device, 0, NULL);
  worker->data = clCreateBuffer(g_context, 0, data_bytes, NULL, NULL);
  worker->mapped = clCreateBuffer(g_context, 0, kPageBytes, NULL, NULL);
  for (int i = 0; i < kKernels; ++i) {
    worker->kernels[i] = clCreateKernel(g_program, (char[]){'k', '0' + i, 0}, NULL);
    CHECK(clSetKernelArg(worker->kernels[i], 0, sizeof(cl_mem), &worker->data));
  }
}

static inline void close_worker(Worker* worker) {
  for (int i = 0; i < kKernels; ++i) CHECK(clReleaseKernel(worker->kernels[i]));
  CHECK(clReleaseMemObject(worker->data));
  CHECK(clReleaseMemObject(worker->mapped));
  CHECK(clReleaseCommandQueue(worker->queue));
}

static inline void finish(Worker* worker) { CHECK(clFinish(worker->queue)); }

// A macro, so that the enqueue is on the generated program's line.
#define ENQUEUE(queue, kernel, event) \
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, event))
#define LAUNCH(worker, kernel) ENQUEUE((worker)->queue, (worker)->kernels[kernel], NULL)

static inline void set_buffer(cl_kernel kernel, cl_mem buffer) {
  CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
}

static inline void launch_on(Worker* worker, int kernel, cl_mem buffer) {
  set_buffer(worker->kernels[kernel], buffer);
  LAUNCH(worker, kernel);
  set_buffer(worker->kernels[kernel], worker->data);
}

static inline void read_part(Worker* worker, void* block, size_t offset, size_t bytes) {
  CHECK(clEnqueueReadBuffer(worker->queue, worker->data, CL_TRUE, offset, bytes, block, 0, 0, 0));
}
static inline void upload(Worker* worker, cl_mem target, void* block, size_t bytes) {
  CHECK(clEnqueueWriteBuffer(worker->queue, target, CL_TRUE, 0, bytes, block, 0, NULL, NULL));
}

static inline size_t largest_buffer(void) {
  cl_ulong bytes = 0;
  CHECK(clGetDeviceInfo(g_device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof bytes, &bytes, NULL));
  return bytes;
}

// Holds a queue to a share of the host's pace, however busy the machine is and at no cost in CPU
// time: now and then the queue gets a barrier, which opens only when the host is that far ahead.
enum { kGates = 20 };
typedef struct {
  int closed;
  int opened;
  cl_event gates[kGates + 1];
} Brake;

static inline void release_brake(Brake* brake, double share) {
  for (; brake->opened + 1 <= share * brake->closed; ++brake->opened) {
    CHECK(clSetUserEventStatus(brake->gates[brake->opened], CL_COMPLETE));
    CHECK(clReleaseEvent(brake->gates[brake->opened]));
  }
}

static inline void apply_brake(Worker* worker, Brake* brake, int step, int steps, double share) {
  if (step % (steps / kGates + 1) != 0) return;
  cl_event* gate = &brake->gates[brake->closed++];
  *gate = clCreateUserEvent(g_context, NULL);
  CHECK(clEnqueueBarrierWithWaitList(worker->queue, 1, gate, NULL));
  release_brake(brake, share);
}
