// All the handlers that functions.inc names. Each takes the call, the driver's function and that
// function's arguments; it makes the real call and records what came of it.
#pragma once

#include "collect/opencl/commands.hpp"
#include "collect/opencl/objects.hpp"
#include "collect/opencl/obstacles.hpp"
#include "collect/opencl/queue_calls.hpp"
#include "collect/opencl/queue_table.hpp"
#include "collect/opencl/waits.hpp"
#include "collect/opencl/work.hpp"

namespace gpuwhy::collect::opencl {

inline constexpr auto plain = [](Call& call, auto* real, auto... arguments) {
  return call.conclude(real(arguments...));
};

inline constexpr auto look_up = [](Call& call, auto* real, auto... arguments) {
  void* function = real(arguments...);
  call.finish();
  return function;
};

// A finished command whose event the collector still holds may hold references in turn.
template <cl_uint ReferenceCount>
inline constexpr auto get_info =
    [](Call& call, auto* real, auto* object, cl_uint name, auto... rest) {
      if (name == ReferenceCount) poll_all_queues();
      return call.conclude(real(object, name, rest...));
    };

// A null event is an error here, which supplying one would hide.
inline constexpr auto enqueue_marker = [](Call& call, auto* real, cl_command_queue queue,
                                          cl_event* event) {
  return event == nullptr ? plain(call, real, queue, event)
                          : enqueue<work::other>(call, real, queue, event);
};

// With a callback, freeing is left to the program.
inline constexpr auto enqueue_svm_free = [](Call& call, auto* real, cl_command_queue queue,
                                            cl_uint count, void** pointers, auto* callback,
                                            auto... rest) {
  for (cl_uint i = 0; queue != nullptr && callback == nullptr && pointers != nullptr && i < count;
       ++i) {
    note_release(call, pointers[i], ObjectKind::kSharedMemory);
  }
  return enqueue<work::other>(call, real, queue, count, pointers, callback, rest...);
};

}  // namespace gpuwhy::collect::opencl
