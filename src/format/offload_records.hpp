// The records of OpenMP offload, and of what surrounds a process: its variables, its libraries and
// the programs that it starts. The rules at the top of records.hpp hold here too.
#pragma once

#include <cstdint>
#include <string_view>

#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// ---- Surroundings ----

// An environment variable. Only those that environment.hpp lists are recorded.
struct Variable {
  static constexpr uint8_t kTag = 34;
  std::string_view name;
  std::string_view value;
  static void fields(auto& r, auto& io) { io(r.name, r.value); }
};

// The process has loaded this library. It may be recorded more than once.
struct Library {
  static constexpr uint8_t kTag = 35;
  LibraryKind kind{};
  std::string_view path;
  std::string_view build_id;
  static void fields(auto& r, auto& io) { io(r.kind, r.path, r.build_id); }
};

// The process starts a program that will not load the collector.
struct Untraced {
  static constexpr uint8_t kTag = 36;
  Obstacle obstacle{};
  std::string_view path;
  static void fields(auto& r, auto& io) { io(r.obstacle, r.path); }
};

// dlopen failed, and the program asked why.
struct LoadFailure {
  static constexpr uint8_t kTag = 58;
  StackSlot stack{};
  std::string_view path;  // as it was asked for
  std::string_view text;  // the loader's
  static void fields(auto& r, auto& io) { io(r.stack, r.path, r.text); }
};

// The lane's last call asked for a GPU, and for no other kind of device.
struct GpuRequest {
  static constexpr uint8_t kTag = 59;
  StackSlot stack{};
  std::string_view error;  // empty if it got one
  static void fields(auto& r, auto& io) { io(r.stack, r.error); }
};

// ---- Constructs ----

// The state of the OpenMP runtime when a module first asked it for a device.
struct OffloadSetup {
  static constexpr uint8_t kTag = 37;
  enum Flags : uint8_t {
    kPluginLoaded = 1,
    kDriverLoaded = 2,
    kNamesHost = 4,  // the module calls omp_get_initial_device
  };
  Handle module{};
  Toolchain toolchain{};
  uint8_t flags = 0;
  uint32_t devices = 0;
  std::string_view runtime;    // the library that answers
  std::string_view displaced;  // the one that would answer, had `runtime` not been loaded first
  std::string_view plugin;     // one of GCC's that is installed, loaded or not
  static void fields(auto& r, auto& io) {
    io(r.module, r.toolchain, r.flags, r.devices, r.runtime, r.displaced, r.plugin);
  }
};

// Where Clang says that a construct is, as ";file;function;line;column;;".
struct TargetPlace {
  static constexpr uint8_t kTag = 38;
  Handle id{};
  std::string_view text;
  static void fields(auto& r, auto& io) { io(r.id, r.text); }
};

// Written before the call, since a runtime may end the program inside it. The lane's records up to
// the matching TargetEnd describe what the construct did.
struct TargetBegin {
  static constexpr uint8_t kTag = 39;
  enum Flags : uint8_t {
    kHasImage = 1,     // the region was registered with device code
    kHasDevice = 2,    // the runtime has the device that is asked for
    kChoseHost = 4,    // its `if` clause is false
    kNamesDevice = 8,  // it has a `device` clause
    kMayOutlast = 16,  // it may still be running when the call returns
  };
  Construct construct{};
  uint8_t flags = 0;
  Handle module{};
  StackSlot stack{};
  Handle place{};
  uint32_t device = 0;  // in two's complement
  uint32_t teams = 0;   // 0 if the runtime chooses
  Handle body{};        // of host teams
  static void fields(auto& r, auto& io) {
    io(r.construct, r.flags, r.module, r.stack, r.place, r.device, r.teams, r.body);
  }
};

// One item in the clauses of the construct that has just begun.
struct TargetMap {
  static constexpr uint8_t kTag = 40;
  enum Flags : uint8_t {
    kTo = 1,
    kFrom = 2,
    kAlways = 4,
    kDelete = 8,
    kDeclared = 16,  // it is on the device for as long as the program runs
    kShared = 32,    // the device uses the host's memory, so nothing is ever copied
    // Whether the host has changed the array since a construct last mapped it, if that is known.
    kChanged = 64,
    kUnchanged = 128,
  };
  Handle address{};
  uint64_t bytes = 0;  // 0 for a pointer into what may be mapped already
  uint8_t flags = 0;
  static void fields(auto& r, auto& io) { io(r.address, r.bytes, r.flags); }
};

struct TargetEnd {
  static constexpr uint8_t kTag = 41;
  enum Outcome : uint8_t { kOnHost, kOnDevice, kImageRejected, kFailed };
  Outcome outcome{};
  static void fields(auto& r, auto& io) { io(r.outcome); }
};

}  // namespace gpuwhy::format
