// Every record. One `fields` list serves sizing, encoding and decoding, so they cannot disagree.
//
// To stay readable by and for other releases: never reuse a tag, and add fields only at the end.
// A field that an older writer did not know is read as zero.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "format/crash_records.hpp"
#include "format/offload_records.hpp"
#include "format/profile_records.hpp"
#include "format/stream_records.hpp"
#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// ---- The process ----

struct Process {
  static constexpr uint8_t kTag = 1;
  std::string_view executable;
  std::string_view command;  // each argument ends in a NUL
  HeapMode heap{};
  TimingMode timing{};
  std::string_view counted;  // the value of kCountersVariable
  uint32_t window = 0;       // see kChosenWindow
  SamplingMode sampling{};
  uint32_t cores = 0;  // that it may use
  static void fields(auto& r, auto& io) {
    io(r.executable, r.command, r.heap, r.timing, r.counted, r.window, r.sampling, r.cores);
  }
};

// The lane's later records come from this thread.
struct Thread {
  static constexpr uint8_t kTag = 2;
  uint32_t tid = 0;
  static void fields(auto& r, auto& io) { io(r.tid); }
};

struct Exit {
  static constexpr uint8_t kTag = 3;
  uint32_t status = 0;
  uint32_t signal = 0;
  static void fields(auto& r, auto& io) { io(r.status, r.signal); }
};

struct MemorySample {
  static constexpr uint8_t kTag = 4;
  uint64_t rss_kib = 0;
  uint64_t file_kib = 0;  // the part of RSS that files back
  uint64_t peak_rss_kib = 0;
  uint64_t available_kib = 0;  // on the machine or in the control group, whichever has less
  uint64_t collector_kib = 0;  // before version 3, only the file's header has this
  // The last four are in the launcher's samples alone.
  uint64_t cpu_ns = 0;
  uint64_t inherited_kib = 0;  // the part of RSS that a forked child has not yet had to copy
  uint64_t core_wait_ns = 0;
  uint64_t faulted_kib = 0;  // a page for each minor fault of a forked child, or 0 if not known
  static void fields(auto& r, auto& io) {
    io(r.rss_kib, r.file_kib, r.peak_rss_kib, r.available_kib, r.collector_kib, r.cpu_ns,
       r.inherited_kib, r.core_wait_ns, r.faulted_kib);
  }
};

// The system refused host memory.
struct HostFailure {
  static constexpr uint8_t kTag = 56;
  StackSlot stack{};
  uint64_t bytes = 0;
  uint64_t machine_bytes = 0;              // with swap
  uint64_t address_space_limit_bytes = 0;  // 0 if there is none
  uint64_t address_space_bytes = 0;
  static void fields(auto& r, auto& io) {
    io(r.stack, r.bytes, r.machine_bytes, r.address_space_limit_bytes, r.address_space_bytes);
  }
};

// The kernel's OOM killer has just killed some process on this machine. The launcher writes this
// record for every process, since it cannot know which one was killed.
struct OomKill {
  static constexpr uint8_t kTag = 57;
  uint64_t machine_bytes = 0;
  uint64_t group_limit_bytes = 0;  // 0 unless the job's cgroup limit is below machine_bytes
  static void fields(auto& r, auto& io) { io(r.machine_bytes, r.group_limit_bytes); }
};

// The process has waited for a child that a signal ended, which the child could not record.
struct ChildSignalled {
  static constexpr uint8_t kTag = 52;
  uint32_t pid = 0;  // 0 for the shell of system or popen, whose pid only libc knows
  uint32_t signal = 0;
  static void fields(auto& r, auto& io) { io(r.pid, r.signal); }
};

struct Notice {
  static constexpr uint8_t kTag = 24;
  NoticeKind kind{};
  std::string_view text;
  static void fields(auto& r, auto& io) { io(r.kind, r.text); }
};

// ---- Definitions. Each lane makes its own, before their first use. ----

