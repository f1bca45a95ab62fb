#include "model/track/containers.hpp"

namespace gpuwhy::model {

// An empty vector that is resized passes through the same code, and has no old storage. Exact
// doubling tells the two apart.
const DeviceBlock* Containers::library_storage_for(StackId stack, uint64_t bytes) const {
  if (stacks_[stack].container != ContainerCall::kGrows || bytes % 2 != 0) return nullptr;
  const auto [first, end] = library_storage_.equal_range(bytes / 2);
  return first != end ? blocks_.find(std::prev(end)->second) : nullptr;
}

// A line that makes each step's result and then drops the last is no container, though one result
// may be larger than the one before.
bool Containers::is_container(const Grown& grown) { return grown.surely || grown.times >= 3; }

void Containers::note_allocation(const DeviceBlock& block) {
  if (block.is_reserve || block.is_on_host()) return;
  const DeviceBlock* before = blocks_.find(std::exchange(latest_[block.line], block.id));
  if (const DeviceBlock* old = library_storage_for(block.stack, block.bytes)) {
    successors_[old->id] = {block.id, true};
  } else if (before != nullptr && before->bytes < block.bytes) {
    successors_[before->id] = {block.id, false};
  }
  if (stacks_[block.stack].container != ContainerCall::kNone) {
    library_storage_.emplace(block.bytes, block.id);
  }
}

void Containers::note_copy(const DeviceBlock& source, const DeviceBlock& target) {
  const bool is_new = target.id > source.id && !target.last_use_ns;
  if (is_new && target.bytes > source.bytes && !target.is_reserve && !target.is_on_host() &&
      !source.is_on_host()) {
    successors_[source.id] = {target.id, true};
  }
}

void Containers::note_free(const DeviceBlock& block, uint64_t time_ns) {
  const auto successor = successors_.extract(block.id);
  const DeviceBlock* next = successor ? blocks_.find(successor.mapped().block) : nullptr;
  // Both may simply have ended together, long after the second was made.
  if (next != nullptr && latest_[next->line] == next->id) {
    const auto earlier = grown_.find(block.id);
    Grown grown = earlier != grown_.end() ? earlier->second : Grown{.origin = block.stack};
    grown_[next->id] = {grown.origin, block.bytes, time_ns, grown.times + 1,
                        grown.surely || successor.mapped().surely};
  } else {
    keep_regrowth(regrowths_, block);
  }
  grown_.erase(block.id);
  for (auto [entry, end] = library_storage_.equal_range(block.bytes); entry != end; ++entry) {
    if (entry->second != block.id) continue;
    library_storage_.erase(entry);
    break;
  }
}

std::optional<Containers::Storage> Containers::replaced_by(StackId stack, uint64_t bytes) const {
  const DeviceBlock* old = library_storage_for(stack, bytes);
  const std::string site = stacks_[stack].site_key();
  for (const auto& [id, grown] : grown_) {
    const DeviceBlock* block = blocks_.find(id);
    if (is_container(grown) && block->bytes < bytes && stacks_[block->stack].site_key() == site &&
        (old == nullptr || block->bytes > old->bytes)) {
      old = block;
    }
  }
  if (old == nullptr) return std::nullopt;
  const auto grown = grown_.find(old->id);
  return grown != grown_.end() ? Storage{old, grown->second.origin, grown->second.alone_since_ns}
                               : Storage{old, old->stack, old->created_ns};
}

void Containers::keep_regrowth(std::map<LineId, Regrowth>& largest,
                               const DeviceBlock& block) const {
  const auto grown = grown_.find(block.id);
  if (grown == grown_.end() || !is_container(grown->second) ||
      block.bytes < 2 * grown->second.old_bytes || block.bytes <= largest[block.line].new_bytes) {
    return;
  }
  largest[block.line] = {block.stack, grown->second.old_bytes, block.bytes,
                         std::max(block.reached_bytes, grown->second.old_bytes)};
}

std::vector<Regrowth> Containers::regrowths() const {
  std::map<LineId, Regrowth> largest = regrowths_;
  for (const auto& entry : grown_) keep_regrowth(largest, *blocks_.find(entry.first));
  std::vector<Regrowth> all;
  for (const auto& entry : largest) {
    if (entry.second.new_bytes > 0) all.push_back(entry.second);
  }
  return all;
}

}  // namespace gpuwhy::model
