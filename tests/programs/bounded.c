// Drives gpuwhy/bounded_queue.h, and prints what the launches' own events show of its window.
#include <unistd.h>

#include "support.h"
// After support.h, which chooses OpenCL's version.
#include <gpuwhy/bounded_queue.h>

enum { kLaunches = 2000, kWindow = 100, kSlowRounds = 100000 };

static cl_event events[kLaunches];

static int is_pending(cl_event event) {
  cl_int state;
  CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
  return state > CL_COMPLETE;
}

static int count_pending(int launched) {
  static int oldest = 0;
  while (oldest < launched && !is_pending(events[oldest])) ++oldest;
  int pending = 0;
  for (int i = oldest; i < launched; ++i) pending += is_pending(events[i]);
  return pending;
}

// Prints the most launches that were pending at once.
static void run_in_window(Rig rig, cl_command_queue queue, size_t window, int polls) {
  set_rounds(rig.kernel, kSlowRounds);
  gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(queue, window);
  int most = 0;
  for (int launched = 1; launched <= kLaunches; ++launched) {
    CHECK(try_launch(queue, rig.kernel, &events[launched - 1]));
    const int pending = count_pending(launched);
    if (pending > most) most = pending;
    CHECK(polls ? gpuwhy_bounded_queue_step_nowait(&bound) : gpuwhy_bounded_queue_step(&bound));
    while (polls && gpuwhy_bounded_queue_is_full(&bound)) usleep(100);
  }
  gpuwhy_bounded_queue_release(&bound);
  CHECK(clFinish(queue));
  printf("%d\n", most);
}

static void in_order(Rig rig) { run_in_window(rig, rig.device.queue, kWindow, 0); }
static void polling(Rig rig) { run_in_window(rig, rig.device.queue, kWindow, 1); }
static void no_window(Rig rig) { run_in_window(rig, rig.device.queue, 0, 0); }

static void out_of_order(Rig rig) {
  cl_int status;
  cl_command_queue queue = clCreateCommandQueue(rig.device.context, rig.device.device,
                                                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status);
  CHECK(status);
  run_in_window(rig, queue, kWindow, 0);
}

// Holds the queue with a user event. It would hang if a step waited for the newer half, or if
// counting or releasing waited at all. Prints when the window filled, and whether it stayed full.
static void held(Rig rig) {
  cl_command_queue queue = rig.device.queue;
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  CHECK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
  gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(queue, kWindow);
  int steps = 0;
  while (!gpuwhy_bounded_queue_is_full(&bound)) {
    CHECK(try_launch(queue, rig.kernel, NULL));
    ++steps;
    CHECK(steps < kWindow ? gpuwhy_bounded_queue_step(&bound)
                          : gpuwhy_bounded_queue_step_nowait(&bound));
  }
  gpuwhy_bounded_queue other = gpuwhy_bounded_queue_make(queue, 2);
  for (int step = 0; step < 500; ++step) CHECK(gpuwhy_bounded_queue_step_nowait(&other));
  gpuwhy_bounded_queue_release(&other);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(queue));
  printf("%d %d\n", steps, gpuwhy_bounded_queue_is_full(&bound));
}

static void bad_queue(Rig rig) {
  (void)rig;
  gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(NULL, 4);
  for (int step = 0; step < 3; ++step) printf("%d\n", gpuwhy_bounded_queue_step(&bound));
  gpuwhy_bounded_queue_release(&bound);
}

// Many bounds, one after another, each with several windows.
static void many(Rig rig) {
  for (int round = 0; round < 300; ++round) {
    gpuwhy_bounded_queue bound = gpuwhy_bounded_queue_make(rig.device.queue, 4);
    for (int step = 0; step < 12; ++step) {
      CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
      CHECK(step < 6 ? gpuwhy_bounded_queue_step(&bound)
                     : gpuwhy_bounded_queue_step_nowait(&bound));
    }
    gpuwhy_bounded_queue_release(&bound);
    gpuwhy_bounded_queue_release(&bound);
  }
  CHECK(clFinish(rig.device.queue));
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(in_order),  SCENARIO(out_of_order), SCENARIO(polling),
                                SCENARIO(no_window), SCENARIO(held),         SCENARIO(bad_queue),
                                SCENARIO(many)};
  return RUN_SCENARIO(scenarios);
}
