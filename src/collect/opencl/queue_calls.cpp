#include "collect/opencl/queue_calls.hpp"

#include <array>
#include <cstring>

#include "collect/opencl/objects.hpp"
#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect::opencl {
namespace {

using Hidden = Queue::Hidden;
using PropertyList = std::array<cl_queue_properties, 33>;  // names and values, then a 0

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

// A watched event keeps its context alive, and a program that waits for a context's end may make
// no further call in which to poll it.
constinit std::atomic<bool> g_awaits_context_end{false};

bool wants_timing() { return is_recording() && settings().timing != format::TimingMode::kOff; }

Hidden hidden_of(const Queue* queue) {
  return queue != nullptr ? queue->hidden() : Hidden::kNothing;
}

// Copies the program's list with profiling switched on, unless it should be left alone.
Hidden add_profiling(const cl_queue_properties* list, PropertyList& out) {
  Hidden hidden = list == nullptr ? Hidden::kPropertyList : Hidden::kProfilingProperty;
  size_t size = 0;
  for (; list != nullptr && list[size] != 0; size += 2) {
    if (size + 5 > out.size()) return Hidden::kNothing;
    out[size] = list[size];
    out[size + 1] = list[size + 1];
    if (list[size] != CL_QUEUE_PROPERTIES) continue;
    if ((list[size + 1] & (kProfiling | CL_QUEUE_ON_DEVICE)) != 0) return Hidden::kNothing;
    out[size + 1] |= kProfiling;
    hidden = Hidden::kProfilingBit;
  }
  if (hidden != Hidden::kProfilingBit) {
    out[size] = CL_QUEUE_PROPERTIES;
    out[size + 1] = kProfiling;
  }
  return hidden;
}

// The reverse, on the list that the driver reports. Returns its new size in bytes.
size_t remove_profiling(Hidden hidden, PropertyList& list, size_t bytes) {
  if (hidden == Hidden::kPropertyList) return 0;
  const size_t count = bytes / sizeof list[0];
  for (size_t at = 0; at + 1 < count; at += 2) {
    if (list[at] != CL_QUEUE_PROPERTIES) continue;
    list[at + 1] &= ~kProfiling;
    if (hidden == Hidden::kProfilingBit) break;
    std::copy(list.begin() + at + 2, list.begin() + count, list.begin() + at);
    return bytes - 2 * sizeof list[0];
  }
  return bytes;
}

// Drivers differ on whether they give back a list that is only its terminator, so this one is
// asked.
size_t size_of_empty_list(const Driver& driver, cl_command_queue like) {
  const auto ask = driver.clGetCommandQueueInfo;
  const cl_queue_properties empty = 0;
  size_t bytes = sizeof empty;
  if (cl_command_queue twin = driver.clCreateCommandQueueWithProperties(
          query<cl_context>(ask, like, CL_QUEUE_CONTEXT),
          query<cl_device_id>(ask, like, CL_QUEUE_DEVICE), &empty, nullptr)) {
    ask(twin, CL_QUEUE_PROPERTIES_ARRAY, 0, nullptr, &bytes);
    driver.clReleaseCommandQueue(twin);
  }
  return bytes;
}

cl_int get_property_list(const Driver& driver, const Queue& queue, size_t capacity, void* value,
                         size_t* size) {
  PropertyList list{};
  size_t bytes = 0;
  const cl_int status = driver.clGetCommandQueueInfo(queue.handle(), CL_QUEUE_PROPERTIES_ARRAY,
                                                     sizeof list, list.data(), &bytes);
  if (status != CL_SUCCESS) return status;
  bytes = remove_profiling(queue.hidden(), list, bytes);
  if (bytes == sizeof list[0]) bytes = size_of_empty_list(driver, queue.handle());
  if (value != nullptr && capacity < bytes) return CL_INVALID_VALUE;
  if (value != nullptr) memcpy(value, list.data(), bytes);
  if (size != nullptr) *size = bytes;
  return CL_SUCCESS;
}

// `attempt` makes the queue with profiling or as the program asked. If the first is refused, the
// program gets the outcome of the second.
cl_command_queue create_with(Call& call, cl_device_id device, Hidden hidden, cl_int* program_status,
                             const auto& attempt) {
  cl_int status = CL_SUCCESS;
  cl_command_queue handle = hidden != Hidden::kNothing ? attempt(true, &status) : nullptr;
  if (handle == nullptr) {
    hidden = Hidden::kNothing;
    handle = attempt(false, &status);
  }
  call.stop_clock();
  if (program_status != nullptr) *program_status = status;
  if (handle == nullptr) {
    note_not_created(call, status, ObjectKind::kQueue);
    return nullptr;
  }
  open_queue(call.driver(), handle, hidden);
  call.finish([&](Recorder& recorder) {
    recorder.append(format::Create{.kind = ObjectKind::kQueue,
                                   .handle = handle_of(handle),
                                   .stack = recorder.stack(),
                                   .parent = handle_of(device)});
  });
  return handle;
}

}  // namespace

