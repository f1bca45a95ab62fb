// Follows a process's API objects through their reference counts, and knows which buffers are alive
// only because pending commands hold them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/records.hpp"
#include "model/track/caller.hpp"
#include "model/track/device_lines.hpp"

namespace gpuwhy::model {

using format::Handle;

// Stays valid while a command holds the buffer.
enum class BufferId : uint32_t {};
// One of the process's distinct kernel names.
enum class NameId : uint32_t { kNone };

struct CommandRef {
  Handle queue{};
  uint64_t number = 0;
};

class Objects {
 public:
  struct Kernel {
    NameId name{};
    uint32_t registers = 0;
    uint32_t local_bytes = 0;
    uint32_t shared_bytes = 0;
  };

  Objects(Process& process, DeviceLines& lines);

  void add_device(const format::Device& record);
  // A kernel that is part of the program's code, and no object that it could leak.
  void define_kernel(const format::Kernel& record);
  void create(const format::Create& record, const Caller& caller);
  void create_event(Handle event, CommandRef command, StackId stack, const std::string& function);
  void retain(Handle handle);
  void release(const format::Release& record);
  void bind(const format::Bind& record);
  void add(const format::Access& record);

  [[nodiscard]] std::optional<CommandRef> command_of(Handle event) const;
  [[nodiscard]] const std::string& text_of(NameId name) const {
    return names_[static_cast<size_t>(name)];
  }
  [[nodiscard]] const Kernel& kernel_of(Handle id) const;
  // Of a device, or of an object that belongs to one.
  [[nodiscard]] uint32_t device_of(Handle handle) const;
  [[nodiscard]] bool is_device_pointer(Handle pointer) const {
    return buffer_at(pointer) && !pinned_bytes_.contains(format::address_of(pointer));
  }

  [[nodiscard]] bool is_buffer_handle(Handle handle) const;
  // Whether it copies between a device with memory of its own and host memory that is not pinned.
  [[nodiscard]] bool is_pageable(const format::Command& command) const;
  // How many launches have had it as an argument that they are known to be allowed to write.
  [[nodiscard]] uint64_t writers_of(Handle memory) const;

  // Sets `buffers` to those that a command works on, and returns the name of its kernel.
  NameId resolve(const format::Operands& operands, std::vector<BufferId>& buffers) const;
  // Like `resolve`, for a command that was accepted: the buffers are held until `let_go`.
  NameId hold(const format::Operands& operands, StackId stack, std::vector<BufferId>& buffers);
  void let_go(BufferId id);

  NameId intern(std::string_view name);

  // These serve memory that is followed elsewhere too.
  HoldingId acquire(ObjectKind kind, StackId stack, const std::string& function, int64_t amount);
  void note_use(HoldingId holding, double serial);
  void change_device_bytes(int64_t change);

  [[nodiscard]] uint64_t device_bytes() const { return device_bytes_; }
  [[nodiscard]] uint64_t device_bytes_on_host() const { return device_bytes_on_host_; }
  [[nodiscard]] uint64_t deferred_bytes() const { return deferred_bytes_; }
  [[nodiscard]] uint64_t deferred_buffers() const { return deferred_buffers_; }
  // Where those buffers are and who enqueued their commands.
  [[nodiscard]] DeferredMemory deferred_now() const;
  [[nodiscard]] MemoryAccount account_for(const format::Failure& failure) const;

 private:
  friend struct Stored;

  struct Buffer {
    uint64_t bytes = 0;
    HoldingId holding{};
    double serial = 0;  // how many its holding had acquired with this one
    uint32_t generation = 0;
    uint32_t owners = 0;  // the program's handle, and views
    uint32_t commands = 0;
    uint32_t device = 0;
    StackId last_enqueue{};
    LineId line{};
    bool used = false;
    bool is_read_only = false;
    uint64_t writers = 0;
  };
  struct BufferRef {
    BufferId id{};
    uint32_t generation = 0;  // 0 for none
  };
  struct Object {
    ObjectKind kind{};
    uint32_t references = 1;
    HoldingId holding{};
    double serial = 0;
    uint32_t device = 0;
    NameId name{};
    std::optional<BufferId> buffer;  // its own memory, or that which it is a view of
    std::vector<BufferRef> arguments;
    uint64_t writable_arguments = 0;
  };
  struct Event {  // apart from other objects, and small, because programs leak millions
    CommandRef command;
    HoldingId holding{};
    uint32_t references = 1;
  };

  Buffer& operator[](BufferId id) { return buffers_[static_cast<size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers_[static_cast<size_t>(id)]; }
  [[nodiscard]] const Object* find(Handle handle) const;
  [[nodiscard]] std::optional<BufferId> buffer_at(Handle handle) const;
  [[nodiscard]] bool is_on_host(const Buffer& buffer) const;

  BufferId add_buffer(const Object& object, uint64_t bytes, const Caller& caller);
  void destroy(Handle handle, const Object& object);
  void disown(BufferId id);
  void remove_buffer(BufferId id);

  Process& process_;
  DeviceLines& lines_;
  std::unordered_map<Handle, Kernel> kernels_;
  std::unordered_map<Handle, uint32_t> devices_;
  std::unordered_map<Handle, Object> objects_;
  std::unordered_map<Handle, Event> events_;
  std::unordered_map<Handle, std::vector<HoldingId>> mappings_;  // a pointer can be mapped twice
  std::map<uint64_t, BufferId> shared_memory_;                   // ordered, for inner pointers
  std::map<uint64_t, uint64_t> pinned_bytes_;                    // by host address
  std::vector<Buffer> buffers_;
  std::vector<BufferId> free_buffers_;
  std::vector<std::string> names_;
  std::map<std::string, NameId, std::less<>> name_ids_;
  uint64_t device_bytes_ = 0;
  uint64_t device_bytes_on_host_ = 0;
  uint64_t deferred_bytes_ = 0;
  uint64_t deferred_buffers_ = 0;
};

}  // namespace gpuwhy::model
