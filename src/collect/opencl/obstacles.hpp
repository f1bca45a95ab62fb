// What a queue may be waiting for that a held thread has yet to do: set a user event, or give up a
// lock that a callback wants. Callbacks are followed only under --fix backlog.
#pragma once

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {

cl_event create_user_event(Call& call, decltype(Driver::clCreateUserEvent) real, cl_context context,
                           cl_int* status);
cl_int set_user_event(Call& call, decltype(Driver::clSetUserEventStatus) real, cl_event event,
                      cl_int state);
cl_int set_event_callback(Call& call, decltype(Driver::clSetEventCallback) real, cl_event event,
                          cl_int state, void (*function)(cl_event, cl_int, void*), void* data);
cl_int set_destructor(Call& call, decltype(Driver::clSetMemObjectDestructorCallback) real,
                      cl_mem memory, void (*function)(cl_mem, void*), void* data);

bool is_in_callback();
// The likeliest reason, just now, for a queue not to move.
format::Hold::Obstacle likely_obstacle();

void forget_obstacles_after_fork();

}  // namespace gpuwhy::collect::opencl
