// What is alive or unfinished in a process at some moment. Together with the Process so far, it is
// all that the analysis needs to continue from there. docs/format.md calls the pair a summary.
//
// Trackers work on these in place. Their indexes and caches are their own, and are not saved.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>
#include <utility>

#include "model/process.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {

using format::Handle;
using format::MemoryKind;

// The ranges that are open around a call.
enum class ContextId : uint32_t { kNoRange, kOutOfView };
// One of the process's distinct kernel names.
enum class NameId : uint32_t { kNone };
enum class LineId : uint32_t {};
// Never reused, and increasing with time. The low bits are the block's index in Live::Blocks::all.
enum class BlockId : uint64_t { kNone };

template <class Value>
using ByHandle = std::unordered_map<Handle, Value>;

struct HostBlock {
  uint64_t bytes = 0;
  int64_t weight_bytes = 0;  // the bytes that it represents, if it was sampled
  HoldingId holding{};
  uint8_t flags = 0;
  bool is_tools = false;
  bool read_into = false;
  bool sent = false;
  bool pinned = false;
  uint32_t serial = 0;

  [[nodiscard]] double weight_count() const {
    return bytes > 0 ? static_cast<double>(weight_bytes) / static_cast<double>(bytes) : 1;
  }
};

inline bool is_on_host(MemoryKind kind) {
  return kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered;
}

// How storage came to replace smaller storage.
struct Grown {
  StackId origin{};
  uint64_t old_bytes = 0;
  uint64_t alone_since_ns = 0;
  uint32_t times = 0;
  bool surely = false;
};

// Device or pinned memory, of any API.
struct Block {
  BlockId id{};
  MemoryKind kind{};
  Pool pool{};
  bool is_reserve = false;
  uint64_t address = 0;  // 0 if it can be reached only through an API object
  uint64_t bytes = 0;
  uint32_t device = 0;
  Handle context{};
  uint32_t references = 1;  // the program's, and one for each view or mapping
  StackId stack{};
  HoldingId holding{};
  LineId line{};
  uint64_t serial = 0;
  uint64_t created_ns = 0;
  bool replaced_stale = false;  // the free of the previous block at this address is still to come
  uint64_t earlier_peak_bytes = 0;
  std::optional<uint64_t> last_use_ns;
  uint64_t blocks_at_last_use = 0;  // how many the process had allocated then
  bool given_to_kernel = false;
  bool was_loaded = false;  // a kernel used it long after its allocation or previous use
  uint64_t reached_bytes = 0;
  uint64_t earlier_opaque_commands = 0;
  uint32_t commands = 0;  // pending ones, which keep it alive
  StackId last_enqueue{};
  bool is_read_only = false;
  uint64_t writers = 0;  // launches that were allowed to write it
  std::optional<Grown> grown;
  std::pair<BlockId, bool> successor;  // larger storage, and whether it surely replaces this

  [[nodiscard]] bool is_on_host() const { return model::is_on_host(kind); }
  [[nodiscard]] bool is_on_card() const { return !is_on_host() && kind != MemoryKind::kManaged; }
};

struct Object {
  ObjectKind kind{};
  uint32_t references = 1;
  HoldingId holding{};
  uint64_t serial = 0;
  uint32_t device = 0;
  NameId name{};
  BlockId block{};  // its own memory, or the memory that it is a view of
  std::vector<BlockId> arguments;
  uint64_t writable_arguments = 0;
};

// Kept separate from Object, and small, because programs leak millions of events.
struct Event {
  std::pair<Handle, uint64_t> command;  // its queue and number
  HoldingId holding{};
  uint32_t references = 1;
  uint64_t serial = 0;
};

struct Kernel {
  NameId name{};
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  uint32_t shared_bytes = 0;
};

// One kind of work, enqueued from one stack inside the same ranges.
struct Source {
  CommandSite site;
  ContextId context{};
  BeatId beat{};
  uint64_t pending = 0;
  uint64_t timed = 0;
  uint64_t timed_ns = 0;
};

// What is kept of a command until its times arrive.
struct Ticket {
  uint32_t source = 0;
  uint64_t enqueue_ns = 0;
  uint64_t number = UINT64_MAX;  // its row in the CommandTrace; not saved in a checkpoint
};

