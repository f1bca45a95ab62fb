// The records of an API that hands out device pointers and runs work on streams, as CUDA does.
// The rules at the top of records.hpp hold here too.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// ---- Memory ----

struct DeviceAlloc {
  static constexpr uint8_t kTag = 25;
  MemoryKind kind{};
  Handle address{};  // or the handle of an array or of physical memory
  uint64_t bytes = 0;
  StackSlot stack{};
  Handle device{};
  Handle context{};  // the context whose destruction frees it, if any
  Handle result{};   // the program's variable in which the call stored the address
  static void fields(auto& r, auto& io) {
    io(r.kind, r.address, r.bytes, r.stack, r.device, r.context, r.result);
  }
};

// Written once the call has succeeded. By then another thread may have been given the address.
struct DeviceFree {
  static constexpr uint8_t kTag = 26;
  MemoryKind kind{};  // kDevice for any device pointer, and kPinned for any host pointer
  Handle address{};
  bool in_collection = false;  // Python's cycle collector was running
  static void fields(auto& r, auto& io) {
    io(r.kind, r.address);
    io.trailing(r.in_collection);
  }
};

// The lane's last call gave the process a context on this device.
struct ContextStart {
  static constexpr uint8_t kTag = 60;
  Handle device{};
  uint32_t number = 0;  // among those that the process can see
  StackSlot stack{};
  static void fields(auto& r, auto& io) { io(r.device, r.number, r.stack); }
};

// These addresses now map that physical memory, or nothing.
struct DeviceMap {
  static constexpr uint8_t kTag = 27;
  Handle address{};
  uint64_t bytes = 0;
  Handle memory{};
  static void fields(auto& r, auto& io) { io(r.address, r.bytes, r.memory); }
};

// What the driver reports about a whole card: before the process's first allocation on it, and
// before each out-of-memory Failure on it.
struct CardState {
  static constexpr uint8_t kTag = 28;
  Handle device{};
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
  uint64_t stack_bytes = 0;       // reserved for each thread
  uint64_t resident_threads = 0;  // how many the card can hold at once
  uint64_t pool_bytes = 0;        // that the process's stream-ordered pools have reserved
  uint64_t pool_used_bytes = 0;
  bool lists_users = false;  // the CardUser records that follow replace the earlier ones
  uint64_t heap_bytes = 0;   // for malloc in kernels, taken when one first needs it
  static void fields(auto& r, auto& io) {
    io(r.device, r.free_bytes, r.total_bytes, r.stack_bytes, r.resident_threads, r.pool_bytes,
       r.pool_used_bytes, r.lists_users, r.heap_bytes);
  }
};

// A process on the card. In a container, its pid may be one from outside.
struct CardUser {
  static constexpr uint8_t kTag = 29;
  Handle device{};
  uint32_t pid = 0;
  uint64_t bytes = 0;
  std::string_view command;  // each argument ends in a NUL; empty if it cannot be read
  static void fields(auto& r, auto& io) { io(r.device, r.pid, r.bytes, r.command); }
};

// ---- Work ----

struct Kernel {
  static constexpr uint8_t kTag = 30;
  Handle id{};             // a hash of the name
  std::string_view name;   // mangled
  uint32_t registers = 0;  // for each thread; 0 if these three are unknown
  uint32_t local_bytes = 0;
  uint32_t shared_bytes = 0;
  static void fields(auto& r, auto& io) {
    io(r.id, r.name, r.registers, r.local_bytes, r.shared_bytes);
  }
};

struct Operation {
  CommandKind kind{};
  bool opaque = false;  // it may use memory that `pointers` does not show
  // The words that may be device pointers: among a kernel's arguments, or in a small upload.
  std::span<const uint64_t> pointers;

  Handle kernel{};
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;

  Handle source{};
  Handle target{};
  uint64_t bytes = 0;

  static void fields(auto& r, auto& io) {
    io(r.kind, r.opaque, r.pointers);
    if (r.kind != CommandKind::kKernel) return io(r.source, r.target, r.bytes);
    io(r.kernel, r.grid[0], r.grid[1], r.grid[2], r.block[0], r.block[1], r.block[2],
       r.shared_bytes);
  }
};

// What a kernel's argument is, by its value.
enum class Argument : uint8_t { kOther, kZero, kNextPointer, kSamePointer };

// A stream holds only a few commands before it blocks, so their completion is not tracked.
struct StreamCommand {
  static constexpr uint8_t kTag = 31;
  uint64_t number = 0;  // which its Timing has too
  bool timed = false;   // a Timing is expected
  StackSlot stack{};
  Handle stream{};
  Handle graph{};  // if there is one, its nodes run and not `operation`
  Operation operation;
  bool blocking = false;  // the call waited for it
  Handle device{};        // or none for the process's first
  // After a leading 1, two bits for each Argument in order, which tie them to `operation.pointers`.
  // 0 if that is not known, as when a structure holds pointers.
  uint64_t arguments = 0;
  static void fields(auto& r, auto& io) {
    io.rising(r.number, 3);
    io(r.timed, r.stack, r.stream, r.graph);
    if (r.graph == Handle::kNone) Operation::fields(r.operation, io);
    if (!io.has_more(r.blocking || r.device != Handle::kNone || r.arguments != 0)) return;
    io(r.blocking);
    if (!io.has_more(r.device != Handle::kNone || r.arguments != 0)) return;
    io(r.device);
    io.trailing(r.arguments);
  }
};

// The lane's last call has waited for all of a stream's commands, and they succeeded.
struct StreamDone {
  static constexpr uint8_t kTag = 53;
  Handle stream{};
  bool is_every_stream = false;
  static void fields(auto& r, auto& io) { io(r.stream, r.is_every_stream); }
};

// What a node allocates each time that its graph runs. With no bytes, it frees that address.
struct GraphMemory {
  Handle address{};
  uint64_t bytes = 0;
  Handle device{};
};

struct GraphNode {
  static constexpr uint8_t kTag = 32;
  enum Change : uint8_t { kAdd, kReplace, kEnable, kDisable, kRemoveAll };
  Handle graph{};
  Change change{};
  Handle node{};
  Operation operation;
  GraphMemory allocated;
  static void fields(auto& r, auto& io) {
    io(r.graph, r.change, r.node);
    Operation::fields(r.operation, io);
    if (!io.has_more(r.allocated.address != Handle::kNone)) return;
    io(r.allocated.address, r.allocated.bytes, r.allocated.device);
  }
};

// It arrives late, and on any lane.
struct Timing {
  static constexpr uint8_t kTag = 33;
  uint64_t number = 0;
  CommandKind kind{};  // kOther for a rough time, from events, of all the call's work
  Handle kernel{};
  uint64_t bytes = 0;
  uint64_t start_unix_ns = 0;
  uint64_t duration_ns = 0;
  static void fields(auto& r, auto& io) {
    io.rising(r.number, 1);
    io.rising(r.start_unix_ns, 2);
    io(r.kind, r.kernel, r.bytes, r.duration_ns);
  }
};

// Managed memory within one 2 MiB page that faults have moved. It arrives late, and on any lane.
struct Migration {
  static constexpr uint8_t kTag = 54;
  uint64_t address = 0;
  uint64_t bytes = 0;
  bool is_to_device = false;
  uint64_t duration_ns = 0;  // with the short pauses before its parts, in which faults were served
  bool is_last = false;      // no more are recorded
  static void fields(auto& r, auto& io) {
    io(r.address, r.bytes, r.is_to_device, r.duration_ns, r.is_last);
  }
};

}  // namespace gpuwhy::format
