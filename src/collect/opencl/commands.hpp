// The clEnqueue functions. They all run through `enqueue`; each has only to say what work it is.
#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "collect/opencl/queue.hpp"

namespace gpuwhy::collect::opencl {

using format::CommandKind;

struct Work {
  CommandKind kind = CommandKind::kOther;
  uint64_t bytes = 0;
  const void* source = nullptr;
  const void* target = nullptr;
  cl_bool blocking = CL_FALSE;
  cl_kernel kernel = nullptr;
  std::span<const size_t> global_size;
  const size_t* local_size = nullptr;
  // In the source and the target, if the command works on one run of a buffer's bytes.
  std::optional<std::array<uint64_t, 2>> offsets;
  bool is_readable_upload = false;  // its bytes are in host memory already
};

// So that a kernel that is launched rarely, among millions of others, still gets timed.
void note_new_kernel(cl_kernel kernel);

class Enqueue {
 public:
  Enqueue(Call& call, cl_command_queue handle, const Work& work, cl_event* program_event);

  // Where the driver should put the command's event: null if nobody wants one.
  cl_event* event_slot() {
    return program_event_ == nullptr && choice_.watched ? &own_event_ : program_event_;
  }
  // `mapped` is the pointer that a map command returned.
  void conclude(cl_int status, const void* mapped);

 private:
  void record(uint64_t number, const void* mapped);

  Call& call_;
  cl_command_queue handle_;
  const Work& work_;
  cl_event* program_event_;
  cl_event own_event_ = nullptr;
  Queue* queue_;
  Queue::Choice choice_{};
  KernelWatch::Slot slot_{};
  uint64_t number_before_ = 0;
};

// Calls a function whose last parameter is errcode_ret, which the program may have left null.
template <class... Arguments>
auto call_for_status(cl_int& status, auto* real, std::tuple<Arguments...> arguments) {
  cl_int*& slot = std::get<sizeof...(Arguments) - 1>(arguments);
  cl_int* program_status = std::exchange(slot, &status);
  auto result = std::apply(real, arguments);
  if (program_status != nullptr) *program_status = status;
  return result;
}

template <const auto& Describe>
inline constexpr auto enqueue = [](Call& call, auto* real, cl_command_queue queue, auto... rest) {
  const Work work = Describe(call.driver(), rest...);
  std::tuple arguments{queue, rest...};
  cl_event*& event = std::get<cl_event*>(arguments);
  Enqueue command(call, queue, work, event);
  event = command.event_slot();
  if constexpr (std::is_same_v<decltype(real(queue, rest...)), cl_int>) {
    const cl_int status = std::apply(real, arguments);
    command.conclude(status, nullptr);
    return status;
  } else {
    cl_int status = CL_SUCCESS;
    void* mapped = call_for_status(status, real, arguments);
    command.conclude(status, mapped);
    return mapped;
  }
};

}  // namespace gpuwhy::collect::opencl
