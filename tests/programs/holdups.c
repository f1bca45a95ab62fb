// Loops that are held up by something that resembles another cause.
#include <pthread.h>
#include <unistd.h>

#include "support.h"

static pthread_mutex_t g_mutex = PTHREAD_MUTEX_INITIALIZER;

static void* monitor(void* unused) {
  for (;;) {
    pthread_mutex_lock(&g_mutex);
    usleep(20000);
    pthread_mutex_unlock(&g_mutex);
    usleep(200);
  }
  return unused;
}

static void behind_a_lock(Rig rig) {
  pthread_t thread;
  pthread_create(&thread, NULL, monitor, NULL);
  set_rounds(rig.kernel, 1000000);
  for (int step = 0; step < 60; ++step) {
    launch_and_wait(rig);
    pthread_mutex_lock(&g_mutex);  // @takes-lock
    pthread_mutex_unlock(&g_mutex);
  }
}

static void new_buffer_in_each_step(Rig rig) {
  static char values[16 << 20];
  set_rounds(rig.kernel, 1000000);
  for (int step = 0; step < 150; ++step) {
    values[0] = (char)step;
    cl_mem buffer =
        clCreateBuffer(rig.device.context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    set_buffer(rig.kernel, 0, buffer);
    launch_and_wait(rig);
    CHECK(clReleaseMemObject(buffer));
  }
}

// PoCL generates code when it is asked for the binary. The time in the source defeats its cache.
static void compile_new_kernels(Device device) {
  char source[4096];
  size_t length = 0;
  for (int kernel = 0; kernel < 30; ++kernel) {
    length += (size_t)snprintf(source + length, sizeof source - length,
                               "kernel void k%d(global long* x) { *x = %ld + %d; }", kernel,
                               (long)time(NULL), getpid());
  }
  size_t bytes = 0;
  CHECK(clGetProgramInfo(build_program(device, source), CL_PROGRAM_BINARY_SIZES, sizeof bytes,
                         &bytes, NULL));
}

static void compiles_once_midway(Rig rig) {
  set_rounds(rig.kernel, 200000);
  for (int step = 0; step < 4000; ++step) {
    launch_and_wait(rig);
    if (step == 100) compile_new_kernels(rig.device);
  }
}

static void* complete_later(void* event) {
  sleep(2);
  CHECK(clSetUserEventStatus(event, CL_COMPLETE));
  return NULL;
}

// The device is idle in a long wait before the loop, but busy in the loop's own waits.
static void sleeps_after_a_launch(Rig rig) {
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  pthread_t thread;
  launch_and_wait(rig);
  pthread_create(&thread, NULL, complete_later, gate);
  CHECK(clEnqueueBarrierWithWaitList(rig.device.queue, 1, &gate, NULL));
  launch_and_wait(rig);
  set_rounds(rig.kernel, 1000000);
  for (int step = 0; step < 600; ++step) {
    CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
    if (step % 200 == 100) usleep(200000);
    CHECK(clFinish(rig.device.queue));
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(behind_a_lock), SCENARIO(new_buffer_in_each_step),
                                SCENARIO(compiles_once_midway), SCENARIO(sleeps_after_a_launch)};
  return RUN_SCENARIO(scenarios);
}
