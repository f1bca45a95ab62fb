// Follows a process's host blocks and mappings, and accounts for its resident memory.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "format/records.hpp"
#include "model/process.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {

// Sizes above this come only from damaged recordings, and would overflow sums.
inline constexpr uint64_t kMaxBlockBytes = uint64_t{1} << 47U;

class HostMemory {
 public:
  // Each holding of host memory holds its stack.
  HostMemory(Process& process, StackTable& stacks) : process_(process), stacks_(stacks) {}

  void allocate(uint32_t lane, const format::HostAlloc& record, StackId id);
  void free(uint32_t lane, const format::HostFree& record);
  void unmap(uint32_t lane, const format::HostUnmap& record);
  // A device wrote `bytes` to host memory at `address`, if that is known.
  void note_readback(format::Handle address, uint64_t bytes);
  void note_upload(format::Handle address);
  void note_pinning(format::Handle address, bool pinned);
  void sample(const format::MemorySample& sample, uint64_t collector_bytes);

  [[nodiscard]] int64_t program_bytes() const { return program_.total(); }
  [[nodiscard]] int64_t driver_small_bytes() const { return driver_small_bytes_; }
  [[nodiscard]] int64_t rss_bytes() const { return rss_bytes_; }

 private:
  friend struct Stored;

  struct Block {
    uint64_t bytes;
    int64_t weight_bytes;  // what it stands for
    HoldingId holding;
    uint8_t flags;
    bool is_tools = false;
    bool read_into = false;
    bool sent = false;
    bool pinned = false;

    [[nodiscard]] double weight_count() const {
      return bytes > 0 ? static_cast<double>(weight_bytes) / static_cast<double>(bytes) : 1;
    }
  };
  struct Totals {
    int64_t heap_bytes = 0;
    int64_t mapped_bytes = 0;
    [[nodiscard]] int64_t total() const { return heap_bytes + mapped_bytes; }
  };
  struct Readbacks {
    uint64_t count = 0;
    uint64_t latest = 0;  // the value of readbacks_seen_
  };

  HoldingId holding_for(StackId id, bool in_driver);
  void fold_idle_holdings();
  void add_to_totals(const Block& block, int64_t bytes);
  void forget(const Block& block, bool resizing);
  std::optional<Block> take(uint64_t address);
  void settle_resize(uint32_t lane);
  bool cut_mappings(uint64_t start, uint64_t bytes, bool resizing);
  void compare_with_readbacks(HoldingId id, uint64_t bytes);
  Block* block_at(uint64_t address);
  [[nodiscard]] HostSplit split_of(const format::MemorySample& sample,
                                   uint64_t collector_bytes) const;

  Process& process_;
  StackTable& stacks_;
  std::unordered_map<uint64_t, Block> small_;
  std::map<uint64_t, Block> large_;  // ordered, to find the block around an address
  std::map<uint64_t, Block> mappings_;
  // By lane: a large block inside realloc. It counts until its successor does, so no dip shows.
  std::unordered_map<uint32_t, Block> resizing_;
  std::unordered_map<uint32_t, bool> remapping_a_file_;  // by lane

  Totals program_;
  Totals driver_;
  Totals tool_;  // CUPTI, which is there for gpuwhy
  int64_t driver_small_bytes_ = 0;
  // Blocks inside malloc's arenas, whose pages it keeps when they are freed.
  int64_t arena_bytes_ = 0;
  int64_t arena_peak_bytes_ = 0;
  int64_t rss_bytes_ = 0;
  uint64_t largest_sample_bytes_ = 0;

  std::map<uint64_t, Readbacks> readbacks_;  // by size
  uint64_t readbacks_seen_ = 0;
  std::unordered_map<HoldingId, uint64_t> readbacks_seen_at_last_block_;
  size_t holdings_at_next_fold_ = 0;
};

}  // namespace gpuwhy::model