struct Module {
  static constexpr uint8_t kTag = 5;
  uint64_t start = 0;
  uint64_t bytes = 0;
  uint64_t bias = 0;  // an address in memory, less this, is the address in the ELF file
  std::string_view path;
  std::string_view build_id;  // raw bytes
  static void fields(auto& r, auto& io) { io(r.start, r.bytes, r.bias, r.path, r.build_id); }
};

struct Stack {
  static constexpr uint8_t kTag = 6;
  StackSlot slot{};
  // Return addresses, innermost first, and then the ids of script frames, innermost first.
  std::span<const uint64_t> frames;
  uint32_t script_frames = 0;
  static void fields(auto& r, auto& io) { io(r.slot, r.frames, r.script_frames); }
};

// A place in a Python script.
struct ScriptFrame {
  static constexpr uint8_t kTag = 23;
  uint64_t id = 0;
  std::string_view file;
  std::string_view function;
  uint32_t line = 0;
  bool is_entry = false;  // native code called it, so it ends one activation of the interpreter
  static void fields(auto& r, auto& io) { io(r.id, r.file, r.function, r.line, r.is_entry); }
};

struct Function {
  static constexpr uint8_t kTag = 7;
  Role role{};
  std::string_view api;
  std::string_view name;
  FunctionId id{};  // allotted at the process's first call of it
  static void fields(auto& r, auto& io) { io(r.id, r.role, r.api, r.name); }
};

// ---- Host memory ----

struct HostAlloc {
  static constexpr uint8_t kTag = 8;
  enum Flags : uint8_t {
    kInApiCall = 1,  // made while the thread was inside a GPU runtime
    kOwnPages = 2,   // freeing it gives its pages back to the system
    kMmap = 4,       // ended by HostUnmap, perhaps in parts
  };
  Handle address{};
  uint64_t bytes = 0;
  uint64_t sampled_bytes = 0;  // the bytes that this sample stands for, or 0 if exact
  StackSlot stack{};
  uint8_t flags = 0;
  uint64_t unrecorded = 0;  // blocks of this stack, since its last record, that were freed at once
  static void fields(auto& r, auto& io) {
    io(r.address, r.bytes, r.sampled_bytes, r.stack, r.flags);
    io.trailing(r.unrecorded);
  }
};

// What Python's interpreter was doing. Once it has ended, only a library's own destructors run.
enum class PythonPhase : uint8_t { kOther, kCollectingCycles, kEnded };

// Stamped before the real call: afterwards, another thread may already own the address.
struct HostFree {
  static constexpr uint8_t kTag = 9;
  Handle address{};
  bool resizing = false;  // the block lives on, as the thread's next HostAlloc
  PythonPhase python{};
  static void fields(auto& r, auto& io) {
    io(r.address, r.resizing);
    io.trailing(r.python);
  }
};

struct HostUnmap {
  static constexpr uint8_t kTag = 10;
  Handle address{};
  uint64_t bytes = 0;
  bool resizing = false;
  static void fields(auto& r, auto& io) { io(r.address, r.bytes, r.resizing); }
};

// ---- API calls. A Call, stamped at its return, comes first; its effects follow it. ----

struct Call {
  static constexpr uint8_t kTag = 11;
  FunctionId function{};
  uint64_t duration_ns = 0;
  bool continued = false;  // it extends the lane's last call by `duration_ns`
  StackSlot stack{};       // if it may show a different function that the program called
  static void fields(auto& r, auto& io) {
    io(r.function, r.duration_ns);
    if (!io.has_more(r.continued || r.stack != StackSlot::kNone)) return;
    io(r.continued, r.stack);
  }
};

// What a command works on.
struct Operands {
  Handle queue{};
  Handle kernel{};
  Handle source{};  // a buffer, or a pointer into host or shared memory
  Handle target{};
};

