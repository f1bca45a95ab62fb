#include "collect/opencl/waits.hpp"

#include <span>

#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect::opencl {
namespace {

// The collector's own events are polled first: their records say when each command really ended.
void note_events_done(const Driver& driver, std::span<const cl_event> events) {
  poll_after_wait(queue_of(driver, events.front()));
  if (Recorder recorder; recorder) {
    for (cl_event event : events) recorder.append(format::EventDone{handle_of(event)});
  }
}

}  // namespace

cl_int finish_queue(Call& call, decltype(Driver::clFinish) real, cl_command_queue handle) {
  if (handle == nullptr) return call.conclude_vacuous(real(handle));
  Queue* queue = find_queue(handle);
  const uint64_t last_number = queue != nullptr ? queue->last_number() : 0;
  const cl_int status = call.conclude(real(handle), append_wait);
  if (status == CL_SUCCESS && queue != nullptr) {
    poll_after_wait(queue);
    if (Recorder recorder; recorder) {
      recorder.append(format::QueueDone{handle_of(handle), last_number, true});
    }
  }
  return status;
}

cl_int wait_for_events(Call& call, decltype(Driver::clWaitForEvents) real, cl_uint count,
                       const cl_event* events) {
  if (count == 0) return call.conclude_vacuous(real(count, events));
  const cl_int status = call.conclude(real(count, events), append_wait);
  if (status == CL_SUCCESS) note_events_done(call.driver(), {events, count});
  return status;
}

cl_int get_event_info(Call& call, decltype(Driver::clGetEventInfo) real, cl_event event,
                      cl_event_info name, size_t capacity, void* value, size_t* size) {
  Queue* queue = name == CL_EVENT_REFERENCE_COUNT ? queue_of(call.driver(), event) : nullptr;
  if (queue != nullptr) queue->poll();
  const cl_int status = call.conclude(real(event, name, capacity, value, size));
  if (status != CL_SUCCESS || value == nullptr) return status;
  if (queue != nullptr && queue->is_watching(event)) --*static_cast<cl_uint*>(value);
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *static_cast<cl_int*>(value) <= CL_COMPLETE) {
    note_events_done(call.driver(), {&event, 1});
  }
  return status;
}

}  // namespace gpuwhy::collect::opencl
