// --memory-limit: watches what the command and its children hold together, and kills them all when
// that passes the limit. It needs no control group, and unlike a limit on address space it leaves
// alone the terabytes that a GPU driver reserves.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "launch/monitor.hpp"

namespace gpuwhy::launch {

class MemoryGuard {
 public:
  MemoryGuard(std::optional<uint64_t> limit_bytes, Monitor& monitor)
      : limit_bytes_(limit_bytes), monitor_(monitor) {}

  // Does what is due, and gives the time at which to call it again. `program` is 0 once it has ended.
  uint64_t tend(pid_t program);
  [[nodiscard]] std::optional<uint64_t> stopped_at_bytes() const { return stopped_at_bytes_; }

 private:
  uint64_t measure(pid_t program, uint64_t limit_bytes);

  std::optional<uint64_t> limit_bytes_;
  Monitor& monitor_;
  uint64_t next_look_ns_ = 0;
  uint64_t shared_bytes_ = 0;  // by which the sum of RSS last overstated the use
  size_t sharers_ = 0;
  uint64_t shared_until_ns_ = 0;
  std::optional<uint64_t> stopped_at_bytes_;
};

}  // namespace gpuwhy::launch
