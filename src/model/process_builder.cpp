#include "model/process_builder.hpp"

#include <algorithm>

#include "model/ranks.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

std::vector<std::string> split_arguments(std::string_view text) {
  const auto arguments = split(text, '\0');
  return {arguments.begin(), arguments.end()};
}

void add_once(auto& list, const auto& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

}  // namespace

ProcessBuilder::ProcessBuilder(const format::FileHeader& header, StackTable& stacks, View view)
    : stacks_(stacks),
      start_ns_(header.start_ns),
      view_(std::move(view)),
      functions_(format::kMaxFunctions) {
  process_.pid = header.pid;
  process_.parent_pid = header.parent_pid;
  process_.host = format::text_of(header.host);
  process_.start_unix_ns = header.start_unix_ns;
  process_.functions.push_back({.name = "(unknown function)"});
  take_counts_from(header);
}

void ProcessBuilder::take_counts_from(const format::FileHeader& header) {
  collector_bytes_ = header.collector_bytes;
  process_.stop_errno = header.stop_errno;
  process_.dropped_records = header.dropped_records;
}

// A checkpoint counts all that came before it as in view. A narrowed view can only begin there.
void ProcessBuilder::note_restored() {
  if (process_.region) return;  // the checkpoint is that region's own
  process_.detail_from_ns = time_ns_;
  if (!view_.is_narrowed()) return;
  for (ApiFunction& function : process_.functions) {
    function.shown_calls = function.shown_failed = function.shown_ns = 0;
  }
  timeline_.start_afresh(time_ns_);
  scope_.start_afresh(time_ns_);
  log_.start_afresh();
  pace_.start_afresh();
  uploads_.start_afresh();
  constructs_.start_afresh();
}

std::vector<StackId> ProcessBuilder::held_stacks() const {
  std::vector<StackId> held = process_.history.host_stacks();
  for (const Lane& lane : lanes_) held.insert(held.end(), lane.stacks.begin(), lane.stacks.end());
  return held;
}

StackId ProcessBuilder::held_stack_in(format::StackSlot slot) const {
  const auto index = static_cast<size_t>(slot);
  return index < lane_->stacks.size() ? lane_->stacks[index] : StackId::kEmpty;
}

StackId ProcessBuilder::stack_in(format::StackSlot slot) {
  const StackId id = stacks_.keep(held_stack_in(slot));
  if (stacks_[id].starts_backward_pass) {
    backward_caller_ = id;
    backward_lane_ = lane_index_;
  }
  return stacks_[id].serves_backward_pass ? stacks_.join(id, backward_caller_) : id;
}

Caller ProcessBuilder::caller_at(format::StackSlot slot) {
  const bool works_for_another = stacks_[held_stack_in(slot)].serves_backward_pass;
  return {lane_->thread,   constructs_.stack_on(lane_index_).value_or(stack_in(slot)),
          last_function(), time_ns_,
          lane_->call_ns,  scope_.context_of(works_for_another ? backward_lane_ : lane_index_)};
}

void ProcessBuilder::add(const format::Thread& record) {
  lane_->thread = record.tid;
  scope_.start_thread(lane_index_, record.tid, time_ns_);
  pace_.end_thread(lane_index_);
}

void ProcessBuilder::add(const format::Marker& record) {
  advance();
  pace_.note_stretch(lane_index_, scope_.context_of(lane_index_), time_ns_);
  scope_.add(lane_index_, record, time_ns_);
}

void ProcessBuilder::add(const format::HostGap& record) {
  pace_.note_stretch(lane_index_, scope_.context_of(lane_index_), time_ns_);
  pace_.note_gap(lane_index_, record, time_ns_);
}

void ProcessBuilder::add(const format::Shape& record) {
  if (lane_->source)
    log_.sources()[*lane_->source].site.largest.keep_larger({record.threads, record.group_threads});
}

void ProcessBuilder::add(const format::Counters& record) {
  process_.counters_cost_ns += record.cost_ns;
  if (lane_->source) log_.work_of(*lane_->source).counters.add(record);
}

void ProcessBuilder::add(const format::Process& record) {
  process_.executable = record.executable;
  process_.command = split_arguments(record.command);
  process_.heap = record.heap;
  process_.timing = record.timing;
  process_.counted = record.counted;
  process_.throttling.asked_window = record.window;
}