// The sizes that a refused command was given. Each is 0 where it does not apply or is not known.
struct Attempt {
  using Triple = std::array<uint64_t, 3>;
  uint32_t dimensions = 0;  // of a launch
  bool has_block = false;   // OpenCL lets the driver choose one
  Triple grid{};            // in blocks for CUDA, and in work-items for OpenCL
  Triple block{};
  Triple required_block{};    // by an attribute in the kernel's source
  uint64_t most_threads = 0;  // in a block of this kernel on this device
  uint64_t shared_bytes = 0;
  uint64_t bytes = 0;  // of a transfer that is one run of bytes
  uint64_t source_offset = 0;
  uint64_t target_offset = 0;
  static void fields(auto& r, auto& io) {
    io(r.dimensions, r.has_block, r.most_threads, r.shared_bytes, r.bytes, r.source_offset,
       r.target_offset);
    for (size_t i = 0; i < 3; ++i) io(r.grid[i], r.block[i], r.required_block[i]);
  }
};

struct Failure {
  static constexpr uint8_t kTag = 12;
  std::string_view error;
  ErrorKind kind{};
  StackSlot stack{};
  ObjectKind product{};  // what the call should have made
  ObjectKind missing{};  // what it found invalid
  Handle context{};      // or a device
  uint64_t requested_bytes = 0;
  Operands operands;
  uint64_t address_space_bytes = 0;
  uint64_t address_space_limit_bytes = 0;  // 0 if there is none
  bool vacuous = false;  // it was given nothing to act on, as when a clean-up releases null
  MemoryKind memory{};   // of `requested_bytes`, where a CardState goes with the failure
  Handle result{};       // as in DeviceAlloc
  std::string_view runtime_error;  // what CUDA's runtime calls it
  Attempt attempt;
  static void fields(auto& r, auto& io) {
    io(r.error, r.kind, r.stack, r.product, r.missing, r.context, r.requested_bytes,
       r.operands.queue, r.operands.kernel, r.operands.source, r.operands.target,
       r.address_space_bytes, r.address_space_limit_bytes, r.vacuous, r.memory, r.result,
       r.runtime_error);
    Attempt::fields(r.attempt, io);
  }
};

// ---- Objects ----

// The library at this path is a GPU runtime.
struct Runtime {
  static constexpr uint8_t kTag = 13;
  std::string_view path;
  static void fields(auto& r, auto& io) { io(r.path); }
};

// One for each device of the context that the lane creates next.
struct Device {
  static constexpr uint8_t kTag = 14;
  Handle device{};
  std::string_view name;
  uint64_t memory_bytes = 0;
  uint64_t max_allocation_bytes = 0;
  bool uses_host_memory = false;
  DeviceUnits units;
  static void fields(auto& r, auto& io) {
    io(r.device, r.name, r.memory_bytes, r.max_allocation_bytes, r.uses_host_memory, r.units.count,
       r.units.lanes, r.units.threads, r.units.registers, r.units.shared_bytes);
  }
};

// A new object, with one reference.
struct Create {
  static constexpr uint8_t kTag = 15;
  ObjectKind kind{};
  Handle handle{};
  StackSlot stack{};
  // A context's or queue's device, memory's context, a view's buffer, a cloned kernel's original.
  Handle parent{};
  uint64_t bytes = 0;
  std::string_view name;
  bool is_pointer = false;  // the handle of pinned memory is its address
  bool is_filled = false;   // the call copied host data into all of it
  static void fields(auto& r, auto& io) {
    io(r.kind, r.handle, r.stack, r.parent, r.bytes, r.name);
    if (io.has_more(r.is_pointer || r.is_filled)) io(r.is_pointer, r.is_filled);
  }
};

struct Retain {
  static constexpr uint8_t kTag = 16;
  Handle handle{};
  static void fields(auto& r, auto& io) { io(r.handle); }
};

// Stamped before the real call, like HostFree.
struct Release {
  static constexpr uint8_t kTag = 17;
  Handle handle{};
  ObjectKind kind{};           // a mapping's pointer can equal that of shared memory
  bool in_collection = false;  // Python's cycle collector was running
  static void fields(auto& r, auto& io) {
    io(r.handle, r.kind);
    io.trailing(r.in_collection);
  }
};

