// OpenMP's table of the host data that is present on each device, kept by the rules of the
// standard.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "format/records.hpp"
#include "model/track/objects.hpp"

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

  MappedData(Process& process, Objects& objects, DeviceLines& lines)
      : process_(process), objects_(objects), lines_(lines) {}

  // Each gives the copies that it takes.
  std::vector<Copy> enter(const Request& request);
  std::vector<Copy> exit(const Request& request);
  static std::vector<Copy> update(const Request& request);

  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  // Of the blocks that these items lie in, on any device.
  [[nodiscard]] uint64_t bytes_behind(std::span<const format::TargetMap> maps);

 private:
  friend struct Stored;

  struct Block {
    uint64_t bytes = 0;
    uint64_t references = 0;
    uint64_t counted_at = 0;  // a construct counts once, however many of its items lie in a block
    uint64_t created_at = 0;
    std::optional<HoldingId> holding;
    LineId line{};
    double serial = 0;
  };
  using Blocks = std::map<std::pair<uint32_t, uint64_t>, Block>;  // by device and host address

  Blocks::iterator find(uint32_t device, const format::TargetMap& map);
  Blocks::iterator create(const Request& request, const format::TargetMap& map);
  void remove(Blocks::iterator entry);

  Process& process_;
  Objects& objects_;
  DeviceLines& lines_;
  Blocks blocks_;
  uint64_t bytes_ = 0;
  uint64_t step_ = 0;
};

}  // namespace gpuwhy::model
