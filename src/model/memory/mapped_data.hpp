// OpenMP's table of the host data that is present on each device, kept by the rules of the
// standard.
#pragma once

#include <span>

#include "model/memory/blocks.hpp"

namespace gpuwhy::model {

class MappedData {
 public:
  struct Copy {
    CommandKind direction;
    uint64_t bytes;
  };
  struct Request {
    uint32_t device;
    std::span<const format::TargetMap> maps;
    const Caller& caller;
    // Where the device's own API is traced, that accounts for the memory.
    bool counts_memory;
  };

  MappedData(Live::Targets& live, Blocks& memory) : live_(live), memory_(memory) {}

  // Each gives the copies that it takes.
  std::vector<Copy> enter(const Request& request);
  std::vector<Copy> exit(const Request& request);
  static std::vector<Copy> update(const Request& request);
  // The program has put a block of its own behind that host memory, or with no bytes taken it away.
  void associate(uint32_t device, std::span<const format::TargetMap> maps);

  [[nodiscard]] uint64_t bytes() const;
  // Of the blocks that these items lie in, on any device.
  [[nodiscard]] uint64_t bytes_behind(std::span<const format::TargetMap> maps);

 private:
  using Entry = decltype(Live::Targets::mapped)::iterator;

  Entry find(uint32_t device, const format::TargetMap& map);
  Entry create(const Request& request, const format::TargetMap& map);

  Live::Targets& live_;
  Blocks& memory_;
};

}  // namespace gpuwhy::model