void ProcessBuilder::add(const format::Hold& record) {
  process_.throttling.add(record, stack_in(record.stack));
  timeline_.add(Timeline::Activity::kWait, time_ns_ - std::min(time_ns_, record.duration_ns),
                time_ns_);
}

void ProcessBuilder::add(const format::Exit& record) {
  advance();
  exit_ns_ = std::min(exit_ns_, time_ns_);
  process_.ending = record.signal != 0 ? Ending::kSignalled : Ending::kExited;
  process_.status = record.signal != 0 ? record.signal : record.status;
}

void ProcessBuilder::add(const format::ChildSignalled& record) {
  constexpr size_t kMostChildren = 4096;
  const auto add_to = [&](auto& signals, auto key) {
    if (signals.size() >= kMostChildren) signals.erase(signals.begin());
    signals[key] = record.signal;
  };
  record.pid != 0 ? add_to(process_.child_signals, record.pid)
                  : add_to(process_.shell_signals, process_.start_unix_ns + time_ns_);
}

void ProcessBuilder::add(const format::MemorySample& record) {
  advance();
  host_.sample(record, record.collector_kib != 0 ? record.collector_kib * 1024 : collector_bytes_);
}

void ProcessBuilder::add(const format::Module& record) {
  auto& modules = lane_->modules;
  const uint64_t end = record.start + std::min(record.bytes, ~record.start);
  modules.erase(modules.lower_bound(record.start), modules.lower_bound(end));  // unloaded since
  modules[record.start] = {end, record.bias,
                           stacks_.symbols().intern(record.path, record.build_id)};
}

CodeAddress ProcessBuilder::code_at(uint64_t address) const {
  const auto after = lane_->modules.upper_bound(address);
  const Module* module = after != lane_->modules.begin() ? &std::prev(after)->second : nullptr;
  return module != nullptr && address < module->end
             ? CodeAddress{module->id, address - module->bias}
             : CodeAddress{generated_code_, address};
}

void ProcessBuilder::add(const format::Stack& record) {
  const auto slot = static_cast<size_t>(record.slot);
  if (slot >= format::kStackSlots) return;
  std::vector<CodeAddress> addresses;
  const size_t script_frames = std::min<size_t>(record.script_frames, record.frames.size());
  for (const uint64_t return_address : record.frames.first(record.frames.size() - script_frames)) {
    addresses.push_back(code_at(return_address - 1));
  }
  std::vector<ScriptAddress> script;
  for (const uint64_t id : record.frames.last(script_frames)) {
    const auto frame = script_frames_.find(id);
    if (frame != script_frames_.end()) script.push_back(frame->second);
  }
  if (slot >= lane_->stacks.size()) lane_->stacks.resize(slot + 1);
  stacks_.release(std::exchange(lane_->stacks[slot], stacks_.hold(addresses, script)));
}

void ProcessBuilder::add(const format::ScriptFrame& record) {
  const SourcePlace place{std::string(record.function),
                          std::filesystem::path(record.file).lexically_normal(), record.line};
  script_frames_[record.id] = {stacks_.symbols().intern_script_place(place), record.is_entry};
}

void ProcessBuilder::add(const format::Notice& record) {
  process_.notices.try_emplace(record.kind, record.text);
}

void ProcessBuilder::add(const format::Function& record) {
  const auto id = static_cast<size_t>(record.id);
  if (id >= functions_.size() || functions_[id] != 0) return;
  functions_[id] = process_.functions.size();
  process_.functions.push_back({std::string(record.api), std::string(record.name), record.role});
}

void ProcessBuilder::add(const format::HostAlloc& record) {
  advance();
  const StackId held = held_stack_in(record.stack);
  const bool is_of_backward_pass =
      stacks_[held].starts_backward_pass || stacks_[held].serves_backward_pass;
  host_.allocate(lane_index_, record, is_of_backward_pass ? stack_in(record.stack) : held);
}

void ProcessBuilder::add(const format::HostFree& record) {
  advance();
  host_.free(lane_index_, record);
}

void ProcessBuilder::add(const format::HostUnmap& record) {
  advance();
  host_.unmap(lane_index_, record);
}