struct Live {
  struct Module {
    uint64_t end = 0;
    uint64_t bias = 0;
    ModuleId id{};
  };
  struct LaneState {
    uint32_t thread = 0;
    std::map<uint64_t, Module> modules;  // by start
    std::vector<StackId> stacks;         // by slot; the lane holds a reference to each
    size_t function = 0;                 // of its last Call
    uint64_t call_ns = 0;
    bool has_command = false;        // since its last Call
    std::optional<uint32_t> source;  // of its last command
    size_t driver_function = 0;      // the recorded driver function, if `function` is the runtime's
  };
  struct Definitions {
    std::vector<LaneState> lanes;
    std::vector<size_t> functions;  // from FunctionId to an index in the process
    std::unordered_map<uint64_t, ScriptAddress> script_frames;
    StackId backward_caller{};
    uint32_t backward_lane = 0;
  };

  struct Epochs {
    Epoch step{.time_ns = 1'000'000, .commands = 1, .objects = 1};
    Epoch limit;
    uint64_t rss_bytes = 0;
    uint64_t sampled_ns = 0;  // on the clock that stops while it is asleep
    uint64_t cpu_ns = 0;
    uint64_t asleep_ns = 0;  // includes time spent waiting for a core
    uint64_t core_wait_ns = 0;
    uint64_t owed_ns = 0;  // the part of core_wait_ns that is not yet in asleep_ns
  };

  // The starts and ends of spans that Timeline has not yet added up.
  enum class Activity : uint8_t {
    kKernel,
    kTransfer,
    kBuild,
    kWait,
    kGap,
    kInView,
    kOtherWork,
    kStall,  // a command is queued, but the device has not started it
  };
  struct Edge {
    uint64_t time_ns = 0;
    uint32_t gap = 0;
    Activity activity{};
    bool opens = false;
  };
  struct Spans {
    std::vector<Edge> edges;
    std::array<int64_t, 7> open{};
    std::vector<uint32_t> open_gaps;
    bool in_view = false;
    uint64_t swept_ns = 0;
    uint64_t kernel_sum_ns = 0;
    uint64_t since_first_work_ns = 0;
    bool device_has_worked = false;
    int64_t open_stalls = 0;  // apart from `open`, whose size is part of the format
    uint64_t work_end_ns = 0;
  };

  struct OpenRange {
    uint32_t range = 0;
    uint32_t lane = 0;
    uint64_t start_ns = 0;  // on the clock that stops while paused
    bool began_paused = false;
    bool is_in_chosen = false;
    bool is_recursive = false;
    uint64_t real_start_ns = 0;
    uint32_t thread = 0;
    std::optional<uint32_t> depth;
    bool is_chosen = false;
  };
  struct Ranges {
    bool paused = false;
    uint64_t paused_since_ns = 0;
    uint64_t chosen_open = 0;
    uint64_t version = 1;
    std::vector<std::vector<OpenRange>> pushed;  // by lane
    std::map<uint64_t, OpenRange> started;       // by the order of their starts
    std::unordered_map<uint64_t, uint64_t> started_ids;
    std::vector<std::vector<uint32_t>> contexts;
  };

  struct Heap {
    std::unordered_map<uint64_t, HostBlock> small;
    std::map<uint64_t, HostBlock> large;  // ordered, to find the block around an address
    std::map<uint64_t, HostBlock> mappings;
    // By lane. `resizing` has a large block that is inside realloc, and still counts until its
    // replacement is recorded. `remapping` has the bytes that mremap removed from the mappings,
    // which is 0 for a mapped file.
    std::unordered_map<uint32_t, HostBlock> resizing;
    std::unordered_map<uint32_t, int64_t> remapping;
    int64_t arena_peak_bytes = 0;  // of the blocks whose pages malloc keeps when they are freed
    uint64_t largest_sample_bytes = 0;
    // By size: the number of read-backs, and the value of `readbacks_seen` at the latest one.
    std::map<uint64_t, std::pair<uint64_t, uint64_t>> readbacks;
    uint64_t readbacks_seen = 0;
  };

