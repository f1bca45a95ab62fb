// Keeps an OpenCL queue's pending commands within a sliding window, so that the driver's memory
// stays flat and the device never runs dry. For C99 and C++11; it needs OpenCL and nothing else.
//
//   gpuwhy_bounded_queue bound = gpuwhy_bound_queue(queue, 1000);
//   for (long n = 0; n < launches; ++n) {
//     clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);
//     gpuwhy_bounded_queue_step(&bound);
//   }
//   gpuwhy_bounded_queue_release(&bound);
//
// It costs one marker for each half of the window. A bound belongs to one thread at a time.
#ifndef GPUWHY_BOUNDED_QUEUE_H
#define GPUWHY_BOUNDED_QUEUE_H

#include <CL/cl.h>
#include <stddef.h>

// The fields are private.
typedef struct {
  cl_command_queue queue;
  size_t half_window;
  size_t steps;  // since `newer`
  cl_event older;
  cl_event newer;
} gpuwhy_bounded_queue;

// A bound of `window` steps, or of 2 if that is less. The queue may be out of order, and must
// outlive the bound's last step.
static inline gpuwhy_bounded_queue gpuwhy_bound_queue(cl_command_queue queue, size_t window) {
  const gpuwhy_bounded_queue bound = {queue, window < 2 ? 1 : window / 2, 0, NULL, NULL};
  return bound;
}

// Private. A marker, unlike a command's own event, stands for all that an out-of-order queue holds.
static inline cl_int gpuwhy_bounded_queue_mark(gpuwhy_bounded_queue* bound) {
  cl_event mark = NULL;
#if defined(CL_VERSION_1_2)
  const cl_int status = clEnqueueMarkerWithWaitList(bound->queue, 0, NULL, &mark);
#else
  const cl_int status = clEnqueueMarker(bound->queue, &mark);
#endif
  if (status != CL_SUCCESS) return status;
  if (bound->older) clReleaseEvent(bound->older);
  bound->older = bound->newer;
  bound->newer = mark;
  bound->steps = 0;
  // A driver may hold commands back until a flush, and the device would idle during the wait.
  return clFlush(bound->queue);
}

// Counts a step and never waits. Where `step` would hang, call this, and do something else while
// `is_full`.
static inline cl_int gpuwhy_bounded_queue_count(gpuwhy_bounded_queue* bound) {
  return ++bound->steps < bound->half_window ? CL_SUCCESS : gpuwhy_bounded_queue_mark(bound);
}

// Whether more steps must wait for the device. Commands that have failed no longer count.
static inline int gpuwhy_bounded_queue_is_full(const gpuwhy_bounded_queue* bound) {
  cl_int state = CL_COMPLETE;
  if (bound->older) {
    clGetEventInfo(bound->older, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  }
  return state > CL_COMPLETE;
}

// Counts a step: one command, or one pass of a loop that enqueues several. If the window is full,
// waits until its older half has run. Returns OpenCL's status, after which the bound is still good.
//
// Like any wait, it hangs in an event's callback, or if a queued command depends on something that
// this thread has yet to do, such as setting a user event.
static inline cl_int gpuwhy_bounded_queue_step(gpuwhy_bounded_queue* bound) {
  cl_int status = gpuwhy_bounded_queue_count(bound);
  if (status != CL_SUCCESS || !bound->older) return status;
  status = clWaitForEvents(1, &bound->older);
  clReleaseEvent(bound->older);
  bound->older = NULL;
  return status;
}

// Releases the bound's events and empties its window. It does not wait, or release the queue.
static inline void gpuwhy_bounded_queue_release(gpuwhy_bounded_queue* bound) {
  if (bound->older) clReleaseEvent(bound->older);
  if (bound->newer) clReleaseEvent(bound->newer);
  bound->older = bound->newer = NULL;
  bound->steps = 0;
}

#ifdef __cplusplus
namespace gpuwhy {

// The same, released at the end of its scope. For a cl::CommandQueue, pass `queue()`.
class BoundedQueue {
 public:
  explicit BoundedQueue(cl_command_queue queue, size_t window = 1000)
      : bound_(gpuwhy_bound_queue(queue, window)) {}
  BoundedQueue(BoundedQueue&& other) noexcept : bound_(other.take()) {}
  BoundedQueue& operator=(BoundedQueue&& other) noexcept {
    const gpuwhy_bounded_queue taken = other.take();
    gpuwhy_bounded_queue_release(&bound_);
    bound_ = taken;
    return *this;
  }
  ~BoundedQueue() { gpuwhy_bounded_queue_release(&bound_); }

  cl_int step() { return gpuwhy_bounded_queue_step(&bound_); }
  cl_int count() { return gpuwhy_bounded_queue_count(&bound_); }
  bool is_full() const { return gpuwhy_bounded_queue_is_full(&bound_) != 0; }

 private:
  gpuwhy_bounded_queue take() noexcept {
    const gpuwhy_bounded_queue taken = bound_;
    bound_.older = bound_.newer = nullptr;
    return taken;
  }

  gpuwhy_bounded_queue bound_;
};

}  // namespace gpuwhy
#endif

#endif
