// Creating queues and asking about them. Timing needs a queue's profiling flag, so the collector
// sets it, and answers every query as if it had not.
#pragma once

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {

cl_command_queue create_queue(Call& call, decltype(Driver::clCreateCommandQueue) real,
                              cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* status);
cl_command_queue create_queue_from_list(Call& call,
                                        decltype(Driver::clCreateCommandQueueWithProperties) real,
                                        cl_context context, cl_device_id device,
                                        const cl_queue_properties* list, cl_int* status);
cl_int retain_queue(Call& call, decltype(Driver::clRetainCommandQueue) real,
                    cl_command_queue handle);
cl_int release_queue(Call& call, decltype(Driver::clReleaseCommandQueue) real,
                     cl_command_queue handle);

cl_int set_context_destructor(Call& call, decltype(Driver::clSetContextDestructorCallback) real,
                              cl_context context, void (*function)(cl_context, void*), void* data);

cl_int get_queue_info(Call& call, decltype(Driver::clGetCommandQueueInfo) real,
                      cl_command_queue handle, cl_command_queue_info name, size_t capacity,
                      void* value, size_t* size);
cl_int set_queue_property(Call& call, decltype(Driver::clSetCommandQueueProperty) real,
                          cl_command_queue handle, cl_command_queue_properties properties,
                          cl_bool enable, cl_command_queue_properties* old);
cl_int get_profiling_info(Call& call, decltype(Driver::clGetEventProfilingInfo) real,
                          cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size);

}  // namespace gpuwhy::collect::opencl
