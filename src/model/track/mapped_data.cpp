#include "model/track/mapped_data.hpp"

#include <utility>

namespace gpuwhy::model {
namespace {

using format::TargetMap;

bool has(const TargetMap& map, TargetMap::Flags flag) { return (map.flags & flag) != 0; }

// Adds the copy in that direction, if one is forced.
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

MappedData::Blocks::iterator MappedData::find(uint32_t device, const TargetMap& map) {
  const uint64_t start = format::address_of(map.address);
  auto entry = blocks_.upper_bound({device, start + std::max<uint64_t>(map.bytes, 1) - 1});
  if (entry == blocks_.begin()) return blocks_.end();
  --entry;
  const auto [its_device, its_start] = entry->first;
  return its_device == device && start < its_start + entry->second.bytes ? entry : blocks_.end();
}

uint64_t MappedData::bytes_behind(std::span<const TargetMap> maps) {
  ++step_;
  uint64_t bytes = 0;
  for (auto first = blocks_.begin(); first != blocks_.end();
       first = blocks_.upper_bound({first->first.first, UINT64_MAX})) {
    for (const TargetMap& map : maps) {
      const auto entry = find(first->first.first, map);
      if (entry != blocks_.end() && std::exchange(entry->second.counted_at, step_) != step_) {
        bytes += entry->second.bytes;
      }
    }
  }
  return bytes;
}

MappedData::Blocks::iterator MappedData::create(const Request& request, const TargetMap& map) {
  Block block{.bytes = map.bytes, .created_at = step_};
  bytes_ += map.bytes;
  if (const Caller& caller = request.caller; request.counts_memory) {
    const auto bytes = static_cast<int64_t>(map.bytes);
    block.holding =
        objects_.acquire(ObjectKind::kSharedMemory, caller.stack, caller.function.name, bytes);
    block.serial = process_.history[*block.holding].acquired();
    objects_.change_device_bytes(bytes);
    block.line = lines_.line_for(
        {.stack = caller.stack, .function = caller.function.name, .may_be_used = true});
    lines_.allocate(block.line, caller.stack, map.bytes, caller.time_ns, 0);
  }
  return blocks_.insert({{request.device, format::address_of(map.address)}, block}).first;
}

void MappedData::remove(Blocks::iterator entry) {
  const Block& block = entry->second;
  bytes_ -= block.bytes;
  if (block.holding) {
    process_.history.give_back(*block.holding, static_cast<int64_t>(block.bytes), 1);
    objects_.change_device_bytes(-static_cast<int64_t>(block.bytes));
    lines_.free(block.line, block.bytes, 0);
  }
  blocks_.erase(entry);
}

std::vector<MappedData::Copy> MappedData::enter(const Request& request) {
  ++step_;
  std::vector<Copy> copies;
  for (const TargetMap& map : request.maps) {
    if (needs_no_block(map, TargetMap::kTo, copies)) continue;
    auto entry = find(request.device, map);
    if (entry == blocks_.end() && map.bytes == 0) continue;
    if (entry == blocks_.end()) entry = create(request, map);
    Block& block = entry->second;
    if (std::exchange(block.counted_at, step_) != step_) ++block.references;
    if (block.holding) objects_.note_use(*block.holding, block.serial);
    if (map.bytes > 0 && has(map, TargetMap::kTo) &&
        (block.created_at == step_ || has(map, TargetMap::kAlways))) {
      copies.push_back({CommandKind::kHostToDevice, map.bytes});
    }
  }
  return copies;
}

std::vector<MappedData::Copy> MappedData::exit(const Request& request) {
  ++step_;
  std::vector<Copy> copies;
  for (const TargetMap& map : request.maps) {
    const auto entry = find(request.device, map);
    if (needs_no_block(map, TargetMap::kFrom, copies) || entry == blocks_.end()) continue;
    Block& block = entry->second;
    if (std::exchange(block.counted_at, step_) != step_ && block.references > 0) --block.references;
    if (has(map, TargetMap::kDelete)) block.references = 0;
    if (map.bytes > 0 && has(map, TargetMap::kFrom) &&
        (block.references == 0 || has(map, TargetMap::kAlways))) {
      copies.push_back({CommandKind::kDeviceToHost, map.bytes});
    }
  }
  for (const TargetMap& map : request.maps) {
    const auto entry = find(request.device, map);
    if (entry != blocks_.end() && entry->second.references == 0) remove(entry);
  }
  return copies;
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
