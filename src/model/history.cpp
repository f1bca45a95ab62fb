#include "model/history.hpp"

#include <algorithm>

namespace gpuwhy::model {
namespace {

// After merging, no epoch spans more than one part in this of any of the three measures. That
// leaves at most 2 × 3 × 64 of them, well below the number that sets merging off.
constexpr uint64_t kResolution = 64;
constexpr size_t kMaxEpochs = 512;

void merge_levels(std::vector<Level>& levels, const std::vector<uint32_t>& new_index) {
  size_t kept = 0;
  for (Level level : levels) {
    level.epoch = new_index[level.epoch];
    if (kept > 0 && levels[kept - 1].epoch == level.epoch) {
      --kept;
      level.low = std::min(level.low, levels[kept].low);
      level.high = std::max(level.high, levels[kept].high);
    }
    levels[kept++] = level;
  }
  levels.resize(kept);
}

}  // namespace

void History::start_epoch(uint64_t time_ns) {
  if (epochs_.size() >= kMaxEpochs) merge_epochs();
  Epoch next = epochs_.back();
  next.pending_change = 0;
  next.finished_ns = 0;
  next.rss_bytes = rss_bytes_;
  epochs_.push_back(next);
  limit_ = {.time_ns = time_ns + step_.time_ns,
            .commands = next.commands + step_.commands,
            .objects = next.objects + step_.objects};
}

void History::merge_epochs() {
  const Epoch total = epochs_.back();
  step_ = {.time_ns = std::max(step_.time_ns, total.time_ns / kResolution + 1),
           .commands = total.commands / kResolution + 1,
           .objects = total.objects / kResolution + 1};
  const auto is_within_a_step = [&](const Epoch& start, const Epoch& end) {
    return end.time_ns - start.time_ns <= step_.time_ns &&
           end.commands - start.commands <= step_.commands &&
           end.objects - start.objects <= step_.objects;
  };
  std::vector<Epoch> merged;
  std::vector<uint32_t> new_index;
  for (Epoch epoch : epochs_) {
    if (merged.size() >= 2 && is_within_a_step(merged[merged.size() - 2], epoch)) {
      epoch.rss_bytes = std::max(epoch.rss_bytes, merged.back().rss_bytes);
      epoch.finished_ns = std::max(epoch.finished_ns, merged.back().finished_ns);
      epoch.pending_change += merged.back().pending_change;
      merged.pop_back();
    }
    new_index.push_back(static_cast<uint32_t>(merged.size()));
    merged.push_back(epoch);
  }
  epochs_ = std::move(merged);
  for (Holding& holding : holdings_) merge_levels(holding.levels, new_index);
}

Epoch& History::at(uint64_t time_ns) {
  return *std::partition_point(epochs_.begin(), epochs_.end() - 1,
                               [&](const Epoch& epoch) { return epoch.time_ns < time_ns; });
}

HoldingId History::holding_for(StackId stack, ObjectKind kind, bool in_driver) {
  const auto [entry, added] = ids_.try_emplace({stack, kind, in_driver});
  if (added) entry->second = add({.stack = stack, .kind = kind, .in_driver = in_driver});
  return entry->second;
}

std::vector<StackId> History::host_stacks() const {
  std::vector<StackId> stacks;
  for (const Holding& holding : holdings_) {
    if (holding.kind == ObjectKind::kNone) stacks.push_back(holding.stack);
  }
  return stacks;
}

HoldingId History::add(Holding holding) {
  if (free_ids_.empty()) {
    holdings_.push_back(std::move(holding));
    return static_cast<HoldingId>(holdings_.size() - 1);
  }
  const HoldingId id = free_ids_.back();
  free_ids_.pop_back();
  (*this)[id] = std::move(holding);
  return id;
}

Level& History::level_of(Holding& holding) {
  const auto epoch = static_cast<uint32_t>(epochs_.size() - 1);
  if (holding.levels.empty() || holding.levels.back().epoch != epoch) {
    Level next = holding.levels.empty() ? Level{} : holding.levels.back();
    next.epoch = epoch;
    next.low = next.high = next.last;
    holding.levels.push_back(next);
  }
  return holding.levels.back();
}

void History::acquire(HoldingId id, int64_t amount, double count) {
  Holding& holding = (*this)[id];
  Level& level = level_of(holding);
  level.last += amount;
  level.high = std::max(level.high, level.last);
  level.acquired += count;
  holding.acquired_amount += static_cast<double>(amount);
  holding.live_count += count;
  holding.peak = std::max(holding.peak, level.last);
  holding.peak_count = std::max(holding.peak_count, holding.live_count);
}

void History::pass(HoldingId id, double amount, double count) {
  Holding& holding = (*this)[id];
  level_of(holding).acquired += count;
  holding.acquired_amount += amount;
}

void History::give_back(HoldingId id, int64_t amount, double count, bool resizing) {
  Holding& holding = (*this)[id];
  Level& level = level_of(holding);
  level.last -= amount;
  if (!resizing) level.low = std::min(level.low, level.last);
  holding.live_count -= count;
}

}  // namespace gpuwhy::model