cl_command_queue create_queue(Call& call, decltype(Driver::clCreateCommandQueue) real,
                              cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* status) {
  const bool add = wants_timing() && (properties & kProfiling) == 0;
  return create_with(call, device, add ? Hidden::kProfilingBit : Hidden::kNothing, status,
                     [&](bool profiling, cl_int* outcome) {
                       return real(context, device, properties | (profiling ? kProfiling : 0),
                                   outcome);
                     });
}

cl_command_queue create_queue_from_list(Call& call,
                                        decltype(Driver::clCreateCommandQueueWithProperties) real,
                                        cl_context context, cl_device_id device,
                                        const cl_queue_properties* list, cl_int* status) {
  PropertyList extended{};
  const Hidden hidden = wants_timing() ? add_profiling(list, extended) : Hidden::kNothing;
  return create_with(call, device, hidden, status, [&](bool profiling, cl_int* outcome) {
    return real(context, device, profiling ? extended.data() : list, outcome);
  });
}

cl_int retain_queue(Call& call, decltype(Driver::clRetainCommandQueue) real,
                    cl_command_queue handle) {
  if (Queue* queue = find_queue(handle)) queue->retain();
  return retain(call, real, handle);
}

cl_int release_queue(Call& call, decltype(Driver::clReleaseCommandQueue) real,
                     cl_command_queue handle) {
  if (Queue* queue = find_queue(handle)) {
    queue->release();
    queue->poll();
    if (g_awaits_context_end && queue->is_released()) queue->abandon();
  }
  return release(call, real, handle);
}

cl_int set_context_destructor(Call& call, decltype(Driver::clSetContextDestructorCallback) real,
                              cl_context context, void (*function)(cl_context, void*), void* data) {
  g_awaits_context_end = true;
  return call.conclude(real(context, function, data));
}

cl_int get_queue_info(Call& call, decltype(Driver::clGetCommandQueueInfo) real,
                      cl_command_queue handle, cl_command_queue_info name, size_t capacity,
                      void* value, size_t* size) {
  const Queue* queue = find_queue(handle);
  const bool hides = hidden_of(queue) != Hidden::kNothing;
  if (name == CL_QUEUE_REFERENCE_COUNT) poll_all_queues();  // finished events may hold references
  if (hides && name == CL_QUEUE_PROPERTIES_ARRAY) {
    return call.conclude(get_property_list(call.driver(), *queue, capacity, value, size));
  }
  const cl_int status = call.conclude(real(handle, name, capacity, value, size));
  if (hides && name == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &= ~kProfiling;
  }
  return status;
}

cl_int set_queue_property(Call& call, decltype(Driver::clSetCommandQueueProperty) real,
                          cl_command_queue handle, cl_command_queue_properties properties,
                          cl_bool enable, cl_command_queue_properties* old) {
  Queue* queue = find_queue(handle);
  const cl_int status = call.conclude(real(handle, properties, enable, old));
  if (status != CL_SUCCESS || queue == nullptr) return status;
  if (old != nullptr && queue->hidden() != Hidden::kNothing) *old &= ~kProfiling;
  if ((properties & kProfiling) != 0) queue->hide(Hidden::kNothing);
  queue->read_properties();
  return status;
}

cl_int get_profiling_info(Call& call, decltype(Driver::clGetEventProfilingInfo) real,
                          cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  if (hidden_of(queue_of(call.driver(), event)) != Hidden::kNothing) {
    return call.conclude(CL_PROFILING_INFO_NOT_AVAILABLE);
  }
  return call.conclude(real(event, name, capacity, value, size));
}

}  // namespace gpuwhy::collect::opencl
