// The calls by which a program learns that commands have finished.
#pragma once

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {

cl_int finish_queue(Call& call, decltype(Driver::clFinish) real, cl_command_queue handle);
cl_int wait_for_events(Call& call, decltype(Driver::clWaitForEvents) real, cl_uint count,
                       const cl_event* events);
// Also hides the reference that the collector holds to a watched event.
cl_int get_event_info(Call& call, decltype(Driver::clGetEventInfo) real, cl_event event,
                      cl_event_info name, size_t capacity, void* value, size_t* size);

}  // namespace gpuwhy::collect::opencl
