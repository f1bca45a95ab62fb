#include "collect/opencl/commands.hpp"

#include <algorithm>

#include "collect/core/fingerprint.hpp"
#include "collect/opencl/earlier_objects.hpp"
#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect::opencl {
namespace {

using format::Command;
using format::ObjectKind;

KernelWatch::Slot slot_of(cl_kernel kernel) {
  return KernelWatch::slot_of(reinterpret_cast<uint64_t>(kernel));
}

format::Operands operands_of(cl_command_queue queue, const Work& work) {
  return {handle_of(queue), handle_of(work.kernel), handle_of(work.source), handle_of(work.target)};
}

format::Shape shape_of(const Work& work) {
  format::Shape shape{1, work.local_size != nullptr || work.global_size.empty() ? 1U : 0U};
  for (size_t i = 0; i < work.global_size.size(); ++i) {
    shape.threads *= work.global_size[i];
    if (work.local_size != nullptr)
      shape.group_threads *= static_cast<uint32_t>(work.local_size[i]);
  }
  return shape;
}

format::Attempt attempt_of(const Driver& driver, cl_command_queue queue, const Work& work,
                           cl_int status) {
  format::Attempt attempt;
  if (status == CL_INVALID_VALUE && work.offsets) {
    attempt.bytes = work.bytes;
    attempt.source_offset = (*work.offsets)[0];
    attempt.target_offset = (*work.offsets)[1];
  }
  if (status != CL_INVALID_WORK_GROUP_SIZE || work.global_size.size() > 3) return attempt;
  attempt.dimensions = static_cast<uint32_t>(work.global_size.size());
  std::ranges::copy(work.global_size, attempt.grid.begin());
  attempt.has_block = work.local_size != nullptr;
  if (attempt.has_block) std::copy_n(work.local_size, attempt.dimensions, attempt.block.begin());
  auto* device = query<cl_device_id>(driver.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  const auto ask = [&](cl_kernel kernel, auto... rest) {
    return driver.clGetKernelWorkGroupInfo(kernel, device, rest...);
  };
  attempt.most_threads = query<size_t>(ask, work.kernel, CL_KERNEL_WORK_GROUP_SIZE);
  attempt.required_block =
      query<format::Attempt::Triple>(ask, work.kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  return attempt;
}

}  // namespace

void note_new_kernel(cl_kernel kernel) { g_kernel_watch.forget(slot_of(kernel)); }

Enqueue::Enqueue(Call& call, cl_command_queue handle, const Work& work, cl_event* program_event)
    : call_(call),
      handle_(handle),
      work_(work),
      program_event_(program_event),
      queue_(find_queue(handle)) {
  if (is_attached() && is_recording()) [[unlikely]] {
    define_earlier_objects(call.driver(), handle, work.kernel);
    queue_ = find_queue(handle);
  }
  if (queue_ == nullptr || (!is_recording() && settings().window == 0)) return;
  if (work.kind == CommandKind::kKernel) slot_ = slot_of(work.kernel);
  choice_ = queue_->choose(call.start_ns(),
                           is_collecting() ? interest_in(slot_, work.bytes) : Interest::kUsual);
  number_before_ = queue_->last_number();
}

void Enqueue::conclude(cl_int status, const void* mapped) {
  if (status != CL_SUCCESS) [[unlikely]] {
    format::Failure failure = failure_from(status);
    failure.product = program_event_ != nullptr ? ObjectKind::kEvent : ObjectKind::kNone;
    failure.operands = operands_of(handle_, work_);
    failure.attempt = attempt_of(call_.driver(), handle_, work_, status);
    call_.fail(failure);
    return;
  }
  if (queue_ == nullptr) [[unlikely]] {  // An extension function made the queue.
    if (!is_recording()) return;
    queue_ = open_queue(call_.driver(), handle_, Queue::Hidden::kNothing);
    if (queue_ == nullptr) return call_.finish();
  }
  const uint64_t number = queue_->admit(call_);
  record(number, mapped);

  cl_event event = choice_.watched ? *event_slot() : nullptr;
  if (event != nullptr) {
    if (program_event_ != nullptr) call_.driver().clRetainEvent(event);
    queue_->watch(event, number, choice_.timed, slot_);
  }
  if (work_.blocking != CL_FALSE) {
    poll_after_wait(queue_);
    // Not up to `number`: other threads may have enqueued while this one was blocked.
    const uint64_t done = queue_->is_out_of_order() ? 0 : number_before_;
    record_now(format::QueueDone{handle_of(handle_), done, true});
  } else {
    queue_->poll_if_due(call_.start_ns());
    poll_all_queues_if_due(call_.start_ns());
    if (settings().window != 0) [[unlikely]] {
      queue_->throttle().after_enqueue(*queue_);
    }
  }
}

[[gnu::flatten]] void Enqueue::record(uint64_t number, const void* mapped) {
  note_command_number(number);
  call_.finish([&](Recorder& recorder) {
    const auto flags = static_cast<uint8_t>((queue_->is_out_of_order() ? Command::kOutOfOrder : 0) |
                                            (work_.blocking != CL_FALSE ? Command::kBlocking : 0) |
                                            (choice_.timed ? Command::kTimed : 0));
    const format::StackSlot stack = recorder.stack(Variety::kMany);
    recorder.append(Command{work_.kind, flags, number, stack, operands_of(handle_, work_),
                            work_.bytes,
                            handle_of(program_event_ != nullptr ? *program_event_ : nullptr)});
    if (work_.kernel != nullptr) {
      if (choice_.timed) recorder.append(shape_of(work_));
    } else if (work_.is_readable_upload && work_.offsets) {
      const auto upload = describe_upload({work_.source, work_.bytes}, handle_of(work_.target),
                                          (*work_.offsets)[1]);
      if (upload) recorder.append(*upload);
    } else if (work_.kind == CommandKind::kMapForReading ||
               work_.kind == CommandKind::kMapForWriting) {
      const void* pointer = mapped != nullptr ? mapped : work_.source;
      recorder.append(format::Create{.kind = ObjectKind::kMapping,
                                     .handle = handle_of(pointer),
                                     .stack = stack,
                                     .parent = handle_of(work_.source)});
    } else if (work_.kind == CommandKind::kUnmap) {
      recorder.append(format::Release{handle_of(work_.target), ObjectKind::kMapping});
    }
  });
}

}  // namespace gpuwhy::collect::opencl
