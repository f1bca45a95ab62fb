// --memory-limit: watches what the command and its children hold together, and kills them all when
// that passes the limit. It needs no control group, and unlike a limit on address space it leaves
// alone the terabytes that a GPU driver reserves.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>

#include "launch/monitor.hpp"

namespace gpuwhy::launch {

class MemoryGuard {
 public:
  // Make it before the command is started.
  explicit MemoryGuard(std::optional<uint64_t> limit_bytes);

  // Does what is due, and gives the time at which to call it again. `program` is 0 once it has
  // ended.
  uint64_t tend(pid_t program, Monitor& monitor);
  [[nodiscard]] std::optional<uint64_t> stopped_at_bytes() const { return stopped_at_bytes_; }

 private:
  uint64_t measure(const std::set<uint32_t>& pids, uint64_t limit_bytes);

  std::optional<uint64_t> limit_bytes_;
  std::set<uint32_t> strangers_;  // the children that a shell has left gpuwhy, such as a tee
  uint64_t next_look_ns_ = 0;
  uint64_t shared_bytes_ = 0;  // by which the sum last overstated the use
  size_t sharers_ = 0;
  uint64_t shared_until_ns_ = 0;
  std::optional<uint64_t> stopped_at_bytes_;
};

}  // namespace gpuwhy::launch
