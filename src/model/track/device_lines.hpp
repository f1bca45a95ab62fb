// Adds up device memory by source line, for any API.
#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/process.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {

enum class LineId : uint32_t {};

class DeviceLines {
 public:
  explicit DeviceLines(const StackTable& stacks) : stacks_(stacks) {}

  // `kind` gives the stack, the function and what sort of memory it is.
  LineId line_for(const DeviceLine& kind);
  DeviceLine& operator[](LineId id) { return entry(id).line; }
  const DeviceLine& operator[](LineId id) const { return entries_[static_cast<size_t>(id)].line; }

  void allocate(LineId id, StackId stack, uint64_t bytes, uint64_t time_ns, uint64_t call_ns);
  void free(LineId id, uint64_t bytes, uint64_t call_ns);

  // The greatest peak first.
  [[nodiscard]] std::vector<DeviceLine> finish(bool saw_tensors) const;

 private:
  friend struct Stored;

  struct Entry {
    DeviceLine line;
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    uint64_t largest_block_bytes = 0;
    uint64_t first_ns = 0;
    uint64_t peaks_seen = 0;
  };

  Entry& entry(LineId id) { return entries_[static_cast<size_t>(id)]; }
  void catch_up(Entry& entry) const;

  const StackTable& stacks_;
  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, LineId> by_stack_;
  std::map<std::pair<std::string, uint64_t>, LineId> by_site_;
  uint64_t bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  uint64_t peaks_ = 0;
};

}  // namespace gpuwhy::model
