#include "collect/opencl/commands.hpp"

#include <array>
#include <atomic>

#include "collect/core/fingerprint.hpp"
#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect::opencl {
namespace {

using format::Command;
using format::ObjectKind;

constexpr uint8_t kFirstLaunchesTimed = 8;
constexpr uint64_t kAlwaysTimedBytes = 1U << 20U;  // such a copy dwarfs the cost of timing it

// By a hash of the kernel's handle. A collision only times a few launches more or fewer.
constinit std::array<std::atomic<uint8_t>, 4096> g_launches{};

std::atomic<uint8_t>& launches_of(cl_kernel kernel) {
  return g_launches[(reinterpret_cast<uint64_t>(kernel) * 0x9e3779b97f4a7c15U) >> 52U];
}

bool is_notable(const Work& work) {
  if (work.kind != CommandKind::kKernel) return work.bytes >= kAlwaysTimedBytes;
  auto& launches = launches_of(work.kernel);
  const bool is_early = launches.load(std::memory_order_relaxed) < kFirstLaunchesTimed;
  if (is_early) ++launches;
  return is_early;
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

}  // namespace

void note_new_kernel(cl_kernel kernel) { launches_of(kernel) = 0; }

void note_all_kernels_new() {
  for (auto& launches : g_launches) launches.store(0, std::memory_order_relaxed);
}

Enqueue::Enqueue(Call& call, cl_command_queue handle, const Work& work, cl_event* program_event)
    : call_(call),
      handle_(handle),
      work_(work),
      program_event_(program_event),
      queue_(find_queue(handle)) {
  if (queue_ == nullptr || (!is_recording() && settings().window == 0)) return;
  choice_ = queue_->choose(call.start_ns(), is_collecting() && is_notable(work));
  number_before_ = queue_->last_number();
}

void Enqueue::conclude(cl_int status, const void* mapped) {
  if (status != CL_SUCCESS) [[unlikely]] {
    format::Failure failure = failure_from(status);
    failure.product = program_event_ != nullptr ? ObjectKind::kEvent : ObjectKind::kNone;
    failure.operands = operands_of(handle_, work_);
    call_.fail(failure);
    return;
  }
  if (queue_ == nullptr) [[unlikely]] {  // An extension function made it.
    queue_ = open_queue(call_.driver(), handle_, Queue::Hidden::kNothing);
    if (queue_ == nullptr) return call_.finish();
  }
  const uint64_t number = queue_->admit(call_);
  record(number, mapped);

  cl_event event = choice_.watched ? *event_slot() : nullptr;
  if (event != nullptr) {
    if (program_event_ != nullptr) call_.driver().clRetainEvent(event);
    queue_->watch(event, number, choice_.timed);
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
  call_.finish([&](Recorder& recorder) {
    const auto flags = static_cast<uint8_t>((queue_->is_out_of_order() ? Command::kOutOfOrder : 0) |
                                            (work_.blocking != CL_FALSE ? Command::kBlocking : 0) |
                                            (choice_.timed ? Command::kTimed : 0));
    const format::StackSlot stack = recorder.stack();
    recorder.append(Command{work_.kind, flags, number, stack, operands_of(handle_, work_),
                            work_.bytes,
                            handle_of(program_event_ != nullptr ? *program_event_ : nullptr)});
    if (work_.kernel != nullptr) {
      if (choice_.timed) recorder.append(shape_of(work_));
    } else if (work_.offset) {
      const auto upload =
          describe_upload({work_.source, work_.bytes}, handle_of(work_.target), *work_.offset);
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
