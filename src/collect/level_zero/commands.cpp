#include "collect/level_zero/commands.hpp"

#include <cstring>

#include "collect/core/fingerprint.hpp"
#include "collect/core/handle_map.hpp"
#include "collect/level_zero/counters.hpp"
#include "collect/level_zero/events.hpp"
#include "collect/level_zero/memory.hpp"
#include "collect/level_zero/queues.hpp"

namespace gpuwhy::collect::level_zero {
namespace {

using Choice = CommandSampler::Choice;
using Arguments =
    std::array<Handle, 24>;  // those that may be pointers; later ones are not followed

constexpr uint64_t kLargeBytes = uint64_t{32} * 1024;

struct Kernel {
  const char* counted_name = nullptr;
  uint32_t group_threads = 1;
  std::optional<uint32_t> argument_count;
  Arguments arguments{};
  Arguments recorded{};
};

// A launch takes its arguments as they are when it is appended.
struct Command {
  Work work;
  Arguments arguments{};
  ze_event_handle_t signal = nullptr;
  bool owns_signal = false;
  Choice choice{};
  Reading* reading = nullptr;
};

struct List {
  ze_context_handle_t context;
  ze_device_handle_t device;
  bool is_plain;  // it cannot be cloned or changed, so queries may go into it
  Ring<Command> commands;
};

constinit HandleMap<Kernel> g_kernels;
constinit HandleMap<List> g_lists;
// A list joins a capture by waiting for one of the capture's events, so any list may be part of
// one.
constinit uint32_t g_open_captures = 0;

KernelWatch::Slot slot_of(const void* kernel) {
  return kernel != nullptr ? KernelWatch::slot_of(reinterpret_cast<uint64_t>(kernel))
                           : KernelWatch::Slot::kNone;
}

// An event that is signalled already says nothing of the next command.
Choice as_far_as_possible(Choice choice, const Work& work, ze_event_handle_t signal,
                          bool may_reset) {
  const Event* event = find_event(signal);
  const auto is_armed = [&] {
    return event->counts ||
           (may_reset ? g_loader.zeEventHostReset(signal) == ZE_RESULT_SUCCESS
                      : g_loader.zeEventQueryStatus(signal) == ZE_RESULT_NOT_READY);
  };
  const bool can_watch = choice.watched && event != nullptr && event->can_be_watched &&
                         !event->is_watched && is_armed();
  return {can_watch,
          can_watch && choice.timed && event->has_times && work.kind != CommandKind::kOther};
}

std::optional<format::Upload> upload_in(const Queue& queue, const Work& work) {
  if (!work.is_ready_run || work.bytes < kLargeBytes || !is_collecting()) return std::nullopt;
  return is_on_host(queue.context, work.source) && !is_on_host(queue.context, work.target)
             ? describe_upload({work.source, work.bytes, true}, handle_of(work.target))
             : std::nullopt;
}

void record(Queue& queue, const Command& command, uint64_t enqueue_ns, bool is_listed) {
  const bool blocks = queue.is_synchronous && !is_listed;
  const Work& work = command.work;
  const auto upload = upload_in(queue, work);
  const CommandKind kind = kind_of(work, queue.context);
  note_command_number(++queue.last_number);
  if (Recorder recorder; recorder) {
    Kernel* kernel = g_kernels.find(work.kernel);
    for (uint32_t i = 0; kernel != nullptr && i < command.arguments.size(); ++i) {
      if (std::exchange(kernel->recorded[i], command.arguments[i]) == command.arguments[i])
        continue;
      recorder.append(format::Bind{handle_of(work.kernel), i, command.arguments[i]});
    }
    const auto flags = static_cast<uint8_t>((blocks ? format::Command::kBlocking : 0) |
                                            (command.choice.timed ? format::Command::kTimed : 0));
    recorder.append(format::Command{kind,
                                    flags,
                                    queue.last_number,
                                    recorder.stack(),
                                    {handle_of(queue.handle), handle_of(work.kernel),
                                     handle_of(work.source), handle_of(work.target)},
                                    work.bytes});
    if (upload) recorder.append(*upload);
    if (command.choice.timed && work.groups > 0)
      recorder.append(format::Shape{work.groups * work.group_threads, work.group_threads});
  }
  queue.attach(command.signal, command.choice, enqueue_ns, slot_of(command.work.kernel));
  if (kind == CommandKind::kKernel) note_kernel(queue, command.reading, is_listed);
}

void after_submission(Call& call, Queue& queue) {
  queue.is_launching = false;
  queue.is_synchronous ? queue.note_done(queue.last_number)
                       : poll_all_queues_if_due(call.start_ns());
}

void for_each_command(std::span<const ze_command_list_handle_t> lists, const auto& visit) {
  for (ze_command_list_handle_t handle : lists) {
    List* list = g_lists.find(handle);
    for (size_t i = 0; list != nullptr && i < list->commands.size(); ++i) visit(list->commands[i]);
  }
}

}  // namespace

void add_kernel(ze_kernel_handle_t kernel, const char* name) {
  g_kernels.set(kernel, {counted_name(name)});
  g_kernel_watch.forget(slot_of(kernel));
}
void remove_kernel(ze_kernel_handle_t kernel) { g_kernels.erase(kernel); }

void set_group_size(ze_kernel_handle_t handle, uint32_t threads) {
  if (Kernel* kernel = g_kernels.find(handle)) kernel->group_threads = threads;
}

void set_argument(ze_kernel_handle_t handle, uint32_t index, size_t bytes, const void* value) {
  Kernel* kernel = g_kernels.find(handle);
  if (kernel == nullptr || index >= kernel->arguments.size()) return;
  uint64_t word = 0;
  if (bytes == sizeof word && value != nullptr) memcpy(&word, value, sizeof word);
  // A device address may have its top byte all set. A large number's top byte is seldom all zeros
  // or all ones.
  const uint64_t top = word >> 56U;
  kernel->arguments[index] =
      static_cast<Handle>(word >= 65536 && (top == 0 || top == 0xff) ? word : 0);
  if (kernel->arguments[index] != Handle::kNone)
    kernel->recorded[index] = Handle{1};  // It may be a new block.
}

// The call gives no sizes. A value smaller than a pointer is read along with the bytes after it,
// and then does not look like an address.
void set_arguments(ze_kernel_handle_t handle, void* const* values) {
  Kernel* kernel = g_kernels.find(handle);
  if (kernel == nullptr || values == nullptr) return;
  if (!kernel->argument_count) {
    ze_kernel_properties_t about{.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    const bool is_known = g_loader.zeKernelGetProperties(handle, &about) == ZE_RESULT_SUCCESS;
    kernel->argument_count = is_known ? about.numKernelArgs : 0;
  }
  for (uint32_t index = 0; index < *kernel->argument_count; ++index) {
    const bool is_aligned = reinterpret_cast<uint64_t>(values[index]) % sizeof(void*) == 0;
    set_argument(handle, index, is_aligned ? sizeof(void*) : 0, values[index]);
  }
}

void note_capture(bool begins) {
  g_open_captures = begins ? g_open_captures + 1 : g_open_captures - std::min(g_open_captures, 1U);
}

void add_regular_list(ze_command_list_handle_t list, ze_context_handle_t context,
                      ze_device_handle_t device, const ze_command_list_desc_t& description) {
  constexpr ze_command_list_flags_t kCloneable = 1U << 4U;
  g_lists.set(list, {context, device,
                     description.pNext == nullptr && (description.flags & kCloneable) == 0});
}

void empty_list(ze_command_list_handle_t handle) {
  drop_readings_in(handle);
  List* list = g_lists.find(handle);
  for (; list != nullptr && list->commands.size() > 0; list->commands.pop()) {
    if (!list->commands[0].owns_signal) continue;
    settle(list->commands[0].signal);
    return_event(list->context, list->commands[0].signal);
  }
}

void remove_list(ze_command_list_handle_t handle) {
  remove_queue(handle);
  empty_list(handle);
  if (List* list = g_lists.find(handle)) list->commands.clear();
  g_lists.erase(handle);
}

void before_append(Call& call, ze_command_list_handle_t handle, const Work& work,
                   ze_event_handle_t& signal) {
  call.failure.operands = {handle_of(handle), handle_of(work.kernel), handle_of(work.source),
                           handle_of(work.target)};
  const bool may_add_event = signal == nullptr && work.kind != CommandKind::kOther;
  if (Queue* queue = find_queue(handle)) {
    const Choice wanted = g_open_captures == 0
                              ? queue->choose(call.start_ns(), slot_of(work.kernel), work.bytes)
                              : Choice{};
    settle(signal);
    if (may_add_event && wanted.watched) signal = call.own_event = borrow_event(queue->context);
    call.choice = as_far_as_possible(wanted, work, signal, false);
    if (call.own_event != nullptr) find_event(signal)->is_for_one_command = true;
  } else if (const List* list = g_lists.find(handle); list != nullptr && may_add_event) {
    // It is not yet known which executions will be timed, so every command gets an event. With
    // timing off, a few events show how far an execution has progressed.
    constexpr size_t kCheckpointCommands = 64;
    if (settings().timing != format::TimingMode::kOff ||
        list->commands.size() % kCheckpointCommands == 0) {
      signal = call.own_event = borrow_event(list->context);
    }
  }
}

void before_launch(Call& call, ze_command_list_handle_t handle, const Work& work,
                   std::span<ze_event_handle_t> waits) {
  if (Queue* queue = find_queue(handle)) begin_launching(*queue);
  const Kernel* kernel = g_kernels.find(work.kernel);
  if (kernel == nullptr || kernel->counted_name == nullptr || g_open_captures > 0) return;
  const uint64_t threads =
      work.groups * (work.group_threads != 0 ? work.group_threads : kernel->group_threads);
  if (const Queue* queue = find_queue(handle)) {
    call.reading = begin_reading({handle, queue->context, queue->device, queue->is_synchronous,
                                  kernel->counted_name, threads, waits});
  } else if (const List* list = g_lists.find(handle); list != nullptr && list->is_plain) {
    call.reading = begin_reading(
        {handle, list->context, list->device, false, kernel->counted_name, threads, waits});
  }
}

void after_append(Call& call, ze_command_list_handle_t handle, const Work& work,
                  ze_event_handle_t signal) {
  Command command{.work = work,
                  .signal = signal,
                  .owns_signal = call.own_event != nullptr,
                  .choice = call.choice,
                  .reading = call.reading};
  if (call.reading != nullptr) end_reading(*call.reading, true);
  if (const Kernel* kernel = g_kernels.find(work.kernel)) {
    command.arguments = kernel->arguments;
    if (work.group_threads == 0) command.work.group_threads = kernel->group_threads;
  }
  call.finish();
  if (Queue* queue = find_queue(handle)) {
    record(*queue, command, call.start_ns(), false);
    after_submission(call, *queue);
  } else if (List* list = g_lists.find(handle)) {
    list->commands.push(command);
  }
}

void after_failed_execution(const void* handle) {
  if (Queue* queue = find_queue(handle)) queue->is_launching = false;
}

void after_failed_append(Call& call, ze_command_list_handle_t handle) {
  if (call.reading != nullptr) end_reading(*call.reading, false);
  after_failed_execution(handle);
  const Queue* queue = find_queue(handle);
  const List* list = g_lists.find(handle);
  if (call.own_event != nullptr && (queue != nullptr || list != nullptr)) {
    return_event(queue != nullptr ? queue->context : list->context, call.own_event);
  }
}

// The device must be done with a list before it is executed again, so its events can be reset.
void before_execution(Call& call, const void* handle,
                      std::span<const ze_command_list_handle_t> lists) {
  call.failure.operands.queue = handle_of(handle);
  poll_all_queues();
  Queue* queue = find_queue(handle);
  if (queue == nullptr) return;
  for_each_command(lists, [&](Command& command) {
    if (command.work.kernel != nullptr && !queue->is_launching) begin_launching(*queue);
    if (command.reading != nullptr) rearm_reading(*command.reading, *queue);
    command.choice = as_far_as_possible(
        queue->choose(call.start_ns(), slot_of(command.work.kernel), command.work.bytes),
        command.work, command.signal, command.owns_signal);
  });
}

void after_execution(Call& call, const void* handle,
                     std::span<const ze_command_list_handle_t> lists) {
  Queue* queue = find_queue(handle);
  call.finish();
  if (queue == nullptr) return;
  for_each_command(lists, [&](Command& command) {
    record(*queue, command, call.start_ns(), true);
    command.choice = {};  // in case the list is there twice
  });
  if (Recorder recorder; recorder && queue->is_synchronous) append_wait(recorder);
  after_submission(call, *queue);
}

}  // namespace gpuwhy::collect::level_zero
