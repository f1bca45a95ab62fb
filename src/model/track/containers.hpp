// Recognises storage that replaces smaller storage, as a growing vector's does.
//
// A library's container shows itself in the stack. One that the user wrote shows itself by what it
// does: it allocates a larger block, from the same line or to copy into, and then frees the old.
#pragma once

#include <map>
#include <unordered_map>

#include "model/track/device_blocks.hpp"

namespace gpuwhy::model {

class Containers {
 public:
  Containers(const StackTable& stacks, const DeviceBlocks& blocks)
      : stacks_(stacks), blocks_(blocks) {}

  void note_allocation(const DeviceBlock& block);
  void note_copy(const DeviceBlock& source, const DeviceBlock& target);
  void note_free(const DeviceBlock& block, uint64_t time_ns);

  struct Storage {
    const DeviceBlock* block;
    StackId origin;
    uint64_t alone_since_ns;  // when the storage before it was freed
  };
  // The storage that a request from this stack is meant to replace, if any.
  [[nodiscard]] std::optional<Storage> replaced_by(StackId stack, uint64_t bytes) const;

  // The largest of each line.
  [[nodiscard]] std::vector<Regrowth> regrowths() const;

 private:
  friend struct Stored;

  struct Grown {
    StackId origin;
    uint64_t old_bytes;
    uint64_t alone_since_ns;
    uint32_t times;
    bool surely;
  };
  struct Successor {
    BlockId block;
    bool surely;
  };

  [[nodiscard]] const DeviceBlock* library_storage_for(StackId stack, uint64_t bytes) const;
  [[nodiscard]] static bool is_container(const Grown& grown);
  void keep_regrowth(std::map<LineId, Regrowth>& largest, const DeviceBlock& block) const;

  const StackTable& stacks_;
  const DeviceBlocks& blocks_;
  std::multimap<uint64_t, BlockId> library_storage_;  // by size
  std::unordered_map<LineId, BlockId> latest_;
  std::unordered_map<BlockId, Successor> successors_;
  std::unordered_map<BlockId, Grown> grown_;
  std::map<LineId, Regrowth> regrowths_;
};

}  // namespace gpuwhy::model
