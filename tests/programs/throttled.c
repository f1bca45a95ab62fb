// Programs for --fix backlog. Each prints how many of its launches have run. Most would hang if an
// enqueue simply waited for room.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support.h"

enum { kLaunches = 30000, kGated = 3000, kRounds = 10000 };

static pthread_mutex_t g_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int g_callbacks;

static void launch_many(cl_command_queue queue, cl_kernel kernel, int launches) {
  for (int i = 0; i < launches; ++i) CHECK(try_launch(queue, kernel, NULL));
}

static void launch_after(Rig rig, cl_event gate) {
  CHECK(clEnqueueNDRangeKernel(rig.device.queue, rig.kernel, 1, NULL, &kOneItem, NULL, 1, &gate,
                               NULL));
}

static void print_count(Rig rig) {
  cl_uint count = 0;
  CHECK(clFinish(rig.device.queue));
  CHECK(clEnqueueReadBuffer(rig.device.queue, rig.data, CL_TRUE, 0, sizeof count, &count, 0, NULL,
                            NULL));
  printf("%u\n", count);
}

// With a kernel that is compiled, and slower than an enqueue.
static Rig warmed(Rig rig) {
  launch_and_wait(rig);
  set_rounds(rig.kernel, kRounds);
  return rig;
}

static cl_command_queue another_queue(Rig rig, cl_command_queue_properties properties) {
  cl_int status;
  cl_command_queue queue =
      clCreateCommandQueue(rig.device.context, rig.device.device, properties, &status);
  CHECK(status);
  return queue;
}

static void storm(Rig rig) {
  launch_many(rig.device.queue, warmed(rig).kernel, kLaunches);
  print_count(rig);
}

static void* launch_half(void* rig) {
  launch_many(((Rig*)rig)->device.queue, ((Rig*)rig)->kernel, kLaunches / 2);
  return NULL;
}

static void shared_queue(Rig rig) {
  pthread_t other;
  rig = warmed(rig);
  pthread_create(&other, NULL, launch_half, &rig);
  launch_half(&rig);
  pthread_join(other, NULL);
  print_count(rig);
}

// The first command waits until all the others have run.
static void out_of_order(Rig rig) {
  rig = warmed(rig);
  rig.device.queue = another_queue(rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  launch_after(rig, gate);
  cl_kernel slow =
      create_kernel(build_program(rig.device,
                                  "kernel void slow(int rounds) { volatile uint x = 1; for (int i "
                                  "= 0; i < rounds; ++i) x *= 69069u; }"),
                    "slow");
  const int rounds = 4 * kRounds;
  CHECK(clSetKernelArg(slow, 0, sizeof rounds, &rounds));
  cl_event first;
  CHECK(try_launch(rig.device.queue, slow, &first));
  CHECK(clWaitForEvents(1, &first));
  launch_many(rig.device.queue, slow, kLaunches / 2);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  print_count(rig);
}

static void released_buffers(Rig rig) {
  set_rounds(warmed(rig).kernel, 400 * kRounds);
  for (int i = 0; i < 100; ++i) {
    cl_mem scratch = create_zeroed_buffer(rig.device, 2 << 20);
    set_buffer(rig.kernel, 0, scratch);
    CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
    CHECK(clReleaseMemObject(scratch));
  }
  print_count(rig);
}

static void large_buffer_in_each_phase(Rig rig) {
  launch_and_wait(rig);
  for (int phase = 0; phase < 5; ++phase) {
    launch_many(rig.device.queue, rig.kernel, kLaunches / 5 - 1);
    CHECK(clReleaseMemObject(clCreateBuffer(rig.device.context, 0, 64 << 20, NULL, NULL)));
    launch_and_wait(rig);
  }
  print_count(rig);
}

static void gated(Rig rig, int launches) {
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  launch_after(rig, gate);
  launch_many(rig.device.queue, rig.kernel, launches - 1);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clReleaseEvent(gate));
}

static void user_event(Rig rig) {
  gated(warmed(rig), kGated);
  launch_many(rig.device.queue, rig.kernel, kLaunches - kGated);
  print_count(rig);
}

static void user_event_in_each_step(Rig rig) {
  launch_and_wait(rig);
  for (int step = 0; step < 100; ++step) {
    gated(rig, kLaunches / 100);
    CHECK(clFinish(rig.device.queue));
  }
  print_count(rig);
}

// A driver need not start the other queue's command until that is flushed.
static void across_queues(Rig rig) {
  cl_command_queue other = another_queue(warmed(rig), 0);
  cl_event first;
  CHECK(try_launch(other, rig.kernel, &first));
  launch_after(rig, first);
  launch_many(rig.device.queue, rig.kernel, kLaunches - 2);
  CHECK(clFlush(other));
  print_count(rig);
}

static void user_event_across_queues(Rig rig) {
  Rig other = warmed(rig);
  other.device.queue = another_queue(rig, 0);
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  cl_event passed;
  CHECK(clEnqueueMarkerWithWaitList(other.device.queue, 1, &gate, &passed));
  launch_after(rig, passed);
  launch_many(rig.device.queue, rig.kernel, kGated - 1);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFlush(other.device.queue));
  launch_many(rig.device.queue, rig.kernel, kLaunches - kGated);
  print_count(rig);
}

