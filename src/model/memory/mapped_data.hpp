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
    // False if the device's own API is traced, since its records then account for the memory.
    bool counts_memory;
  };

  MappedData(Live::Targets& live, Blocks& memory) : live_(live), memory_(memory) {}

  // Each returns the copies that the operation requires.
  std::vector<Copy> enter(const Request& request);
  std::vector<Copy> exit(const Request& request);
  static std::vector<Copy> update(const Request& request);
  // The program has associated its own device block with this host memory. A map of 0 bytes removes
  // the association.
  void associate(uint32_t device, std::span<const format::TargetMap> maps);

  // An item that lies partly inside a mapped block, which no runtime accepts. It has no `stack`.
  [[nodiscard]] std::optional<MapConflict> conflict_in(uint32_t device,
                                                       std::span<const format::TargetMap> maps);
  [[nodiscard]] uint64_t bytes() const;
  // The total size of the mapped blocks that contain these items, on any device.
  [[nodiscard]] uint64_t bytes_behind(std::span<const format::TargetMap> maps);

 private:
  using Entry = decltype(Live::Targets::mapped)::iterator;

  Entry find(uint32_t device, const format::TargetMap& map);
  Entry create(const Request& request, const format::TargetMap& map);

  Live::Targets& live_;
  Blocks& memory_;
};

}  // namespace gpuwhy::model
