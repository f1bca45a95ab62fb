#include "model/process_builder.hpp"

#include <algorithm>

namespace gpuwhy::model {
namespace {

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> arguments;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\0'), text.size());
    arguments.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return arguments;
}

}  // namespace

ProcessBuilder::ProcessBuilder(const format::FileHeader& header, StackTable& stacks)
    : stacks_(stacks),
      start_ns_(header.start_ns),
      collector_bytes_(header.collector_bytes),
      functions_(format::kMaxFunctions) {
  process_.pid = header.pid;
  process_.parent_pid = header.parent_pid;
  process_.host = format::text_of(header.host);
  process_.start_unix_ns = header.start_unix_ns;
  process_.stop_errno = header.stop_errno;
  process_.dropped_records = header.dropped_records;
  process_.functions.push_back({.name = "(unknown function)"});
}

StackId ProcessBuilder::stack_in(format::StackSlot slot) {
  const auto index = static_cast<size_t>(slot);
  const StackId id = index < lane_->stacks.size() ? lane_->stacks[index] : StackId::kEmpty;
  if (stacks_[id].starts_backward_pass) backward_caller_ = id;
  return stacks_[id].serves_backward_pass ? stacks_.join(id, backward_caller_) : id;
}

void ProcessBuilder::add(const format::Process& record) {
  process_.executable = record.executable;
  process_.command = split_arguments(record.command);
  process_.heap = record.heap;
  process_.timing = record.timing;
}

void ProcessBuilder::add(const format::Exit& record) {
  advance();
  exit_ns_ = std::min(exit_ns_, time_ns_);
  process_.ending = record.signal != 0 ? Ending::kSignalled : Ending::kExited;
  process_.status = record.signal != 0 ? record.signal : record.status;
}

void ProcessBuilder::add(const format::MemorySample& record) {
  advance();
  host_.sample(record, collector_bytes_);
}

void ProcessBuilder::add(const format::Module& record) {
  auto& modules = lane_->modules;
  const uint64_t end = record.start + std::min(record.bytes, ~record.start);
  modules.erase(modules.lower_bound(record.start), modules.lower_bound(end));  // unloaded since
  modules[record.start] = {end, record.bias,
                           stacks_.symbols().intern(record.path, record.build_id)};
}

void ProcessBuilder::add(const format::Stack& record) {
  const auto slot = static_cast<size_t>(record.slot);
  if (slot >= format::kStackSlots) return;
  std::vector<CodeAddress> addresses;
  const size_t script_frames = std::min<size_t>(record.script_frames, record.frames.size());
  for (const uint64_t return_address : record.frames.first(record.frames.size() - script_frames)) {
    const uint64_t call = return_address - 1;
    const auto after = lane_->modules.upper_bound(call);
    const Module* module = after != lane_->modules.begin() ? &std::prev(after)->second : nullptr;
    addresses.push_back(module != nullptr && call < module->end
                            ? CodeAddress{module->id, call - module->bias}
                            : CodeAddress{ModuleId::kUnknown, call});
  }
  std::vector<ScriptAddress> script;
  for (const uint64_t id : record.frames.last(script_frames)) {
    const auto frame = script_frames_.find(id);
    if (frame != script_frames_.end()) script.push_back(frame->second);
  }
  if (slot >= lane_->stacks.size()) lane_->stacks.resize(slot + 1);
  lane_->stacks[slot] = stacks_.intern(addresses, script);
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
  const StackId stack = stack_in(record.stack);
  host_.allocate(lane_index_, record, stack, stacks_[stack]);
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
  last_function().calls += record.continued ? 0 : 1;
  lane_->call_ns = record.duration_ns;
  last_function().total_ns += record.duration_ns;
}

void ProcessBuilder::add(const format::Failure& record) {
  ++last_function().failed;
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
  failures_.note_command(operands, queues_.enqueue(record, caller));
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
  memory_.allocate(record, caller);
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
  streams_.run(record, caller_at(record.stack));
}

void ProcessBuilder::finish_memory() {
  memory_.finish();
  process_.device_lines = lines_.finish(memory_.saw_tensors());
}

void ProcessBuilder::add(const format::Gap& /*gap*/) {
  queues_.finish();
  finish_memory();
  before_gap_ = process_;
}

Process ProcessBuilder::finish() {
  advance();
  queues_.finish();
  streams_.finish();
  failures_.finish();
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
  std::erase_if(process_.functions,
                [](const ApiFunction& function) { return function.calls == 0; });
  return std::move(process_);
}

}  // namespace gpuwhy::model