static void enqueue_more(cl_event event, cl_int state, void* rig) {
  (void)event, (void)state;
  launch_many(((Rig*)rig)->device.queue, ((Rig*)rig)->kernel, 10);
  ++g_callbacks;
}

static void take_lock(cl_event event, cl_int state, void* rig) {
  (void)event, (void)state, (void)rig;
  pthread_mutex_lock(&g_lock);
  pthread_mutex_unlock(&g_lock);
  ++g_callbacks;
}

static void launch_with_callback(Rig* rig, void (*callback)(cl_event, cl_int, void*)) {
  cl_event event;
  CHECK(try_launch(rig->device.queue, rig->kernel, &event));
  CHECK(clSetEventCallback(event, CL_COMPLETE, callback, rig));
  CHECK(clReleaseEvent(event));
}

static void await_callbacks(Rig rig, int count) {
  CHECK(clFlush(rig.device.queue));
  while (g_callbacks < count) usleep(1000);
  print_count(rig);
}

static void callback_enqueues(Rig rig) {
  rig = warmed(rig);
  for (int step = 0; step < kLaunches / 100; ++step) {
    launch_with_callback(&rig, enqueue_more);
    launch_many(rig.device.queue, rig.kernel, 89);
  }
  await_callbacks(rig, kLaunches / 100);
}

// The callback is set on a command that cannot have ended, since a driver may run it at once.
static void lock_and_launch(Rig* rig, int launches) {
  pthread_mutex_lock(&g_lock);
  cl_event gate = clCreateUserEvent(rig->device.context, NULL);
  launch_after(*rig, gate);
  launch_with_callback(rig, take_lock);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clReleaseEvent(gate));
  launch_many(rig->device.queue, rig->kernel, launches - 2);
  pthread_mutex_unlock(&g_lock);
}

static void callback_locks(Rig rig) {
  rig = warmed(rig);
  lock_and_launch(&rig, kLaunches);
  await_callbacks(rig, 1);
}

static void callback_locks_in_each_step(Rig rig) {
  rig = warmed(rig);
  for (int step = 0; step < kLaunches / 10; ++step) lock_and_launch(&rig, 10);
  await_callbacks(rig, kLaunches / 10);
}

static void lock_on_release(cl_mem memory, void* rig) {
  (void)memory;
  take_lock(NULL, CL_COMPLETE, rig);
}

static void destructor_locks(Rig rig) {
  cl_mem scratch = create_zeroed_buffer(warmed(rig).device, 64);
  cl_kernel last_user = create_ready_kernel(rig, "prepare");
  set_buffer(last_user, 0, scratch);
  CHECK(clSetMemObjectDestructorCallback(scratch, lock_on_release, NULL));
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  pthread_mutex_lock(&g_lock);
  launch_after(rig, gate);
  CHECK(try_launch(rig.device.queue, last_user, NULL));
  CHECK(clReleaseKernel(last_user));
  CHECK(clReleaseMemObject(scratch));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  launch_many(rig.device.queue, rig.kernel, kLaunches - 1);
  pthread_mutex_unlock(&g_lock);
  await_callbacks(rig, 1);
}

// Each waits for the one before it, and the program for the last alone.
static void many_queues(Rig rig) {
  enum { kQueues = 100 };
  cl_event done = clCreateUserEvent(warmed(rig).device.context, NULL);
  cl_event gate = done;
  for (int i = 0; i < kQueues; ++i) {
    rig.device.queue = another_queue(rig, 0);
    launch_after(rig, done);
    launch_many(rig.device.queue, rig.kernel, 19);
    CHECK(clEnqueueMarkerWithWaitList(rig.device.queue, 0, NULL, &done));
  }
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  print_count(rig);
}

// Nothing in the API shows that the kernel waits for the host. It needs a device that shares
// memory.
static void kernel_waits_for_host(Rig rig) {
  static _Alignas(4096) volatile int flag[1024];
  cl_mem shared =
      clCreateBuffer(rig.device.context, CL_MEM_USE_HOST_PTR, sizeof flag, (void*)flag, NULL);
  cl_kernel spin = create_kernel(
      build_program(rig.device,
                    "kernel void spin(volatile global int* flag) { while (!*flag) {} }"),
      "spin");
  set_buffer(spin, 0, shared);
  CHECK(try_launch(warmed(rig).device.queue, spin, NULL));
  launch_many(rig.device.queue, rig.kernel, 1500);
  flag[0] = 1;
  launch_many(rig.device.queue, rig.kernel, kLaunches - 1500);
  print_count(rig);
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {SCENARIO(storm),
                                       SCENARIO(shared_queue),
                                       SCENARIO(out_of_order),
                                       SCENARIO(released_buffers),
                                       SCENARIO(large_buffer_in_each_phase),
                                       SCENARIO(user_event),
                                       SCENARIO(user_event_in_each_step),
                                       SCENARIO(across_queues),
                                       SCENARIO(user_event_across_queues),
                                       SCENARIO(callback_enqueues),
                                       SCENARIO(callback_locks),
                                       SCENARIO(callback_locks_in_each_step),
                                       SCENARIO(destructor_locks),
                                       SCENARIO(many_queues),
                                       SCENARIO(kernel_waits_for_host)};
  return RUN_SCENARIO(scenarios);
}
