// Uses every kind of command, and prints all that a program could learn of a profiler by asking.
#include <unistd.h>

#include "support.h"

enum { kBytes = 4096, kSide = 16 };

static const size_t kOrigin[3] = {0, 0, 0};
static const size_t kSquare[3] = {kSide, kSide, 1};
static char host[kBytes];

#define SHOW_COUNT(get_info, object, name)                                    \
  do {                                                                        \
    cl_uint count = 0;                                                        \
    const cl_int status = get_info(object, name, sizeof count, &count, NULL); \
    printf("%s: status %d, %u\n", #name, status, count);                      \
  } while (0)

static void show_queue(Rig rig, const char* label, cl_command_queue queue) {
  cl_command_queue_properties bits = 0;
  CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
  cl_queue_properties list[8] = {0};
  size_t bytes = 0;
  const cl_int listed = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &bytes);
  if (bytes > 0) CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, bytes, list, NULL));
  printf("%s: properties %lu, list %d %zu [%lx %lx]\n", label, bits, listed, bytes, list[0],
         list[1]);

  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  cl_event event;
  CHECK(clEnqueueNDRangeKernel(queue, rig.kernel, 1, NULL, &kOneItem, NULL, 1, &gate, &event));
  SHOW_COUNT(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(try_launch(queue, rig.kernel, NULL));
  CHECK(clFinish(queue));
  usleep(50000);  // for the driver's threads to drop their own references
  SHOW_COUNT(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
  cl_ulong time = 0;
  printf("profiling: %d\n",
         clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
  CHECK(clReleaseEvent(event));
  CHECK(clReleaseEvent(gate));
  SHOW_COUNT(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
  CHECK(clReleaseCommandQueue(queue));
}

static void show_queues(Rig rig) {
  cl_context context = rig.device.context;
  cl_device_id device = rig.device.device;
  const cl_queue_properties empty[] = {0};
  const cl_queue_properties plain[] = {CL_QUEUE_PROPERTIES, 0, 0};
  const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  const cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES,
                                           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  show_queue(rig, "old", clCreateCommandQueue(context, device, 0, NULL));
  show_queue(rig, "no list", clCreateCommandQueueWithProperties(context, device, NULL, NULL));
  show_queue(rig, "empty", clCreateCommandQueueWithProperties(context, device, empty, NULL));
  show_queue(rig, "plain", clCreateCommandQueueWithProperties(context, device, plain, NULL));
  show_queue(rig, "timed", clCreateCommandQueueWithProperties(context, device, timed, NULL));
  show_queue(rig, "unordered",
             clCreateCommandQueueWithProperties(context, device, unordered, NULL));
}

static void use_buffers(Rig rig) {
  cl_command_queue queue = rig.device.queue;
  cl_mem other = clCreateBufferWithProperties(rig.device.context, NULL, 0, kBytes, NULL, NULL);
  const char pattern = 5;
  CHECK(clEnqueueFillBuffer(queue, other, &pattern, 1, 0, kBytes, 0, NULL, NULL));
  CHECK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, 100, host, 0, NULL, NULL));
  CHECK(clEnqueueWriteBufferRect(queue, other, CL_TRUE, kOrigin, kOrigin, kSquare, 0, 0, 0, 0, host,
                                 0, NULL, NULL));
  CHECK(clEnqueueCopyBuffer(queue, other, rig.data, 0, 64, 1000, 0, NULL, NULL));
  CHECK(clEnqueueCopyBufferRect(queue, rig.data, other, kOrigin, kOrigin, kSquare, 0, 0, 0, 0, 0,
                                NULL, NULL));
  CHECK(clEnqueueMigrateMemObjects(queue, 1, &other, 0, 0, NULL, NULL));
  CHECK(clEnqueueReadBufferRect(queue, other, CL_TRUE, kOrigin, kOrigin, kSquare, 0, 0, 0, 0, host,
                                0, NULL, NULL));
  char* mapped =
      clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_READ, 0, 512, 0, NULL, NULL, NULL);
  printf("buffer: %d\n", mapped[300]);
  CHECK(clEnqueueUnmapMemObject(queue, other, mapped, 0, NULL, NULL));
  CHECK(clFinish(queue));
  CHECK(clReleaseMemObject(other));
}