void ProcessBuilder::add(const format::Call& record) {
  const auto id = static_cast<size_t>(record.function);
  lane_->function = id < functions_.size() ? functions_[id] : 0;
  lane_->has_command = false;
  ApiFunction& function = last_function();
  const uint64_t own_ns = constructs_.own_time_of(lane_index_, function, record.duration_ns);
  function.calls += record.continued ? 0 : 1;
  function.total_ns += own_ns;
  const uint64_t earlier_ns = std::exchange(lane_->call_ns, record.duration_ns);
  const Caller caller{
      lane_->thread, {}, function, time_ns_, record.duration_ns, scope_.context_of(lane_index_)};
  pace_.note_call(lane_index_, caller);
  if (caller.is_shown()) {
    function.shown_calls += record.continued ? 0 : 1;
    function.shown_ns += own_ns;
  }
  if (record.continued) {
    calls_.extend(lane_index_, time_ns_);
  } else if (calls_.is_wanted()) {
    calls_.add(lane_index_,
               {process_, caller.start_ns(), time_ns_, lane_->thread,
                static_cast<uint32_t>(lane_->function), false},
               caller.is_shown());
  }
  // A wait that a runtime records in parts began with the first.
  if (record.continued && function.role == Role::kWait) lane_->call_ns += earlier_ns;
}

void ProcessBuilder::add(const format::Failure& record) {
  ++last_function().failed;
  calls_.fail(lane_index_);
  last_function().shown_failed += scope_.context_of(lane_index_) != ContextId::kOutOfView ? 1 : 0;
  if (last_function().role == Role::kBuild && record.kind != ErrorKind::kOutOfMemory &&
      constructs_.note_failed_build(lane_index_)) {
    return;
  }
  failures_.add(record, caller_at(record.stack));
}

void ProcessBuilder::add(const format::Create& record) {
  advance();
  const Caller caller = caller_at(record.stack);
  objects_.create(record, caller);
  if (record.bytes != 0) failures_.note_allocation(caller.stack, record.bytes);
}

void ProcessBuilder::add(const format::Retain& record) {
  objects_.retain(record.handle);
  memory_.retain(record.handle);
}

void ProcessBuilder::add(const format::Release& record) {
  advance();
  objects_.release(record);
  queues_.check_deferred();
  if (record.kind == ObjectKind::kContext) memory_.end_context(record.handle);
}

void ProcessBuilder::add(format::Command record) {
  advance();
  const format::Operands& operands = record.operands;
  if (record.kind == CommandKind::kCopy) {
    record.kind = direction_of(objects_.is_device_pointer(operands.source),
                               objects_.is_device_pointer(operands.target));
  }
  const Caller caller = caller_at(record.stack);
  const auto [kernel, source] = queues_.enqueue(record, caller);
  // One call may submit many commands, and its time counts once.
  if (std::exchange(lane_->has_command, true)) {
    log_.sources()[source].site.call_ns -= caller.call_ns;
    ++log_.sources()[source].site.replayed;
  }
  const bool blocks = (record.flags & format::Command::kBlocking) != 0;
  lane_->source = source;
  failures_.note_command(operands, kernel);
  pace_.note_command(lane_index_, source, blocks, caller);
  uploads_.note({source, operands.source, operands.target, record.bytes, blocks});
  if (record.event != Handle::kNone) {
    objects_.create_event(record.event, {operands.queue, record.number}, caller.stack,
                          last_function().name);
  }
  if (record.kind == CommandKind::kDeviceToHost || record.kind == CommandKind::kMapForReading) {
    host_.note_readback(operands.target, record.bytes);
  } else if (record.kind == CommandKind::kHostToDevice) {
    host_.note_upload(operands.source);
  }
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
  if (const auto command = objects_.command_of(record.event)) queues_.observe(*command);
}

void ProcessBuilder::add(const format::DeviceAlloc& record) {
  advance();
  const Caller caller = caller_at(record.stack);
  const ApiFunction* construct = constructs_.allocator_on(lane_index_);
  memory_.allocate(
      record, {caller.thread, caller.stack, construct != nullptr ? *construct : caller.function,
               caller.time_ns, caller.call_ns});
  failures_.note_allocation(caller.stack, record.bytes, record.kind, record.result);
  if (record.kind == MemoryKind::kRegistered) host_.note_pinning(record.address, true);
}

