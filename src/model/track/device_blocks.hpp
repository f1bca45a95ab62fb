// The live blocks of a process's device and pinned memory, and the ways to find one.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <unordered_map>

#include "format/records.hpp"
#include "model/track/device_lines.hpp"

namespace gpuwhy::model {

using format::Handle;
using format::MemoryKind;

inline bool is_on_host(MemoryKind kind) {
  return kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered;
}

// Never reused, and rising with time.
enum class BlockId : uint64_t { kNone };

struct DeviceBlock {
  BlockId id{};
  MemoryKind kind{};
  Pool pool{};
  bool is_reserve = false;
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t device = 0;
  Handle context{};
  uint32_t references = 1;  // physical memory has one more for each mapping

  StackId stack{};
  HoldingId holding{};
  LineId line{};
  double serial = 0;  // how many its holding had acquired with this one
  uint64_t created_ns = 0;
  bool replaced_stale = false;  // the free of the block before it at this address is still to come
  uint64_t earlier_peak_bytes = 0;

  std::optional<uint64_t> last_use_ns;
  uint64_t blocks_at_last_use = 0;  // how many the process had allocated then
  bool given_to_kernel = false;
  bool awakened = false;
  uint64_t reached_bytes = 0;
  uint64_t earlier_opaque_commands = 0;

  [[nodiscard]] bool is_on_host() const { return model::is_on_host(kind); }
  [[nodiscard]] bool is_on_card() const { return !is_on_host() && kind != MemoryKind::kManaged; }
};

class DeviceBlocks {
 public:
  struct Mapping {
    uint64_t bytes;
    BlockId memory;
  };

  DeviceBlock& add(DeviceBlock block) {
    block.id = static_cast<BlockId>(++added_);
    index_of(block.kind)[block.address] = block.id;
    return blocks_[block.id] = block;
  }
  // It can no longer be found by its address or handle.
  void unlist(const DeviceBlock& block) {
    auto& index = index_of(block.kind);
    const auto entry = index.find(block.address);
    if (entry != index.end() && entry->second == block.id) index.erase(entry);
  }
  void remove(const DeviceBlock& block) {
    unlist(block);
    blocks_.erase(BlockId{block.id});
  }

  [[nodiscard]] const DeviceBlock* find(BlockId id) const {
    const auto found = blocks_.find(id);
    return found != blocks_.end() ? &found->second : nullptr;
  }
  DeviceBlock* find(BlockId id) { return const_cast<DeviceBlock*>(std::as_const(*this).find(id)); }
  DeviceBlock* starting_at(MemoryKind kind, uint64_t address) {
    const auto& index = index_of(kind);
    const auto entry = index.find(address);
    return entry != index.end() ? find(entry->second) : nullptr;
  }
  // The smallest thing that a pointer is into, or the array that a handle is of.
  DeviceBlock* around(uint64_t pointer) {
    for (const MemoryKind kind : {MemoryKind::kTensor, MemoryKind::kDevice}) {
      const auto& index = index_of(kind);
      const auto after = index.upper_bound(pointer);
      DeviceBlock* block = after != index.begin() ? find(std::prev(after)->second) : nullptr;
      if (block != nullptr && pointer - block->address < block->bytes) return block;
    }
    if (const auto after = mappings.upper_bound(pointer); after != mappings.begin()) {
      const auto& [start, mapping] = *std::prev(after);
      if (pointer - start < mapping.bytes) return find(mapping.memory);
    }
    return starting_at(MemoryKind::kArray, pointer);
  }

  [[nodiscard]] uint64_t added() const { return added_; }
  [[nodiscard]] const std::unordered_map<BlockId, DeviceBlock>& all() const { return blocks_; }
  // Those of that kind and of the kinds that share its addresses, in order of address.
  [[nodiscard]] const std::map<uint64_t, BlockId>& in_order(MemoryKind kind) const {
    return indexes_[space_of(kind)];
  }

  std::map<uint64_t, Mapping> mappings;

 private:
  friend struct Stored;

  static size_t space_of(MemoryKind kind) {
    switch (kind) {
      case MemoryKind::kTensor: return 1;
      case MemoryKind::kArray: return 2;
      case MemoryKind::kPhysical: return 3;
      default: return 0;
    }
  }
  std::map<uint64_t, BlockId>& index_of(MemoryKind kind) { return indexes_[space_of(kind)]; }

  uint64_t added_ = 0;
  std::unordered_map<BlockId, DeviceBlock> blocks_;
  std::array<std::map<uint64_t, BlockId>, 4> indexes_;
};

}  // namespace gpuwhy::model