static void use_images(Rig rig) {
  cl_command_queue queue = rig.device.queue;
  const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape = {
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = kSide, .image_height = kSide};
  cl_mem first = clCreateImage(rig.device.context, 0, &format, &shape, NULL, NULL);
  cl_mem second = clCreateImage2D(rig.device.context, 0, &format, kSide, kSide, 0, NULL, NULL);
  const cl_uint colour[4] = {1, 2, 3, 4};
  CHECK(clEnqueueWriteImage(queue, first, CL_TRUE, kOrigin, kSquare, 0, 0, host, 0, NULL, NULL));
  CHECK(clEnqueueFillImage(queue, first, colour, kOrigin, kSquare, 0, NULL, NULL));
  CHECK(clEnqueueCopyImage(queue, first, second, kOrigin, kOrigin, kSquare, 0, NULL, NULL));
  CHECK(clEnqueueCopyImageToBuffer(queue, second, rig.data, kOrigin, kSquare, 1024, 0, NULL, NULL));
  CHECK(clEnqueueCopyBufferToImage(queue, rig.data, first, 1024, kOrigin, kSquare, 0, NULL, NULL));
  CHECK(clEnqueueReadImage(queue, first, CL_TRUE, kOrigin, kSquare, 0, 0, host, 0, NULL, NULL));
  printf("image: %d\n", host[6]);
  size_t pitch = 0;
  void* mapped = clEnqueueMapImage(queue, first, CL_TRUE, CL_MAP_WRITE, kOrigin, kSquare, &pitch,
                                   NULL, 0, NULL, NULL, NULL);
  CHECK(clEnqueueUnmapMemObject(queue, first, mapped, 0, NULL, NULL));
  CHECK(clFinish(queue));
  CHECK(clReleaseMemObject(first));
  CHECK(clReleaseMemObject(second));
}

static void use_shared_memory(Rig rig) {
  cl_command_queue queue = rig.device.queue;
  void* pointer = clSVMAlloc(rig.device.context, CL_MEM_READ_WRITE, kBytes, 0);
  const char pattern = 9;
  CHECK(clEnqueueSVMMemFill(queue, pointer, &pattern, 1, kBytes, 0, NULL, NULL));
  CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, (char*)pointer + 128, host, 10, 0, NULL, NULL));
  CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, pointer, 20, 0, NULL, NULL));
  CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, pointer, 64, 0, NULL, NULL));
  printf("svm: %d %d\n", host[0], ((char*)pointer)[1]);
  CHECK(clEnqueueSVMUnmap(queue, pointer, 0, NULL, NULL));
  CHECK(clFinish(queue));
  clSVMFree(rig.device.context, pointer);
}

static void use_kernels(Rig rig) {
  cl_kernel all[2];
  CHECK(clCreateKernelsInProgram(rig.program, 2, all, NULL));
  for (int i = 0; i < 2; ++i) {
    set_buffer(all[i], 0, rig.data);
    set_rounds(all[i], 1);
    CHECK(clEnqueueTask(rig.device.queue, all[i], 0, NULL, NULL));
    CHECK(clReleaseKernel(all[i]));
  }
  CHECK(clEnqueueMarkerWithWaitList(rig.device.queue, 0, NULL, NULL));
  CHECK(clEnqueueBarrierWithWaitList(rig.device.queue, 0, NULL, NULL));
  CHECK(clFinish(rig.device.queue));
}

int main(void) {
  const Rig rig = open_rig();
  launch_and_wait(rig);
  show_queues(rig);
  use_buffers(rig);
  use_images(rig);
  use_shared_memory(rig);
  use_kernels(rig);
  usleep(50000);
  SHOW_COUNT(clGetContextInfo, rig.device.context, CL_CONTEXT_REFERENCE_COUNT);
  SHOW_COUNT(clGetMemObjectInfo, rig.data, CL_MEM_REFERENCE_COUNT);
  SHOW_COUNT(clGetKernelInfo, rig.kernel, CL_KERNEL_REFERENCE_COUNT);
  return 0;
}
