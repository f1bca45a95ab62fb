// Leaks of buffers and handles, backlogs, and their look-alikes.
#include <stdatomic.h>
#include <unistd.h>

#include "support.h"

enum { kSteps = 300, kBuffer = 1 << 18, kMany = 40000, kSlowRounds = 30000 };

static void launch_on(Rig rig, cl_mem buffer) {
  set_buffer(rig.kernel, 0, buffer);
  launch_and_wait(rig);
}

static cl_mem create_buffer(Rig rig) {
  return clCreateBuffer(rig.device.context, CL_MEM_READ_WRITE, kBuffer, NULL, NULL);  // @buffer
}

static cl_command_queue create_out_of_order_queue(Rig rig) {
  cl_int status;
  cl_command_queue queue = clCreateCommandQueue(rig.device.context, rig.device.device,
                                                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status);
  CHECK(status);
  return queue;
}

static void extra_retain(Rig rig) {
  for (int step = 0; step < kSteps; ++step) {
    cl_mem buffer = create_buffer(rig);
    CHECK(clRetainMemObject(buffer));
    launch_on(rig, buffer);
    CHECK(clReleaseMemObject(buffer));
  }
}

static void held_by_sub_buffer(Rig rig) {
  const cl_buffer_region region = {0, 4096};
  for (int step = 0; step < kSteps; ++step) {
    cl_mem whole = create_buffer(rig);
    cl_mem part =
        clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);  // @sub-buffer
    launch_on(rig, part);
    CHECK(clReleaseMemObject(whole));
  }
}

static void images(Rig rig) {
  const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape = {
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 256, .image_height = 256};
  for (int step = 0; step < kSteps; ++step) {
    clCreateImage(rig.device.context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);  // @image
    launch_and_wait(rig);
  }
}

static void shared_memory(Rig rig) {
  for (int step = 0; step < kSteps; ++step) {
    char* pointer = clSVMAlloc(rig.device.context, CL_MEM_READ_WRITE, kBuffer, 0);  // @svm
    CHECK(clSetKernelArgSVMPointer(rig.kernel, 0, pointer + 1024));
    launch_and_wait(rig);
  }
}

static void events(Rig rig) {
  for (int step = 0; step < 100; ++step) {
    cl_event event;
    CHECK(try_launch(rig.device.queue, rig.kernel, &event));
    CHECK(clWaitForEvents(1, &event));
  }
}

static void kernels(Rig rig) {
  for (int step = 0; step < kSteps; ++step) {
    rig.kernel = clCreateKernel(rig.program, "work", NULL);  // @kernel
    set_rounds(rig.kernel, 1);
    launch_on(rig, rig.data);
  }
}

static void queues(Rig rig) {
  for (int step = 0; step < 100; ++step) {
    rig.device.queue =
        clCreateCommandQueue(rig.device.context, rig.device.device, 0, NULL);  // @queue
    launch_and_wait(rig);
  }
}

static void contexts(Rig rig) {
  for (int step = 0; step < 100; ++step) {
    clCreateContext(NULL, 1, &rig.device.device, NULL, NULL, NULL);  // @context
    launch_and_wait(rig);
  }
}

static void programs_without_commands(Rig rig) {
  const char* source = "kernel void unused() {}";
  for (int step = 0; step < kSteps; ++step) {
    clCreateProgramWithSource(rig.device.context, 1, &source, NULL, NULL);  // @program
  }
}

static void mappings(Rig rig) {
  cl_command_queue queue = rig.device.queue;
  cl_mem other = create_buffer(rig);
  for (int step = 0; step < kSteps; ++step) {
    clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);  // @map
    launch_and_wait(rig);
  }
}

static void backlog(Rig rig) {
  set_rounds(rig.kernel, kSlowRounds);
  for (int step = 0; step < kMany; ++step) CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
  CHECK(clFinish(rig.device.queue));
}

static cl_event close_gate(Rig rig) {
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  CHECK(clEnqueueBarrierWithWaitList(rig.device.queue, 1, &gate, NULL));
  return gate;
}

static void open_gate_and_wait(Rig rig, cl_event gate) {
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clReleaseEvent(gate));
  CHECK(clFinish(rig.device.queue));
}

static void backlog_behind_user_event(Rig rig) {
  cl_event gate = close_gate(rig);
  for (int step = 0; step < kMany; ++step) CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
  open_gate_and_wait(rig, gate);
}

// The second is the lesser.
static void two_backlogs(Rig rig) {
  backlog_behind_user_event(rig);
  cl_event gate = close_gate(rig);
  for (int step = 0; step < kMany / 2; ++step) {
    CHECK(clEnqueueTask(rig.device.queue, rig.kernel, 0, NULL, NULL));  // @lesser-backlog
  }
  open_gate_and_wait(rig, gate);
}