void ProcessBuilder::add(const format::DeviceFree& record) {
  advance();
  if (memory_.free(record, caller_at()) == MemoryKind::kRegistered) {
    host_.note_pinning(record.address, false);
  }
}

void ProcessBuilder::add(const format::DeviceMap& record) {
  advance();
  memory_.map(record, caller_at());
}

void ProcessBuilder::add(const format::CardUser& record) {
  memory_.add(record, split_arguments(record.command));
}

void ProcessBuilder::add(const format::StreamCommand& record) {
  advance();
  const Caller caller = caller_at(record.stack);
  const auto source = streams_.run(record, caller);
  lane_->source = source;
  if (!source) return;
  // backward() need not call the GPU itself. Then it is on the thread that ran the forward pass.
  if (backward_caller_ == StackId::kEmpty && record.operation.kind == CommandKind::kKernel &&
      !stacks_[caller.stack].serves_backward_pass) {
    backward_lane_ = lane_index_;
  }
  const CommandSite& site = log_.sources()[*source].site;
  const CommandKind kind = process_.work[site.work].kind;
  // A read into pageable memory waits, whatever the function is called.
  const bool blocks = record.blocking || (kind == CommandKind::kDeviceToHost && site.is_pageable);
  pace_.note_command(lane_index_, *source, blocks, caller);
  if (record.graph != Handle::kNone) return;
  const format::Operation& operation = record.operation;
  uploads_.note({*source, operation.source, operation.target, operation.bytes, blocks});
  constructs_.note_command(lane_index_, kind, site.work, operation);
}

void ProcessBuilder::add(const format::Variable& record) {
  std::string_view value = record.value;  // OpenMP ignores the spaces around it
  while (value.starts_with(' ')) value.remove_prefix(1);
  while (value.ends_with(' ')) value.remove_suffix(1);
  process_.variables.try_emplace(std::string(record.name), value);
  take_rank_from_variables(process_);
}

void ProcessBuilder::add(const format::Library& record) {
  add_once(process_.libraries,
           Library{record.kind, stacks_.symbols().intern(record.path, record.build_id)});
}

void ProcessBuilder::add(const format::Untraced& record) {
  add_once(process_.untraced, UntracedProgram{record.obstacle, std::string(record.path)});
}

void ProcessBuilder::add(const format::TargetBegin& record) {
  constructs_.begin(moment(), record, stack_in(record.stack),
                    code_at(format::address_of(record.body)));
}

void ProcessBuilder::add(const format::TargetEnd& record) {
  advance();
  constructs_.end(moment(), record.outcome);
}

void ProcessBuilder::finish_memory() {
  memory_.finish();
  process_.device_lines = lines_.finish(memory_.saw_tensors());
}

void ProcessBuilder::add(const format::Gap& /*gap*/) {
  queues_.finish();
  finish_memory();
  before_gap_ = process_;
  for (const StackId id : process_.history.host_stacks()) stacks_.hold(id);
}

Process ProcessBuilder::finish() {
  advance();
  queues_.finish();
  streams_.finish();
  constructs_.finish(std::min(time_ns_, exit_ns_));
  failures_.finish();
  scope_.finish(time_ns_);
  calls_.finish();
  log_.finish();
  pace_.finish();
  uploads_.finish();
  timeline_.finish(time_ns_, process_.work);
  finish_memory();
  process_.duration_ns = time_ns_;
  if (before_gap_) {
    process_.history = std::move(before_gap_->history);
    process_.pattern = std::move(before_gap_->pattern);
    process_.backlog = std::move(before_gap_->backlog);
    process_.deferred = std::move(before_gap_->deferred);
    process_.split = before_gap_->split;
    process_.peak_device_bytes = before_gap_->peak_device_bytes;
    process_.device_lines = std::move(before_gap_->device_lines);
    process_.pools = std::move(before_gap_->pools);
    process_.regrowths = std::move(before_gap_->regrowths);
  }
  process_.history.condense(stacks_);
  std::erase_if(process_.functions,
                [](const ApiFunction& function) { return function.calls == 0; });
  return std::move(process_);
}

}  // namespace gpuwhy::model
