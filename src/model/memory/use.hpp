// How a process used memory, and the state of a GPU when its memory ran out.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/api.hpp"
#include "model/memory/pool.hpp"
#include "model/memory/tensor_roles.hpp"
#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

// Where a process's resident memory was when it was greatest. The parts add up to `rss_bytes`.
struct HostSplit {
  uint64_t rss_bytes = 0;
  uint64_t program_bytes = 0;
  uint64_t driver_bytes = 0;
  uint64_t allocator_bytes = 0;  // freed, but kept by malloc
  uint64_t file_bytes = 0;       // code and mapped files
  uint64_t gpuwhy_bytes = 0;
  uint64_t unexplained_bytes = 0;
};

struct HostUse {
  uint64_t peak_bytes = 0;                  // of RSS
  std::optional<uint64_t> available_bytes;  // on the machine, at that peak
  HostSplit split;
  // For a forked child: the memory that it shared with its parent at first, and the peak amount of
  // that which it has since copied.
  uint64_t inherited_bytes = 0;
  uint64_t copied_bytes = 0;
};

// How much of a line's managed memory page faults have migrated.
struct Migrations {
  uint64_t to_device_bytes = 0;
  uint64_t to_host_bytes = 0;
  uint64_t duration_ns = 0;
  uint64_t launches = 0;       // that were given its blocks
  uint64_t launches_seen = 0;  // the launches until the recording of migrations stopped, if it did
  StackId stack{};             // of the last launch
};

// The device or pinned memory that one source line allocated.
struct DeviceLine {
  StackId stack{};  // of its largest block
  std::string function;
  Pool pool{};
  bool is_reserve = false;  // a pool took it from the driver, and its contents are not visible
  bool on_host = false;
  uint64_t peak_bytes = 0;
  uint64_t peak_blocks = 0;
  uint64_t bytes_at_peak = 0;  // when the process had most in use

  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t allocate_ns = 0;
  uint64_t least_free_ns = 0;  // the fastest free; slower ones waited for the device
  uint64_t active_ns = 0;      // from its first allocation to its last
  bool may_be_used = false;
  Api api;
  Migrations migrations;
};

struct PoolUse {
  Pool pool{};
  uint64_t reserved_bytes = 0;
  std::optional<uint64_t> used_bytes;  // known only if the blocks inside the pool are visible

  [[nodiscard]] uint64_t idle_bytes() const {
    return used_bytes && *used_bytes < reserved_bytes ? reserved_bytes - *used_bytes : 0;
  }
};

// A container that doubled its storage, and never outgrew the new size.
struct Regrowth {
  StackId stack{};
  uint64_t old_bytes = 0;
  uint64_t new_bytes = 0;
  uint64_t reached_bytes = 0;  // the furthest offset that a command was seen to access
};

struct DeviceUse {
  uint64_t peak_bytes = 0;
  std::vector<DeviceLine> lines;  // the greatest peak first
  std::vector<PoolUse> pools;     // each figure at its own peak
  std::vector<Regrowth> regrowths;
  TensorBytes tensors_at_peak;
  // For each pool, all its calls of the driver as if one line had made them.
  std::vector<DeviceLine> refills;
  // For each stack that launches kernels, the most memory that one launch's arguments pointed into.
  std::map<StackId, uint64_t> given_bytes;
};

// The blocks that one source line held at a failure.
struct Holder {
  StackId stack{};
  Pool pool{};
  bool is_reserve = false;
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  uint64_t age_ns = 0;                  // of the oldest
  std::optional<uint64_t> last_use_ns;  // how long ago any of them was given to a command
  bool may_be_used_unseen = false;
  // Blocks that a kernel used, but that no command has used since the line allocated a newer one.
  uint64_t abandoned_blocks = 0;
  uint64_t abandoned_bytes = 0;
  uint64_t earlier_peak_bytes = 0;  // of the process, before the oldest was allocated
};

struct CardUser {
  uint32_t pid = 0;
  uint64_t bytes = 0;
  std::vector<std::string> command;
};

// The container whose new storage was refused.
struct GrowingContainer {
  StackId origin{};  // where its first storage was allocated
  uint64_t bytes = 0;
  uint64_t others_peak_bytes = 0;  // the peak of all other memory while it had this size
  bool is_library = false;
  bool overshoots = false;  // it asked for more than it needed so far
};

// The state of a whole GPU at a failure. Available only if the driver reports its free memory.
struct CardAccount {
  uint64_t unix_ns = 0;
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;

  Pool asker{};
  uint64_t refused_bytes = 0;  // the refused request, which a pool rounds up; 0 if none
  bool is_for_context = false;
  uint64_t kernel_local_bytes = 0;  // for each thread of the kernel whose launch failed
  uint64_t resident_threads = 0;

  uint64_t live_bytes = 0;  // the sum of the holders
  uint64_t peak_bytes = 0;  // the peak of live_bytes
  uint64_t stranded_bytes = 0;
  uint64_t stack_bytes = 0;
  uint64_t heap_bytes = 0;     // if a kernel has needed it
  uint64_t managed_bytes = 0;  // any part of this may be on the GPU
  uint64_t used_at_start_bytes = 0;
  std::vector<Holder> holders;  // largest first
  // For these, `bytes` is the unused remainder of the pages that the line's blocks occupy.
  std::vector<Holder> stranders;
  std::vector<PoolUse> pools;
  // For the pool that made the request: its largest idle block, and the tensors that prevent it
  // from returning idle memory, with the idle bytes that they pin.
  uint64_t largest_idle_bytes = 0;
  std::vector<Holder> pins;
  bool pool_expands = false;  // the pool maps pages on demand
  std::vector<CardUser> users;
  std::optional<GrowingContainer> container;
  RoleBytes tensors;
  ForwardPass pass;
  TensorBytes tensors_by_stack;
};

}  // namespace gpuwhy::model
