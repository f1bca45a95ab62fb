#include "model/track/containers.hpp"

#include <cctype>

namespace gpuwhy::model {

namespace {

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// The `samples` of `samples.resize(n)`.
std::string_view receiver_in(std::string_view line) {
  for (const std::string_view method : {"resize(", "reserve(", "push_back(", "insert("}) {
    std::string_view before = line.substr(0, line.find(method));
    if (before.size() == line.size() || !(before.ends_with('.') || before.ends_with("->")))
      continue;
    before.remove_suffix(before.ends_with('.') ? 1 : 2);
    return {std::find_if_not(before.rbegin(), before.rend(), is_in_name).base(), before.end()};
  }
  return {};
}

bool mentions(std::string_view line, std::string_view name) {
  line = line.substr(0, line.find("//"));
  for (size_t at = 0; (at = line.find(name, at)) != std::string_view::npos; ++at) {
    const size_t end = at + name.size();
    // Followed by a dot, it is only an argument there, unless it is that line's own receiver.
    const bool is_whole =
        (at == 0 || !is_in_name(line[at - 1])) && (end == line.size() || !is_in_name(line[end]));
    if (is_whole && (end == line.size() || line[end] != '.' || receiver_in(line) == name))
      return true;
  }
  return false;
}

}  // namespace

// An empty vector that is resized passes through the same code as one that grows, so the stack does
// not say whether there is old storage. The source lines do, if they name the same variable;
// failing that, exact doubling does.
const DeviceBlock* Containers::library_storage_for(StackId stack, uint64_t bytes) const {
  constexpr size_t kMaxCandidates = 64;
  if (stacks_[stack].container != ContainerCall::kGrows) return nullptr;
  const auto source_of = [&](const Frame* site) {
    return site != nullptr ? stacks_.symbols().source_line(site->file, site->line) : "";
  };
  const Frame* site = stacks_[stack].site;
  const std::string line = source_of(site);
  const std::string_view name = receiver_in(line);
  const DeviceBlock* named = nullptr;
  const DeviceBlock* half = nullptr;
  auto entry = std::make_reverse_iterator(library_storage_.lower_bound(bytes));
  for (size_t seen = 0; entry != library_storage_.rend() && seen < kMaxCandidates;
       ++entry, ++seen) {
    const DeviceBlock* block = blocks_.find(entry->second);
    const Frame* origin = stacks_[block->stack].site;
    const std::string origin_line = source_of(origin);
    const bool is_half = 2 * block->bytes == bytes;
    if (!name.empty() && mentions(origin_line, name)) {
      if (is_half) return block;
      // A line that fills many empty vectors calls them all by one name.
      if (named == nullptr && origin_line != line) named = block;
    } else if (is_half && half == nullptr &&
               (name.empty() || origin_line.empty() || origin->function != site->function)) {
      half = block;
    }
  }
  return half != nullptr ? half : named;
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
      block.bytes != 2 * grown->second.old_bytes || block.bytes <= largest[block.line].new_bytes) {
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
