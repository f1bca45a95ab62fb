#include "model/memory/mapped_data.hpp"

#include <utility>

namespace gpuwhy::model {
namespace {

using format::TargetMap;

// The reference count of data that no construct can remove from the device.
constexpr uint64_t kEndless = uint64_t{1} << 62U;

bool has(const TargetMap& map, TargetMap::Flags flag) { return (map.flags & flag) != 0; }

// True for declared or shared data, which needs no mapped block. Adds a copy in `direction` if the
// `always` modifier forces one.
bool needs_no_block(const TargetMap& map, TargetMap::Flags direction,
                    std::vector<MappedData::Copy>& copies) {
  if (has(map, TargetMap::kDeclared) && has(map, TargetMap::kAlways) && has(map, direction) &&
      map.bytes > 0) {
    copies.push_back(
        {direction == TargetMap::kTo ? CommandKind::kHostToDevice : CommandKind::kDeviceToHost,
         map.bytes});
  }
  return has(map, TargetMap::kDeclared) || has(map, TargetMap::kShared);
}

}  // namespace

MappedData::Entry MappedData::find(uint32_t device, const TargetMap& map) {
  const uint64_t start = format::address_of(map.address);
  auto entry = live_.mapped.upper_bound({device, start + std::max<uint64_t>(map.bytes, 1) - 1});
  if (entry == live_.mapped.begin()) return live_.mapped.end();
  --entry;
  const auto [its_device, its_start] = entry->first;
  return its_device == device && start < its_start + entry->second.bytes ? entry
                                                                         : live_.mapped.end();
}

// Clang lists a structure before its members, so only an item that is copied counts.
std::optional<MapConflict> MappedData::conflict_in(uint32_t device,
                                                   std::span<const TargetMap> maps) {
  for (const TargetMap& map : maps) {
    const auto entry = find(device, map);
    if (entry == live_.mapped.end() || (!has(map, TargetMap::kTo) && !has(map, TargetMap::kFrom)))
      continue;
    const uint64_t start = format::address_of(map.address);
    const auto& [key, block] = *entry;
    if (start < key.second || start + map.bytes > key.second + block.bytes)
      return MapConflict{{}, map.bytes, block.stack, block.bytes};
  }
  return std::nullopt;
}

uint64_t MappedData::bytes_behind(std::span<const TargetMap> maps) {
  ++live_.step;
  uint64_t bytes = 0;
  for (auto first = live_.mapped.begin(); first != live_.mapped.end();
       first = live_.mapped.upper_bound({first->first.first, UINT64_MAX})) {
    for (const TargetMap& map : maps) {
      const auto entry = find(first->first.first, map);
      if (entry != live_.mapped.end() &&
          std::exchange(entry->second.counted_at, live_.step) != live_.step) {
        bytes += entry->second.bytes;
      }
    }
  }
  return bytes;
}

uint64_t MappedData::bytes() const {
  uint64_t bytes = 0;
  for (const auto& entry : live_.mapped) bytes += entry.second.bytes;
  return bytes;
}

MappedData::Entry MappedData::create(const Request& request, const TargetMap& map) {
  Live::MappedBlock block{
      .bytes = map.bytes, .created_at = live_.step, .stack = request.caller.stack};
  if (request.counts_memory) {
    block.memory = memory_.add({.bytes = map.bytes}, ObjectKind::kSharedMemory, request.caller).id;
  }
  return live_.mapped.insert({{request.device, format::address_of(map.address)}, block}).first;
}

std::vector<MappedData::Copy> MappedData::enter(const Request& request) {
  ++live_.step;
  std::vector<Copy> copies;
  for (const TargetMap& map : request.maps) {
    if (needs_no_block(map, TargetMap::kTo, copies)) continue;
    auto entry = find(request.device, map);
    if (entry == live_.mapped.end() && map.bytes == 0) continue;
    if (entry == live_.mapped.end()) entry = create(request, map);
    Live::MappedBlock& block = entry->second;
    if (std::exchange(block.counted_at, live_.step) != live_.step) ++block.references;
    if (Block* memory = memory_.table().find(block.memory)) {
      memory_.use(*memory, false, request.caller.time_ns);
    }
    if (map.bytes > 0 && has(map, TargetMap::kTo) &&
        (block.created_at == live_.step || has(map, TargetMap::kAlways))) {
      copies.push_back({CommandKind::kHostToDevice, map.bytes});
    }
  }
  return copies;
}

std::vector<MappedData::Copy> MappedData::exit(const Request& request) {
  ++live_.step;
  std::vector<Copy> copies;
  for (const TargetMap& map : request.maps) {
    const auto entry = find(request.device, map);
    if (needs_no_block(map, TargetMap::kFrom, copies) || entry == live_.mapped.end()) continue;
    Live::MappedBlock& block = entry->second;
    if (std::exchange(block.counted_at, live_.step) != live_.step && block.references > 0)
      --block.references;
    if (has(map, TargetMap::kDelete) && block.references < kEndless / 2) block.references = 0;
    if (map.bytes > 0 && has(map, TargetMap::kFrom) &&
        (block.references == 0 || has(map, TargetMap::kAlways))) {
      copies.push_back({CommandKind::kDeviceToHost, map.bytes});
    }
  }
  for (const TargetMap& map : request.maps) {
    const auto entry = find(request.device, map);
    if (entry == live_.mapped.end() || entry->second.references > 0) continue;
    if (Block* memory = memory_.table().find(entry->second.memory)) {
      memory_.release(*memory, request.caller);
    }
    live_.mapped.erase(entry);
  }
  return copies;
}

void MappedData::associate(uint32_t device, std::span<const TargetMap> maps) {
  for (const TargetMap& map : maps) {
    const std::pair key(device, format::address_of(map.address));
    if (map.bytes == 0) live_.mapped.erase(key);
    if (map.bytes > 0) live_.mapped.try_emplace(key, Live::MappedBlock{map.bytes, kEndless});
  }
}

// The table lacks what `declare target` puts on a device, so every item is taken to be present.
std::vector<MappedData::Copy> MappedData::update(const Request& request) {
  std::vector<Copy> copies;
  for (const TargetMap& map : request.maps) {
    if (map.bytes == 0 || has(map, TargetMap::kShared)) continue;
    if (has(map, TargetMap::kTo)) copies.push_back({CommandKind::kHostToDevice, map.bytes});
    if (has(map, TargetMap::kFrom)) copies.push_back({CommandKind::kDeviceToHost, map.bytes});
  }
  return copies;
}

}  // namespace gpuwhy::model