  struct Line {
    DeviceLine line;
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    uint64_t largest_block_bytes = 0;
    uint64_t first_ns = 0;
    uint64_t peaks_seen = 0;
    BlockId latest{};
    Regrowth regrowth;  // its largest
  };
  struct Tensors {
    uint64_t bytes = 0;
    uint64_t bytes_at_peak = 0;
    uint64_t peaks_seen = 0;
  };
  struct Lines {
    std::vector<Line> all;
    uint64_t bytes = 0;
    uint64_t peak_bytes = 0;
    uint64_t peaks = 0;
    std::map<StackId, Tensors> tensors;
  };

  struct Card {
    uint64_t live_bytes = 0;  // PyTorch's tensors count here, and not its reserves
    uint64_t peak_bytes = 0;
    // In descending order of level: each is a time, and the highest level from then until now.
    std::vector<std::pair<uint64_t, uint64_t>> peaks;
    std::optional<format::CardState> state;
    uint64_t used_at_start_bytes = 0;
    std::vector<CardUser> users;
  };
  struct Blocks {
    std::deque<Block> all;  // an unused slot has the id kNone
    uint64_t added = 0;
    std::map<uint64_t, std::pair<uint64_t, BlockId>> mappings;  // by address, with their bytes
    std::map<uint32_t, Card> cards;
    std::map<Pool, PoolUse> pools;
    std::vector<Handle> ended_contexts;
    // By address, with the end address. An entry outlives its block, since migrations are reported
    // late.
    std::map<uint64_t, std::pair<uint64_t, LineId>> managed;
    uint64_t opaque_commands = 0;
    uint64_t local_bytes = 0;  // the most local memory per thread of any kernel so far
    bool saw_tensors = false;
  };

  struct Handles {
    ByHandle<Kernel> kernels;
    ByHandle<uint32_t> devices;
    ByHandle<Object> objects;
    ByHandle<Event> events;
    ByHandle<std::vector<HoldingId>> mappings;  // a pointer can be mapped twice
    // For the mappings whose buffer is in host memory: the buffer's size, by host address.
    std::map<uint64_t, uint64_t> pinned_bytes;
    std::vector<std::string> names{"(native kernel)"};
  };

  // A pending command takes 16 bytes, and 4 more for each block that it holds.
  struct Pending {
    static constexpr uint32_t kFinished = UINT32_MAX;
    uint64_t key = 0;  // twice its number, plus 1 if it is out of view and not timed
    uint32_t source = 0;
    // Where its blocks end, as a wrapping count of all the blocks that the queue's commands have
    // held.
    uint32_t blocks_end = 0;
  };
  struct Queue {
    std::deque<Pending> commands;
    std::deque<uint32_t> blocks;  // indexes into Live::Blocks::all
    uint32_t blocks_dropped = 0;
    std::unordered_map<uint64_t, Ticket> awaiting_times;
    bool out_of_order = false;
    uint64_t pending = 0;
    uint64_t peak = 0;
    uint64_t peak_since_wait = 0;
    bool waited = false;
    uint64_t repeats = 0;
    uint64_t last_end_ns = 0;
  };
  // The memory in use when `pending` commands were pending.
  struct Load {
    uint64_t pending = 0;
    int64_t driver_bytes = 0;
    int64_t other_bytes = 0;
  };
  struct Queues {
    ByHandle<Queue> all;
    uint64_t pending = 0;
    std::array<Load, 64> loads{};  // taken when `pending` last rose to each power of two
    Load peak_load;
    Load base_load;
    uint64_t next_listing_pending = 0;
    uint64_t next_listing_deferred_bytes = 0;
    bool has_peak_rss = false;  // resident memory was sampled since `peak_load` was taken
  };

  struct Node {
    Handle handle{};
    format::Operation operation;  // without its pointers
    std::vector<uint64_t> pointers;
    bool enabled = true;
    format::GraphMemory allocated;
  };
  struct Awaited {
    Ticket first;  // of a call's commands
    uint32_t left = 0;
    Handle stream{};
  };
  struct Streams {
    ByHandle<std::vector<Node>> graphs;
    // By work: the number of untimed commands since the last timed one, and, for each command whose
    // times are awaited, the number of untimed commands just before it.
    std::unordered_map<uint32_t, std::pair<uint64_t, std::deque<uint64_t>>> untimed;
    std::unordered_map<uint64_t, Awaited> awaiting_times;  // by the number of a call
    // When each stream's calls were made, from the oldest whose times are awaited.
    ByHandle<std::deque<uint64_t>> calls_ns;
  };

