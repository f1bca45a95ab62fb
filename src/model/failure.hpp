// The calls that failed, and the state of memory when they did.
#pragma once

#include "model/commands/work.hpp"
#include "model/memory/use.hpp"

namespace gpuwhy::model {

using format::ErrorKind;
using format::ObjectKind;

// Who held a device's memory when an allocation failed.
struct MemoryAccount {
  Device device;
  uint64_t requested_bytes = 0;
  uint64_t largest_request_bytes = 0;  // the largest single buffer that was requested
  uint64_t used_bytes = 0;  // in buffers that a command has used, and so are certainly allocated
  uint64_t untouched_bytes = 0;  // in other buffers, apart from those requested
  uint64_t deferred_bytes = 0;   // the part of used_bytes that only pending commands hold
  uint64_t address_space_bytes = 0;
  uint64_t address_space_limit_bytes = 0;
  std::vector<Share> holders;    // largest first
  std::vector<Share> requested;  // for a command: the buffers that it was the first to use
  // Replaces the figures on buffers above, if the driver reports its free memory.
  std::optional<CardAccount> card;
};

// The last time that the system refused the process host memory.
struct HostRefusal {
  uint64_t time_ns = 0;
  StackId stack{};
  uint64_t requested_bytes = 0;
  uint64_t machine_bytes = 0;
  uint64_t address_space_limit_bytes = 0;
  uint64_t address_space_bytes = 0;
  bool work_followed = false;
};

// The last time that Linux's out-of-memory killer killed any process while this one ran.
struct OomKill {
  uint64_t time_ns = 0;
  uint64_t machine_bytes = 0;
  uint64_t group_limit_bytes = 0;
};

// The process's first segmentation fault.
struct HostFault {
  StackId stack{};
  uint64_t address = 0;
  bool has_handler = false;
  std::optional<StackId> block;  // where it was allocated, if the address is in a GPU's memory
  uint64_t time_ns = 0;
  std::optional<StackId> construct;  // an OpenMP construct that was running on a device
};

// The process ended in an OpenMP construct that maps an array of which a part was mapped already.
struct MapConflict {
  StackId stack{};
  uint64_t bytes = 0;
  StackId earlier_stack{};
  uint64_t earlier_bytes = 0;
};

// See format::ScriptError.
struct ScriptError {
  std::string message;
  StackId stack{};
};

// An argument that a kernel could not use as the pointer that it declares.
struct BadPointer {
  enum Kind : uint8_t { kNull, kStray, kMisaligned };  // a stray pointer is in no live block
  Kind kind{};
  uint32_t parameter = 0;
  std::string type;
  StackId block{};  // these three are for a misaligned pointer
  uint64_t offset = 0;
  uint32_t alignment = 0;
};

struct Suspect {
  std::string kernel;
  StackId stack{};
  std::vector<BadPointer> bad_pointers;  // those with which it has never been seen to succeed
};

// A block that a refused transfer would have run past the end of.
struct Overrun {
  StackId stack{};
  uint64_t block_bytes = 0;
  uint64_t offset = 0;
  bool is_target = false;
};

// The failures of one function, with one error, at one stack.
struct Failure {
  std::string function;
  std::string error;
  std::string kernel;
  Role role{};
  ErrorKind kind{};
  ObjectKind product{};
  StackId stack{};
  uint64_t calls = 0;
  uint64_t first_ns = 0;

  // An echo is a failure that is only a consequence of an earlier one: the call needed an object
  // that the earlier call failed to create.
  bool is_echo = false;
  uint64_t echoes = 0;

  // What the program did next, which distinguishes deliberate probing from lost work.
  uint64_t streaks = 0;  // runs of failures with no launch of the kernel between them
  uint64_t launches_here = 0;
  uint64_t launches_before = 0;  // of the same kernel, from anywhere, up to the last failure
  uint64_t launches_after = 0;
  bool commands_followed = false;
  bool build_followed = false;
  bool outgrew_last_allocation = false;  // the last allocation was smaller, from the same stack
  uint64_t retried_calls = 0;            // out-of-memory failures whose next attempt succeeded
  // How often a pool raised this error and the program later allocated at the same line.
  uint64_t times_caught = 0;

  uint64_t commands_before = 0;          // when the account was taken
  std::optional<MemoryAccount> account;  // for the first failure that was not retried
  Api api;
  size_t root = 0;  // the index of the failure that this is an echo of, or its own index
  // The process's counts of commands and successful builds at the last failed call.
  uint64_t commands_then = 0;
  uint64_t builds_then = 0;
  // For a kernel crash: the launches not known to have succeeded. Empty if there are too many.
  std::vector<Suspect> suspects;
  // The program later read a buffer of the failed launch that no kernel had been given.
  bool was_output_read = false;
  // These two are of the first failed call.
  format::Attempt attempt;
  std::vector<Overrun> overruns;
};

}  // namespace gpuwhy::model
