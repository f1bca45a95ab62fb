#include "model/process_builder.hpp"

#include "format/system.hpp"

namespace gpuwhy::model {
namespace {

// Whether the program went on working after it was refused host memory. The evidence is commands,
// large allocations, or more time in the user's code than reporting an error takes. Raising the
// error may itself take long and allocate large blocks, so the refused line does not count.
bool works_after_refusal(const Process& process, const StackTable& stacks) {
  constexpr uint64_t kLongestHandlerNs = 200'000'000;
  const HostRefusal& refusal = *process.host_refusal;
  uint64_t worked_ns = 0;
  for (const HostSample& sample : process.samples.all) {
    const Stack& stack = stacks[sample.stack];
    const bool is_ending =
        std::ranges::any_of(stack.frames, [](auto* frame) { return frame->function == "exit"; });
    if (sample.time_ns > refusal.time_ns && sample.thread == process.pid &&
        stack.source_hash != 0 && !is_ending &&
        stack.site_key() != stacks[refusal.stack].site_key())
      worked_ns += std::min(sample.duration_ns, sample.time_ns - refusal.time_ns);
  }
  const auto follows = [&](const Beat& beat) {
    return beat.last.time_ns > refusal.time_ns &&
           (beat.kind != BeatKind::kAllocation ||
            stacks[beat.stack].site_key() != stacks[refusal.stack].site_key());
  };
  return worked_ns > kLongestHandlerNs || std::ranges::any_of(process.beats, follows);
}

}  // namespace

ProcessBuilder::ProcessBuilder(const format::FileHeader& header, StackTable& stacks, View view,
                               Summary summary)
    : stacks_(stacks),
      start_ns_(header.start_ns),
      view_(std::move(view)),
      summary_(std::move(summary)) {
  process_.pid = header.pid;
  process_.parent_pid = header.parent_pid;
  process_.host = format::text_of(header.host);
  process_.start_unix_ns = header.start_unix_ns;
  definitions_.turn_to(0);
  take_counts_from(header);
}

void ProcessBuilder::take_counts_from(const format::FileHeader& header) {
  collector_bytes_ = header.collector_bytes;
  process_.stop_errno = header.stop_errno;
  process_.dropped_records = header.dropped_records;
}

// A checkpoint counts everything before it as in view, so a narrowed view must discard those totals
// and start at the checkpoint.
void ProcessBuilder::note_detail_dropped() {
  if (process_.region) return;  // the checkpoint is that region's own
  process_.detail_from_ns = live_.time_ns;
  if (!view_.is_narrowed()) return;
  for (ApiFunction& function : process_.functions) {
    function.shown_calls = function.shown_failed = function.shown_ns = 0;
  }
  timeline_.start_afresh(live_.time_ns);
  scope_.start_afresh(live_.time_ns);
  log_.start_afresh();
  pace_.start_afresh();
  samples_.start_afresh();
  uploads_.start_afresh();
  constructs_.start_afresh();
}

std::vector<StackId> ProcessBuilder::held_stacks() const {
  std::vector<StackId> held = process_.held_stacks();
  for (const Live::LaneState& lane : live_.definitions.lanes) {
    held.insert(held.end(), lane.stacks.begin(), lane.stacks.end());
  }
  return held;
}

Caller ProcessBuilder::caller_at(format::StackSlot slot) {
  const uint32_t principal = definitions_.principal_of(slot);
  const StackId stack = constructs_.stack_on(lane()).value_or(definitions_.stack_in(slot));
  calls_.locate(lane(), stack, live_.time_ns);
  return {.thread = definitions_.lane().thread,
          .stack = stack,
          .function = definitions_.last_function(),
          .time_ns = live_.time_ns,
          .call_ns = definitions_.lane().call_ns,
          .context = scope_.context_of(principal),
          .lane = lane(),
          .walker = principal};
}

Caller ProcessBuilder::change_at(format::StackSlot slot) {
  const Caller caller = caller_at(slot);
  advance(caller.walker);
  return caller;
}

void ProcessBuilder::note_exit() {
  advance();
  live_.exit_ns = std::min(live_.exit_ns, live_.time_ns);
}

void ProcessBuilder::add(const format::Thread& record) {
  scope_.end_thread(lane(), live_.time_ns);
  pace_.end_thread(lane());
  // Threads that run one after another may be the steps of a loop. Threads that only share a lane
  // for their allocations are not.
  if (lane() < live_.walks.size()) live_.walks[lane()].of_allocations.clear();
  definitions_.lane().thread = record.tid;
}

void ProcessBuilder::add(const format::Marker& record) {
  pace_.note_stretch(advance(), scope_.context_of(lane()), live_.time_ns);
  scope_.add(lane(), record, live_.time_ns);
}

void ProcessBuilder::add(const format::HostGap& record) {
  pace_.note_stretch(lane(), scope_.context_of(lane()), live_.time_ns);
  pace_.note_gap(lane(), record, live_.time_ns);
}

void ProcessBuilder::add(const format::Wait& record) {
  const Caller caller = caller_at(record.stack);
  pace_.note_wait(lane(), caller);
  beats_.strike(beats_.beat_for(caller.stack, BeatKind::kWait), caller);
}

void ProcessBuilder::add(const format::Shape& record) {
  if (const auto source = definitions_.lane().source) {
    log_.sources()[*source].site.largest.keep_larger({record.threads, record.group_threads});
  }
}

void ProcessBuilder::add(const format::Counters& record) {
  process_.counters_cost_ns += record.cost_ns;
  if (!record.kernel.empty()) {
    if (Work* work = log_.work_of(handles_.kernel_name(record.kernel))) work->counters.add(record);
  } else if (const auto source = definitions_.lane().source) {
    log_.work_of(*source).counters.add(record);
  }
}

void ProcessBuilder::add(const format::Hold& record) {
  process_.throttling.add(record, definitions_.stack_in(record.stack));
  timeline_.add(Timeline::Activity::kWait,
                live_.time_ns - std::min(live_.time_ns, record.duration_ns), live_.time_ns);
}

void ProcessBuilder::add(const format::MemorySample& record) {
  advance();
  host_.sample(record, record.collector_kib != 0 ? record.collector_kib * 1024 : collector_bytes_);
  queues_.note_resident_memory();
}

void ProcessBuilder::add(const format::HostAlloc& record) {
  const StackId held = definitions_.held_stack_in(record.stack);
  const bool is_of_backward_pass =
      stacks_[held].starts_backward_pass || stacks_[held].serves_backward_pass;
  advance(definitions_.principal_of(record.stack));
  if (auto& refusal = process_.host_refusal;
      refusal && !refusal->work_followed &&
      record.bytes >= std::max<uint64_t>(format::kLargeBlockBytes, refusal->requested_bytes / 3) &&
      stacks_[held].caller == stacks_[refusal->stack].caller &&
      stacks_[held].site == stacks_[refusal->stack].site)
    refusal->work_followed = true;  // It retried with a smaller size.
  host_.allocate(lane(), record, is_of_backward_pass ? definitions_.stack_in(record.stack) : held);
}

void ProcessBuilder::add(const format::HostFailure& record) {
  advance();
  // Handling a refusal may cause further small refusals, which must not replace the first.
  if (const auto& first = process_.host_refusal; first && record.bytes < format::kLargeBlockBytes &&
                                                 !first->work_followed &&
                                                 live_.time_ns < first->time_ns + 1'000'000'000)
    return;
  process_.host_refusal = {
      live_.time_ns,        definitions_.stack_in(record.stack), record.bytes,
      record.machine_bytes, record.address_space_limit_bytes,    record.address_space_bytes};
}

void ProcessBuilder::add(const format::Call& record) {
  definitions_.begin_call(record);
  const bool is_own_call = !record.continued && !definitions_.is_preparation();
  Live::LaneState& own = definitions_.lane();
  ApiFunction& function = definitions_.last_function();
  const uint64_t own_ns = constructs_.own_time_of(lane(), function, record.duration_ns);
  function.calls += is_own_call ? 1 : 0;
  function.total_ns += own_ns;
  const uint64_t earlier_ns = std::exchange(own.call_ns, record.duration_ns);
  const Caller caller{
      own.thread, {}, function, live_.time_ns, record.duration_ns, scope_.context_of(lane())};
  pace_.note_call(lane(), caller);
  if (caller.is_shown()) {
    function.shown_calls += is_own_call ? 1 : 0;
    function.shown_ns += own_ns;
  }
  if (record.continued) {
    calls_.extend(lane(), live_.time_ns);
  } else if (is_own_call && calls_.is_wanted()) {
    calls_.add(lane(),
               {process_, caller.start_ns(), live_.time_ns, own.thread,
                static_cast<uint32_t>(own.function), false, stacks_},
               caller.is_shown());
  }
  // A wait that is recorded in several parts counts from the start of the first.
  if (record.continued && function.role == Role::kWait) own.call_ns += earlier_ns;
}

void ProcessBuilder::add(const format::Failure& recorded) {
  const std::optional<format::Failure> returned = definitions_.as_returned(recorded);
  if (!returned) return;
  const format::Failure& record = *returned;
  ApiFunction& function = definitions_.last_function();
  const uint64_t shown = scope_.context_of(lane()) != ContextId::kOutOfView ? 1 : 0;
  ++function.failed;
  function.shown_failed += shown;
  if (definitions_.is_preparation()) {  // The call ends here.
    ++function.calls;
    function.shown_calls += shown;
  } else {
    calls_.fail(lane());
  }
  const bool is_build = function.role == Role::kBuild && record.kind != ErrorKind::kOutOfMemory;
  if (!is_build || !constructs_.note_failed_build(lane())) {
    failures_.add(record, caller_at(record.stack));
  }
}

void ProcessBuilder::add(const format::HostFault& record) {
  const Block* block = blocks_.table().around(record.address);
  const bool is_out_of_reach = block != nullptr && block->is_on_card() &&
                               block->kind != MemoryKind::kArray &&
                               !blocks_.takes_host_memory(*block);
  process_.host_fault = {definitions_.stack_in(record.stack),
                         record.address,
                         record.has_handler,
                         is_out_of_reach ? std::optional(block->stack) : std::nullopt,
                         live_.time_ns,
                         constructs_.any_stack()};
}

void ProcessBuilder::add(const format::Create& record) {
  const Caller caller = change_at(record.stack);
  if (const ApiFunction* construct = constructs_.allocator_on(lane());
      construct != nullptr && Holding::is_memory(record.kind)) {
    const ApiFunction function{caller.function.api, construct->name};
    handles_.create(record,
                    {caller.thread, caller.stack, function, caller.time_ns, caller.call_ns});
  } else {
    handles_.create(record, caller);
  }
  if (record.bytes != 0) failures_.note_allocation(caller.stack, record.bytes);
  if (record.is_filled) log_.count_copy_at_creation(record.bytes, caller);
}

// A Release is timestamped before its call.
void ProcessBuilder::add(const format::Release& record) {
  advance();
  ledger_.set_in_collection(record.in_collection);
  handles_.release(record, {0, {}, definitions_.last_function(), live_.time_ns, 0});
  queues_.check_deferred();
}

void ProcessBuilder::add(const format::Completion& record) {
  advance();
  queues_.complete(record);
}

void ProcessBuilder::add(const format::QueueDone& record) {
  advance();
  queues_.drain(record);
}

void ProcessBuilder::add(const format::EventDone& record) {
  advance();
  const auto [queue, number] = handles_.command_of(record.event);
  if (number != 0) queues_.observe(queue, number);
}

void ProcessBuilder::add(const format::DeviceAlloc& record) {
  const Caller caller = change_at(record.stack);
  // The memory is attributed to the construct's name, but keeps the traits of the underlying API.
  ApiFunction function{caller.function.api};
  const ApiFunction* construct = constructs_.allocator_on(lane());
  function.name = (construct != nullptr ? *construct : caller.function).name;
  blocks_.allocate(record, handles_.device_of(record.device),
                   {caller.thread, caller.stack, function, caller.time_ns, caller.call_ns});
  failures_.note_allocation(caller.stack, record.bytes, record.kind, record.result);
  if (record.kind == MemoryKind::kRegistered) host_.note_pinning(record.address, true);
}

void ProcessBuilder::add(const format::DeviceFree& record) {
  const Caller caller = change_at();
  ledger_.set_in_collection(record.in_collection);
  if (blocks_.free(record, caller) == MemoryKind::kRegistered) {
    host_.note_pinning(record.address, false);
  }
}

void ProcessBuilder::add(const format::StreamCommand& record) {
  const Caller caller = change_at(record.stack);
  commands_.add(record, caller);
  if (record.operation.kind == CommandKind::kKernel) definitions_.note_launch(caller.stack);
}

void ProcessBuilder::add(const format::Library& record) {
  const Library library{record.kind, stacks_.symbols().intern(record.path, record.build_id)};
  auto& list = process_.libraries;
  if (std::find(list.begin(), list.end(), library) == list.end()) list.push_back(library);
}

void ProcessBuilder::add(const format::LoadFailure& record) {
  process_.load_failures.push_back({stacks_.symbols().intern(record.path, ""),
                                    std::string(record.text), caller_at(record.stack).stack});
}

void ProcessBuilder::add(const format::ContextStart& record) {
  const uint32_t index = handles_.device_of(record.device);
  if (index >= process_.devices.size() || process_.devices[index].number) return;
  process_.devices[index].number = record.number;
  process_.devices[index].context_stack = caller_at(record.stack).stack;
}

void ProcessBuilder::add(const format::GpuRequest& record) {
  const Caller caller = caller_at(record.stack);
  // hwloc lists the GPUs for an MPI, or for a program that only pins its threads.
  if (std::ranges::any_of(stacks_[caller.stack].frames, [](const Frame* frame) {
        return frame->module.find("hwloc") != std::string::npos;
      }))
    return;
  process_.was_granted_gpu |= record.error.empty();
  if (!record.error.empty() && !process_.gpu_refusal)
    process_.gpu_refusal = {caller.function.name, std::string(record.error), caller.stack};
}

void ProcessBuilder::add(const format::TargetBegin& record) {
  constructs_.begin(moment(), record, definitions_.stack_in(record.stack),
                    definitions_.code_at(format::address_of(record.body)));
}

void ProcessBuilder::add(const format::TargetEnd& record) {
  advance();
  constructs_.end(moment(), record.outcome);
}

void ProcessBuilder::add(const format::Gap& /*gap*/) {
  queues_.count_unfinished(live_.handles);
  queues_.finish();
  blocks_.finish();
  live_.before_gap = process_;
  live_.before_gap->samples = {};
  for (const StackId id : process_.history.host_stacks()) stacks_.hold(id);
}

Process ProcessBuilder::finish() {
  advance();
  queues_.count_unfinished(live_.handles);
  queues_.finish();
  commands_.finish();
  constructs_.finish(std::min(live_.time_ns, live_.exit_ns));
  failures_.finish();
  scope_.finish(live_.time_ns);
  calls_.finish();
  log_.finish();
  pace_.finish();
  samples_.finish();
  uploads_.finish();
  uint64_t last_command_ns = 0;
  for (const Beat& beat : process_.beats) {
    if (beat.kind <= BeatKind::kTransfer)
      last_command_ns = std::max(last_command_ns, beat.last.time_ns);
  }
  timeline_.finish(live_.time_ns, last_command_ns, process_.work);
  blocks_.finish();
  process_.duration_ns = live_.time_ns;
  if (process_.host_refusal)
    process_.host_refusal->work_followed |= works_after_refusal(process_, stacks_);
  const std::vector<double> device_ns = log_.device_ns_by_beat();
  if (curves_) curves_->flush();
  if (auto& before = live_.before_gap) {
    process_.history = std::move(before->history);
    process_.beats = std::move(before->beats);
    process_.backlog = std::move(before->backlog);
    process_.deferred = std::move(before->deferred);
    process_.host_memory.split = before->host_memory.split;
    process_.device_memory = std::move(before->device_memory);
  }
  process_.loops = cut_into_loops(process_, stacks_, device_ns);
  if (view_.is_for_plots) {
    for (Loop& loop : process_.loops) loop.times = steps_->times_of(loop, process_.beats);
    process_.host_curve = curves_->take_host(process_.history.epochs.back().time_ns);
    process_.device_curve = curves_->take_device(process_.history.epochs.back().time_ns);
  }
  process_.set_up_ns = set_up_ns_of(process_, stacks_);
  if (process_.is_timed_by_events()) log_.drop_kernel_times();
  ledger_.condense();
  std::erase_if(process_.functions,
                [](const ApiFunction& function) { return function.calls == 0; });
  return std::move(process_);
}

}  // namespace gpuwhy::model