  // Out-of-memory failures that no successful attempt of the same kind has followed yet.
  struct Shortage {
    size_t group = 0;
    uint64_t calls = 0;
    uint64_t requested_bytes = 0;
    format::Operands operands;
    Handle result{};
    bool on_host = false;
  };
  struct Arguments {
    std::vector<BadPointer> unconfirmed;
    uint64_t harmless = 0;  // a bit for each parameter that was bad in a launch that succeeded
  };
  struct Failures {
    static constexpr Handle kAnyStream{UINT64_MAX};  // a wait for one stream never confirms it
    // Represents the sources that there is no room to list.
    static constexpr uint32_t kOthers = UINT32_MAX;
    std::map<ObjectKind, size_t> last_to_fail_making;
    std::vector<Shortage> shortages;                              // all at one line
    std::map<std::string, std::vector<Shortage>> pool_shortages;  // by site
    std::optional<size_t> device_fault;
    Share last_allocation;
    // By stream: the sources of the kernels that are not known to have succeeded, each with the
    // time of its last launch.
    ByHandle<std::map<uint32_t, uint64_t>> unconfirmed;
    // The buffers of refused launches that no kernel had been given, each with its failure's index.
    std::map<BlockId, size_t> uncomputed;
    std::map<uint32_t, Arguments> arguments;  // by source, for those that have had a bad pointer
  };

  struct MappedBlock {
    uint64_t bytes = 0;
    uint64_t references = 0;
    uint64_t counted_at = 0;  // a construct counts once, however many of its items lie in a block
    uint64_t created_at = 0;
    BlockId memory{};  // none where the device's own API is traced
    StackId stack{};
  };
  struct OpenConstruct {
    format::TargetBegin record;
    std::optional<StackId> stack;  // none for teams that are not a region
    ModuleId module{};
    uint64_t start_ns = 0;
    ContextId context{};
    uint64_t inner_call_ns = 0;
    std::vector<format::TargetMap> maps;
    ConstructRuns work;  // only the fields that commands add to are used
  };
  struct ThreadConstructs {
    std::vector<OpenConstruct> open;  // a region on the host can run tasks that have constructs
    // Open data regions, each with its index in Process::constructs.
    std::vector<std::pair<size_t, std::vector<format::TargetMap>>> data;
    std::optional<size_t> refused_row;  // Clang's code is about to run this on the host
  };
  struct Targets {
    std::map<std::pair<uint32_t, uint64_t>, MappedBlock> mapped;  // by device and host address
    uint64_t step = 0;
    std::unordered_map<uint32_t, ThreadConstructs> lanes;
    ByHandle<size_t> setups;
    ByHandle<SourcePlace> places;
    bool device_is_traced = false;
  };

  // What has been built, and what was last sent to each place: a buffer and an offset, or no buffer
  // and an address.
  struct Content {
    uint64_t bytes = 0;
    format::Upload hashes;
    uint64_t writers = 0;
  };
  struct Seen {
    std::set<uint64_t> builds;
    std::map<std::pair<Handle, uint64_t>, Content> contents;
  };

  // The last time that the process enqueued a command or finished a wait.
  struct Host {
    uint64_t last_ns = 0;
    bool has_waited = true;  // starts true, since having given no work yet is like having waited
  };

  uint64_t time_ns = 0;
  uint64_t exit_ns = UINT64_MAX;  // later time is spent by the operating system, not the program
  Definitions definitions;
  Epochs epochs;
  Spans spans;
  Ranges ranges;
  std::vector<Walks> walks;  // by lane
  Heap heap;
  Lines lines;
  Blocks blocks;
  Handles handles;
  std::vector<Source> sources;
  uint64_t unseen_pending = 0;  // commands that are out of view and not timed
  Queues queues;
  Streams streams;
  Failures failures;
  Targets targets;
  Seen seen;
  // The state of the process at a gap in the recording. After a gap, only counts can be trusted.
  std::optional<Process> before_gap;
  Host host;
};

struct Summary {
  Process process;
  Live live;
};

}  // namespace gpuwhy::model