// A kernel's argument is now this value, which may be a buffer; kNone if it cannot be one.
struct Bind {
  static constexpr uint8_t kTag = 18;
  Handle kernel{};
  uint32_t index = 0;
  Handle value{};
  static void fields(auto& r, auto& io) { io(r.kernel, r.index, r.value); }
};

// ---- Device work. A queue numbers its commands from 1; queue and number correlate records. ----

struct Command {
  static constexpr uint8_t kTag = 19;
  enum Flags : uint8_t {
    kOutOfOrder = 1,  // its queue may finish commands in any order
    kBlocking = 2,    // it finished before the call returned
    kTimed = 4,       // a Completion with its times is expected
  };
  CommandKind kind{};
  uint8_t flags = 0;
  uint64_t number = 0;
  StackSlot stack{};
  Operands operands;
  uint64_t bytes = 0;
  Handle event{};  // the event that the program asked for, which the command creates
  static void fields(auto& r, auto& io) {
    io.rising(r.number, 0);
    io(r.kind, r.flags, r.stack, r.operands.queue, r.operands.kernel, r.operands.source,
       r.operands.target, r.bytes, r.event);
  }
};

// A command has finished, and on an in-order queue so have all before it. It may arrive at any
// later time, on any lane.
struct Completion {
  static constexpr uint8_t kTag = 20;
  Handle queue{};
  uint64_t number = 0;
  bool timed = false;
  uint64_t start_ns = 0;    // on the device's own clock
  uint64_t latency_ns = 0;  // from the enqueue to the start, which ties the two clocks
  uint64_t duration_ns = 0;
  static void fields(auto& r, auto& io) {
    io.rising(r.number, 1);
    io(r.queue, r.timed);
    if (!r.timed) return;
    io.rising(r.start_ns, 2);
    io(r.latency_ns, r.duration_ns);
  }
};

// Every command of the queue up to this number has finished.
struct QueueDone {
  static constexpr uint8_t kTag = 21;
  Handle queue{};
  uint64_t number = 0;
  bool waited = false;  // the program itself waited for that
  static void fields(auto& r, auto& io) {
    io.rising(r.number, 1);
    io(r.queue, r.waited);
  }
};

// The program has seen that the command behind one of its events has finished.
struct EventDone {
  static constexpr uint8_t kTag = 22;
  Handle event{};
  static void fields(auto& r, auto& io) { io(r.event); }
};

// After the lane's last Command, --fix backlog kept the thread waiting for its queue.
struct Hold {
  static constexpr uint8_t kTag = 51;
  // Why it let the thread go on with the queue still full.
  enum Obstacle : uint8_t { kNone, kUserEvent, kCallback, kNoProgress };
  uint64_t duration_ns = 0;
  uint64_t window = 0;
  StackSlot stack{};
  Obstacle obstacle{};
  static void fields(auto& r, auto& io) { io(r.duration_ns, r.window, r.stack, r.obstacle); }
};

template <class... Records>
struct RecordList {};
using AllRecords =
    RecordList<Process, Thread, Exit, MemorySample, Module, Stack, Function, HostAlloc, HostFree,
               HostUnmap, Call, Failure, Runtime, Device, Create, Retain, Release, Bind, Command,
               Completion, QueueDone, EventDone, ScriptFrame, Notice, DeviceAlloc, DeviceFree,
               DeviceMap, CardState, CardUser, Kernel, StreamCommand, GraphNode, Timing, Variable,
               Library, Untraced, OffloadSetup, TargetPlace, TargetBegin, TargetMap, TargetEnd,
               Steer, Marker, HostGap, Wait, Build, Upload, Shape, Access, Counters, Hold,
               ChildSignalled, StreamDone, Migration, HostSample, HostFailure, OomKill, LoadFailure,
               GpuRequest, ContextStart, HostFault, ScriptError, DeviceAssertion>;

}  // namespace gpuwhy::format
