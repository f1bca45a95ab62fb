#include "model/track/objects.hpp"

#include <algorithm>
#include <utility>

#include "model/symbols/elf_module.hpp"
#include "model/track/host_memory.hpp"
#include "model/track/shares.hpp"

namespace gpuwhy::model {
namespace {

using format::address_of;

constexpr uint32_t kMaxArguments = 4096;
// Using an object after its site has made this many more shows that the program keeps it on
// purpose. A loop may well use the one or two before the newest, so it is never less than two.
constexpr double kRevisitAge = 8;
constexpr double kLeastRevisitAge = 2;
// The first few are a cache's commonest entries, whose use says nothing of the rest.
constexpr double kEverydayShare = 1.0 / 16;

// The released buffers that the driver keeps for the commands of one enqueue.
HoldingId deferral_for(History& history, StackId enqueue) {
  return history.holding_for(enqueue, ObjectKind::kBuffer, true);
}

}  // namespace

Objects::Objects(Process& process, DeviceLines& lines) : process_(process), lines_(lines) {
  intern("(native kernel)");
}

NameId Objects::intern(std::string_view name) {
  if (const auto known = name_ids_.find(name); known != name_ids_.end()) return known->second;
  const auto id = static_cast<NameId>(names_.size());
  name_ids_.emplace(names_.emplace_back(name), id);
  return id;
}

void Objects::add_device(const format::Device& record) {
  if (devices_.try_emplace(record.device, process_.devices.size()).second) {
    process_.devices.push_back({std::string(record.name), record.memory_bytes,
                                record.max_allocation_bytes, record.uses_host_memory,
                                record.units});
  }
}

void Objects::define_kernel(const format::Kernel& record) {
  Kernel& kernel = kernels_[record.id];
  if (kernel.name == NameId::kNone)
    kernel.name = intern(demangled(std::string(record.name).c_str()));
  if (record.registers != 0) {
    kernel = {kernel.name, record.registers, record.local_bytes, record.shared_bytes};
  }
}

const Objects::Kernel& Objects::kernel_of(Handle id) const {
  static constexpr Kernel kUnknown;
  const auto found = kernels_.find(id);
  return found != kernels_.end() ? found->second : kUnknown;
}

const Objects::Object* Objects::find(Handle handle) const {
  if (handle == Handle::kNone) return nullptr;
  const auto found = objects_.find(handle);
  return found != objects_.end() ? &found->second : nullptr;
}

std::optional<BufferId> Objects::buffer_at(Handle handle) const {
  if (const Object* object = find(handle)) return object->buffer;
  const auto after = shared_memory_.upper_bound(address_of(handle));
  if (after == shared_memory_.begin()) return std::nullopt;
  const auto [start, id] = *std::prev(after);
  return address_of(handle) - start < (*this)[id].bytes ? std::optional(id) : std::nullopt;
}

uint32_t Objects::device_of(Handle handle) const {
  if (const Object* object = find(handle)) return object->device;
  const auto device = devices_.find(handle);
  return device != devices_.end() ? device->second : 0;
}

bool Objects::is_on_host(const Buffer& buffer) const {
  const Holding& holding = process_.history[buffer.holding];
  return holding.kind == ObjectKind::kPinnedBuffer ||
         (holding.device < process_.devices.size() &&
          process_.devices[holding.device].uses_host_memory);
}

HoldingId Objects::acquire(ObjectKind kind, StackId stack, const std::string& function,
                           int64_t amount) {
  const HoldingId id = process_.history.holding_for(stack, kind);
  if (process_.history[id].levels.empty()) process_.history[id].function = function;
  process_.history.acquire(id, amount, 1);
  ++process_.history.now().objects;
  return id;
}

void Objects::change_device_bytes(int64_t change) {
  device_bytes_ += change;
  process_.peak_device_bytes = std::max(process_.peak_device_bytes, device_bytes_);
  process_.history.now().device_bytes = device_bytes_;
}

BufferId Objects::add_buffer(const Object& object, uint64_t bytes, const Caller& caller) {
  if (free_buffers_.empty()) {
    free_buffers_.push_back(static_cast<BufferId>(buffers_.size()));
    buffers_.emplace_back();
  }
  const BufferId id = free_buffers_.back();
  free_buffers_.pop_back();
  Buffer& buffer = (*this)[id];
  buffer = {.bytes = bytes,
            .holding = object.holding,
            .serial = object.serial,
            .generation = buffer.generation + 1,
            .owners = 1,
            .device = object.device};
  if (object.serial <= 1) process_.history[object.holding].device = object.device;
  buffer.line = lines_.line_for({.stack = caller.stack,
                                 .function = caller.function.name,
                                 .on_host = object.kind == ObjectKind::kPinnedBuffer});
  lines_.allocate(buffer.line, caller.stack, bytes, caller.time_ns, caller.call_ns);
  // Only a plain buffer of OpenCL's cannot be reached without a command.
  lines_[buffer.line].may_be_used |=
      object.kind != ObjectKind::kBuffer || caller.function.api == "level-zero";
  change_device_bytes(static_cast<int64_t>(bytes));
  if (is_on_host(buffer)) device_bytes_on_host_ += bytes;
  return id;
}

void Objects::create(const format::Create& record, const Caller& caller) {
  const StackId stack = caller.stack;
  const std::string& function = caller.function.name;
  if (record.kind == ObjectKind::kNone || record.bytes > kMaxBlockBytes) return;
  if (record.kind == ObjectKind::kEvent) return create_event(record.handle, {}, stack, function);
  if (record.kind == ObjectKind::kMapping) {
    const HoldingId holding = acquire(record.kind, stack, function, 1);
    if (const auto buffer = buffer_at(record.parent)) {
      process_.history[holding].viewed = (*this)[*buffer].holding;
      if (is_on_host((*this)[*buffer]))
        pinned_bytes_[address_of(record.handle)] = (*this)[*buffer].bytes;
    }
    return mappings_[record.handle].push_back(holding);
  }
  if (const auto stale = objects_.extract(record.handle)) destroy(record.handle, stale.mapped());

  const bool is_memory = Holding{.kind = record.kind}.is_memory();
  Object object{.kind = record.kind, .device = device_of(record.parent)};
  object.holding =
      acquire(record.kind, stack, function, is_memory ? static_cast<int64_t>(record.bytes) : 1);
  object.serial = process_.history[object.holding].acquired();
  const Object* parent = find(record.parent);
  if (is_memory) {
    object.buffer = add_buffer(object, record.bytes, caller);
    if (record.kind == ObjectKind::kSharedMemory) {
      shared_memory_[address_of(record.handle)] = *object.buffer;
    } else if (record.is_pointer) {
      pinned_bytes_[address_of(record.handle)] = record.bytes;
    }
  } else if (record.kind == ObjectKind::kView && parent != nullptr && parent->buffer) {
    object.buffer = parent->buffer;
    ++(*this)[*object.buffer].owners;
    process_.history[object.holding].viewed = (*this)[*object.buffer].holding;
  } else if (record.kind == ObjectKind::kKernel) {
    object.name = intern(record.name);
    if (parent != nullptr) object.arguments = parent->arguments;
  }
  objects_.emplace(record.handle, std::move(object));
}

void Objects::create_event(Handle event, CommandRef command, StackId stack,
                           const std::string& function) {
  const Event fresh{command, acquire(ObjectKind::kEvent, stack, function, 1)};
  const auto [entry, added] = events_.try_emplace(event, fresh);
  if (!added) process_.history.give_back(std::exchange(entry->second, fresh).holding, 1, 1);
}

void Objects::retain(Handle handle) {
  if (const auto event = events_.find(handle); event != events_.end()) {
    ++event->second.references;
  } else if (const auto object = objects_.find(handle); object != objects_.end()) {
    ++object->second.references;
  }
}

void Objects::release(const format::Release& record) {
  if (record.kind == ObjectKind::kMapping) {
    const auto mapped = mappings_.find(record.handle);
    if (mapped == mappings_.end()) return;
    process_.history.give_back(mapped->second.back(), 1, 1);
    mapped->second.pop_back();
    if (!mapped->second.empty()) return;
    mappings_.erase(mapped);
    pinned_bytes_.erase(address_of(record.handle));
  } else if (const auto event = events_.find(record.handle); event != events_.end()) {
    if (--event->second.references > 0) return;
    process_.history.give_back(event->second.holding, 1, 1);
    events_.erase(event);
  } else if (const auto object = objects_.find(record.handle); object != objects_.end()) {
    if (--object->second.references > 0) return;
    destroy(record.handle, object->second);
    objects_.erase(object);
  }
}

void Objects::destroy(Handle handle, const Object& object) {
  if (!process_.history[object.holding].is_memory()) {
    process_.history.give_back(object.holding, 1, 1);
  }
  if (object.kind == ObjectKind::kSharedMemory) shared_memory_.erase(address_of(handle));
  if (object.kind == ObjectKind::kPinnedBuffer) pinned_bytes_.erase(address_of(handle));
  if (object.buffer) disown(*object.buffer);
}

void Objects::disown(BufferId id) {
  Buffer& buffer = (*this)[id];
  if (--buffer.owners > 0) return;
  process_.history.give_back(buffer.holding, static_cast<int64_t>(buffer.bytes), 1);
  if (buffer.commands > 0) {
    deferred_bytes_ += buffer.bytes;
    ++deferred_buffers_;
    History& history = process_.history;
    history.acquire(deferral_for(history, buffer.last_enqueue), static_cast<int64_t>(buffer.bytes),
                    1);
  } else {
    remove_buffer(id);
  }
}

void Objects::let_go(BufferId id) {
  Buffer& buffer = (*this)[id];
  if (--buffer.commands > 0 || buffer.owners > 0) return;
  deferred_bytes_ -= buffer.bytes;
  --deferred_buffers_;
  History& history = process_.history;
  history.give_back(deferral_for(history, buffer.last_enqueue), static_cast<int64_t>(buffer.bytes),
                    1);
  remove_buffer(id);
}

void Objects::remove_buffer(BufferId id) {
  const Buffer& buffer = (*this)[id];
  change_device_bytes(-static_cast<int64_t>(buffer.bytes));
  if (is_on_host(buffer)) device_bytes_on_host_ -= buffer.bytes;
  lines_.free(buffer.line, buffer.bytes, 0);
  free_buffers_.push_back(id);
}

void Objects::bind(const format::Bind& record) {
  const auto kernel = objects_.find(record.kernel);
  if (kernel == objects_.end() || record.index >= kMaxArguments) return;
  auto& arguments = kernel->second.arguments;
  const auto buffer = buffer_at(record.value);
  if (buffer && record.index >= arguments.size()) arguments.resize(record.index + 1);
  if (record.index >= arguments.size()) return;
  arguments[record.index] = buffer ? BufferRef{*buffer, (*this)[*buffer].generation} : BufferRef{};
}

void Objects::add(const format::Access& record) {
  const auto object = objects_.find(record.object);
  if (object == objects_.end()) return;
  object->second.writable_arguments = record.writable;
  if (const auto buffer = object->second.buffer) (*this)[*buffer].is_read_only = true;
}

bool Objects::is_buffer_handle(Handle handle) const {
  const Object* object = find(handle);
  return object != nullptr && object->kind != ObjectKind::kSharedMemory;
}

bool Objects::is_pageable(const format::Command& command) const {
  const bool is_upload = command.kind == CommandKind::kHostToDevice;
  if (!is_upload && command.kind != CommandKind::kDeviceToHost) return false;
  const uint32_t device = device_of(command.operands.queue);
  if (device >= process_.devices.size() || process_.devices[device].uses_host_memory) return false;
  const uint64_t host = address_of(is_upload ? command.operands.source : command.operands.target);
  const auto after = pinned_bytes_.upper_bound(host);
  return after == pinned_bytes_.begin() ||
         host - std::prev(after)->first >= std::prev(after)->second;
}

uint64_t Objects::writers_of(Handle memory) const {
  const auto buffer = buffer_at(memory);
  return buffer && !(*this)[*buffer].is_read_only ? (*this)[*buffer].writers : 0;
}

std::optional<CommandRef> Objects::command_of(Handle event) const {
  const auto found = events_.find(event);
  if (found == events_.end() || found->second.command.number == 0) return std::nullopt;
  return found->second.command;
}

NameId Objects::resolve(const format::Operands& operands, std::vector<BufferId>& buffers) const {
  buffers.clear();
  for (const Handle operand : {operands.source, operands.target}) {
    const auto buffer = operand != Handle::kNone ? buffer_at(operand) : std::nullopt;
    if (buffer) buffers.push_back(*buffer);
  }
  const Object* kernel = find(operands.kernel);
  if (kernel == nullptr) return kernel_of(operands.kernel).name;
  for (const BufferRef& argument : kernel->arguments) {
    if (argument.generation == 0) continue;
    const Buffer& buffer = (*this)[argument.id];
    if (buffer.generation == argument.generation && buffer.owners + buffer.commands > 0) {
      buffers.push_back(argument.id);
    }
  }
  return kernel->name;
}

void Objects::note_use(HoldingId holding, double serial) {
  const double made = process_.history[holding].acquired();
  if (made - serial >= std::clamp(made / 2, kLeastRevisitAge, kRevisitAge) &&
      serial > kEverydayShare * made) {
    process_.history.revisit(holding);
  }
}

NameId Objects::hold(const format::Operands& operands, StackId stack,
                     std::vector<BufferId>& buffers) {
  const NameId name = resolve(operands, buffers);
  const Object* queue = find(operands.queue);
  const Object* kernel = find(operands.kernel);
  if (queue != nullptr && !queue->arguments.empty()) {  // bound for this command alone
    for (const BufferRef& listed : std::exchange(objects_[operands.queue].arguments, {})) {
      const bool is_alive = listed.generation != 0 && (*this)[listed.id].owners > 0 &&
                            (*this)[listed.id].generation == listed.generation;
      if (is_alive) buffers.push_back(listed.id);
    }
  }
  for (const Object* object : {queue, kernel}) {
    if (object != nullptr) note_use(object->holding, object->serial);
  }
  for (size_t i = 0; kernel != nullptr && i < std::min<size_t>(kernel->arguments.size(), 64); ++i) {
    const BufferRef& argument = kernel->arguments[i];
    if ((kernel->writable_arguments >> i & 1U) != 0 && argument.generation != 0 &&
        (*this)[argument.id].generation == argument.generation) {
      ++(*this)[argument.id].writers;
    }
  }
  for (const BufferId id : buffers) {
    Buffer& buffer = (*this)[id];
    ++buffer.commands;
    if (buffer.owners > 0) buffer.last_enqueue = stack;
    buffer.used = lines_[buffer.line].may_be_used = true;
    if (queue != nullptr) buffer.device = queue->device;
    note_use(buffer.holding, buffer.serial);
  }
  return name;
}

DeferredMemory Objects::deferred_now() const {
  DeferredMemory deferred;
  Shares enqueues;
  for (const Buffer& buffer : buffers_) {
    if (buffer.owners > 0 || buffer.commands == 0) continue;
    deferred.in_host_memory = is_on_host(buffer);
    enqueues.add(buffer.last_enqueue, 1, buffer.bytes);
  }
  deferred.enqueues = enqueues.largest_first();
  return deferred;
}

// A driver may put off allocating a buffer until a command uses it. So a command that fails asked,
// in effect, for the buffers that it was the first to use.
MemoryAccount Objects::account_for(const format::Failure& failure) const {
  const uint32_t device =
      device_of(failure.context != Handle::kNone ? failure.context : failure.operands.queue);
  MemoryAccount account{
      .device = device < process_.devices.size() ? process_.devices[device] : Device{},
      .requested_bytes = failure.requested_bytes,
      .largest_request_bytes = failure.requested_bytes,
      .address_space_bytes = failure.address_space_bytes,
      .address_space_limit_bytes = failure.address_space_limit_bytes};
  std::vector<BufferId> operands;
  resolve(failure.operands, operands);
  Shares holders;
  Shares requested;
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const Buffer& buffer = buffers_[index];
    if (buffer.owners + buffer.commands == 0) continue;
    const Holding& holding = process_.history[buffer.holding];
    const bool is_operand =
        std::count(operands.begin(), operands.end(), static_cast<BufferId>(index)) > 0;
    if (is_operand && !buffer.used) {
      account.requested_bytes += buffer.bytes;
      account.largest_request_bytes = std::max(account.largest_request_bytes, buffer.bytes);
      requested.add(holding.stack, 1, buffer.bytes);
    } else if (buffer.device == device &&
               (buffer.used || holding.kind != ObjectKind::kPinnedBuffer)) {
      (buffer.used ? account.used_bytes : account.untouched_bytes) += buffer.bytes;
      if (buffer.owners == 0) account.deferred_bytes += buffer.bytes;
      holders.add(holding.stack, 1, buffer.bytes);
    }
  }
  account.holders = holders.largest_first();
  account.requested = requested.largest_first();
  return account;
}

}  // namespace gpuwhy::model