static void backlog_out_of_order(Rig rig) {
  cl_command_queue queue = create_out_of_order_queue(rig);
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  cl_event last = gate;
  CHECK(clRetainEvent(gate));
  for (int step = 0; step < kMany; ++step) {
    cl_event next;
    CHECK(clEnqueueNDRangeKernel(queue, rig.kernel, 1, NULL, &kOneItem, NULL, 1, &last,
                                 &next));  // @chain
    CHECK(clReleaseEvent(last));
    last = next;
  }
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(queue));
}

static void deferred_release(Rig rig) {
  set_rounds(rig.kernel, 100 * kSlowRounds);
  for (int step = 0; step < kSteps; ++step) {
    cl_mem scratch = create_zeroed_buffer(rig.device, kBuffer);
    set_buffer(rig.kernel, 0, scratch);
    CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
    CHECK(clReleaseMemObject(scratch));
  }
  CHECK(clFinish(rig.device.queue));
}

// One command is stuck for the whole run, while the rest overtake it.
static void overtaken(Rig rig) {
  cl_command_queue queue = create_out_of_order_queue(rig);
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  cl_kernel stuck = create_ready_kernel(rig, "prepare");
  set_buffer(stuck, 0, create_buffer(rig));
  CHECK(clEnqueueNDRangeKernel(queue, stuck, 1, NULL, &kOneItem, NULL, 1, &gate, NULL));
  for (int step = 1; step <= kMany / 2; ++step) {
    cl_event event = NULL;
    CHECK(try_launch(queue, rig.kernel, step % 100 == 0 ? &event : NULL));
    if (!event) continue;
    CHECK(clWaitForEvents(1, &event));
    CHECK(clReleaseEvent(event));
  }
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(queue));
}

static void CL_CALLBACK count_done(cl_event event, cl_int status, void* done) {
  (void)status;
  clReleaseEvent(event);
  atomic_fetch_add((atomic_int*)done, 1);
}

// It never calls a function that waits.
static void paced_by_callbacks(Rig rig) {
  static atomic_int done;
  for (int step = 0; step < kMany; ++step) {
    cl_event event;
    CHECK(try_launch(rig.device.queue, rig.kernel, &event));
    CHECK(clSetEventCallback(event, CL_COMPLETE, count_done, &done));
    CHECK(clFlush(rig.device.queue));
    while (step - atomic_load(&done) > 200) usleep(50);
  }
  while (atomic_load(&done) < kMany) usleep(50);
}

static void queue_for_each_step(Rig rig) {
  for (int step = 0; step < kSteps; ++step) {
    cl_command_queue queue = clCreateCommandQueue(rig.device.context, rig.device.device, 0, NULL);
    cl_mem scratch = create_zeroed_buffer(rig.device, 4L * kBuffer);
    set_buffer(rig.kernel, 0, scratch);
    CHECK(try_launch(queue, rig.kernel, NULL));
    CHECK(clReleaseMemObject(scratch));
    if (step == 0) CHECK(clFinish(queue));  // the kernel is compiled now
    CHECK(clReleaseCommandQueue(queue));
    usleep(2000);
  }
  launch_on(rig, rig.data);
}

static void data_set(Rig rig) {
  static cl_mem parts[kSteps];
  cl_kernel prepare = create_ready_kernel(rig, "prepare");
  for (int part = 0; part < kSteps; ++part) {
    parts[part] = create_buffer(rig);
    set_buffer(prepare, 0, parts[part]);
    CHECK(try_launch(rig.device.queue, prepare, NULL));
  }
  for (int part = 0; part < kSteps; ++part) launch_on(rig, parts[part]);
}

static void events_kept_for_their_times(Rig rig) {
  static cl_event kept[2000];
  for (int step = 0; step < 2000; ++step) {
    CHECK(try_launch(rig.device.queue, rig.kernel, &kept[step]));
    CHECK(clFinish(rig.device.queue));
  }
  for (int step = 0; step < 2000; ++step) CHECK(clReleaseEvent(kept[step]));
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(extra_retain),
                                SCENARIO(held_by_sub_buffer),
                                SCENARIO(images),
                                SCENARIO(shared_memory),
                                SCENARIO(events),
                                SCENARIO(kernels),
                                SCENARIO(queues),
                                SCENARIO(contexts),
                                SCENARIO(programs_without_commands),
                                SCENARIO(mappings),
                                SCENARIO(backlog),
                                SCENARIO(backlog_behind_user_event),
                                SCENARIO(two_backlogs),
                                SCENARIO(backlog_out_of_order),
                                SCENARIO(deferred_release),
                                SCENARIO(overtaken),
                                SCENARIO(paced_by_callbacks),
                                SCENARIO(queue_for_each_step),
                                SCENARIO(data_set),
                                SCENARIO(events_kept_for_their_times)};
  return RUN_SCENARIO(scenarios);
}
