#include "model/track/host_memory.hpp"

#include <algorithm>
#include <utility>

namespace gpuwhy::model {
namespace {

using format::address_of;
using format::HostAlloc;

// A copy of a read-back may have a header or padding around it.
constexpr uint64_t kReadbackSlackBytes = 256;
constexpr uint64_t kReadbackSlackDivisor = 32;
constexpr size_t kMaxReadbackSizes = 4096;
constexpr size_t kHoldingsNeverFolded = 8192;  // with their stacks, they take about 15 MB

// What malloc takes for a small block, with glibc's header and rounding.
int64_t footprint_of(uint64_t bytes) {
  return static_cast<int64_t>(std::max<uint64_t>(32, (bytes + 8 + 15) / 16 * 16));
}

uint64_t take_from(uint64_t& rest, int64_t wanted) {
  const uint64_t taken = std::min(rest, static_cast<uint64_t>(std::max<int64_t>(wanted, 0)));
  rest -= taken;
  return taken;
}

// Shares out what is left in proportion, if both cannot have all that they want.
void take_both(uint64_t& rest, int64_t a_wanted, int64_t b_wanted, uint64_t& a, uint64_t& b) {
  const auto wanted = static_cast<double>(a_wanted + b_wanted);
  const double scale = wanted > static_cast<double>(rest) ? static_cast<double>(rest) / wanted : 1;
  a += take_from(rest, static_cast<int64_t>(static_cast<double>(a_wanted) * scale));
  b += take_from(rest, b_wanted);
}

}  // namespace

void HostMemory::add_to_totals(const Block& block, int64_t bytes) {
  if ((block.flags & HostAlloc::kMmap) == 0 && block.bytes > 0 &&
      block.bytes < format::kLargeBlockBytes) {
    bytes = bytes * footprint_of(block.bytes) / static_cast<int64_t>(block.bytes);
  }
  const bool in_driver = process_.history[block.holding].in_driver;
  Totals& totals = block.is_tools ? tool_ : in_driver ? driver_ : program_;
  ((block.flags & HostAlloc::kMmap) != 0 ? totals.mapped_bytes : totals.heap_bytes) += bytes;
  if (in_driver && block.bytes < format::kLargeBlockBytes) driver_small_bytes_ += bytes;
  if ((block.flags & HostAlloc::kOwnPages) == 0) {
    arena_bytes_ += bytes;
    arena_peak_bytes_ = std::max(arena_peak_bytes_, arena_bytes_);
  }
}

void HostMemory::forget(const Block& block, bool resizing) {
  add_to_totals(block, -block.weight_bytes);
  process_.history.give_back(block.holding, block.weight_bytes, block.weight_count(), resizing);
}

void HostMemory::fold_idle_holdings() {
  History& history = process_.history;
  std::vector<bool> has_blocks(history.holdings().size());
  size_t blocks = 0;
  const auto mark = [&](const auto& table) {
    for (const auto& entry : table) has_blocks[static_cast<size_t>(entry.second.holding)] = true;
    blocks += table.size();
  };
  mark(small_);
  mark(large_);
  mark(mappings_);
  mark(resizing_);
  for (const HoldingId id : history.fold_idle(has_blocks, stacks_)) {
    readbacks_seen_at_last_block_.erase(id);
  }
  // So the work of a fold is spread over at least as many new stacks.
  holdings_at_next_fold_ = 2 * history.holdings_in_use() + blocks / 16;
}

HoldingId HostMemory::holding_for(StackId id, bool in_driver) {
  History& history = process_.history;
  if (history.holdings_in_use() >= std::max(holdings_at_next_fold_, kHoldingsNeverFolded)) {
    fold_idle_holdings();
  }
  const HoldingId holding = history.holding_for(id, ObjectKind::kNone, in_driver);
  if (history[holding].levels.empty()) stacks_.hold(id);
  return holding;
}

void HostMemory::allocate(uint32_t lane, const HostAlloc& record, StackId id) {
  const Stack& stack = stacks_[id];
  if (record.bytes > kMaxBlockBytes || record.sampled_bytes > kMaxBlockBytes) return;
  const bool is_mapping = (record.flags & HostAlloc::kMmap) != 0;
  if (is_mapping && std::exchange(remapping_a_file_[lane], false)) return;
  // The user's own frame inside an API call is a callback's, unless the runtime left no frame.
  const bool in_api_call = (record.flags & HostAlloc::kInApiCall) != 0;
  const bool in_driver = stack.in_runtime || (in_api_call && !stack.in_user_code);
  const uint64_t weight_bytes = record.sampled_bytes != 0 ? record.sampled_bytes : record.bytes;
  const Block block{record.bytes, static_cast<int64_t>(weight_bytes), holding_for(id, in_driver),
                    record.flags, in_driver && stack.owner().starts_with("libcupti")};

  const uint64_t address = address_of(record.address);
  if (is_mapping) {
    cut_mappings(address, record.bytes, false);
    mappings_.insert_or_assign(address, block);
  } else {
    settle_resize(lane);
    if (const auto stale = take(address)) {
      forget(*stale, false);  // in case its free was not recorded
    }
    (record.bytes >= format::kLargeBlockBytes ? large_[address] : small_[address]) = block;
  }
  add_to_totals(block, block.weight_bytes);
  process_.history.acquire(block.holding, block.weight_bytes, block.weight_count());
  Holding& holding = process_.history[block.holding];
  const auto unrecorded = static_cast<double>(record.unrecorded);
  process_.history.pass(block.holding, unrecorded * static_cast<double>(weight_bytes),
                        unrecorded * block.weight_count());
  holding.sampled_amount += (1 + unrecorded) * static_cast<double>(record.sampled_bytes);
  holding.blocks_recorded += 1 + record.unrecorded;
  if (!in_driver) compare_with_readbacks(block.holding, record.bytes);
}

std::optional<HostMemory::Block> HostMemory::take(uint64_t address) {
  if (const auto small = small_.extract(address)) return small.mapped();
  if (const auto large = large_.extract(address)) return large.mapped();
  return std::nullopt;
}

void HostMemory::settle_resize(uint32_t lane) {
  if (resizing_.empty()) return;
  if (const auto old = resizing_.extract(lane)) forget(old.mapped(), true);
}

void HostMemory::free(uint32_t lane, const format::HostFree& record) {
  settle_resize(lane);
  const auto block = take(address_of(record.address));
  if (block && record.resizing && block->bytes >= format::kLargeBlockBytes) {
    resizing_.emplace(lane, *block);
  } else if (block) {
    forget(*block, record.resizing);
  }
}

bool HostMemory::cut_mappings(uint64_t start, uint64_t bytes, bool resizing) {
  const uint64_t end = start + bytes;
  auto next = mappings_.upper_bound(start);
  if (next != mappings_.begin() && std::prev(next)->first + std::prev(next)->second.bytes > start) {
    --next;
  }
  bool found = false;
  while (next != mappings_.end() && next->first < end) {
    found = true;
    const auto [block_start, block] = *next;
    const uint64_t block_end = block_start + block.bytes;
    next = mappings_.erase(next);
    double pieces_left = 0;
    auto cut_bytes = static_cast<int64_t>(block.bytes);
    for (const auto& [from, to] : {std::pair{block_start, start}, {end, block_end}}) {
      if (from >= to) continue;
      Block piece = block;
      piece.bytes = to - from;
      piece.weight_bytes = static_cast<int64_t>(piece.bytes);
      mappings_.emplace(from, piece);
      cut_bytes -= piece.weight_bytes;
      ++pieces_left;
    }
    add_to_totals(block, -cut_bytes);
    process_.history.give_back(block.holding, cut_bytes, 1 - pieces_left, resizing);
  }
  return found;
}

void HostMemory::unmap(uint32_t lane, const format::HostUnmap& record) {
  const bool anonymous = cut_mappings(address_of(record.address),
                                      std::min(record.bytes, kMaxBlockBytes), record.resizing);
  if (record.resizing) remapping_a_file_[lane] = !anonymous;
}

HostMemory::Block* HostMemory::block_at(uint64_t address) {
  if (const auto small = small_.find(address); small != small_.end()) return &small->second;
  for (auto* blocks : {&large_, &mappings_}) {
    const auto after = blocks->upper_bound(address);
    if (after == blocks->begin()) continue;
    auto& [start, block] = *std::prev(after);
    if (address - start < block.bytes) return &block;
  }
  return nullptr;
}

void HostMemory::note_upload(format::Handle address) {
  Block* block = block_at(address_of(address));
  if (block != nullptr && !std::exchange(block->sent, true)) {
    ++process_.history[block->holding].blocks_sent;
    process_.history.revisit(block->holding);
  }
}

void HostMemory::note_pinning(format::Handle address, bool pinned) {
  Block* block = block_at(address_of(address));
  if (block != nullptr && std::exchange(block->pinned, pinned) != pinned) {
    process_.history[block->holding].blocks_pinned += pinned ? 1 : -1;
  }
}

void HostMemory::note_readback(format::Handle address, uint64_t bytes) {
  process_.history.now().readback_bytes += bytes;
  Block* block = block_at(address_of(address));
  if (block != nullptr && !std::exchange(block->read_into, true)) {
    ++process_.history[block->holding].blocks_read_into;
  }
  if (readbacks_.size() >= kMaxReadbackSizes && !readbacks_.contains(bytes)) readbacks_.clear();
  Readbacks& alike = readbacks_[bytes];
  ++alike.count;
  alike.latest = ++readbacks_seen_;
}

void HostMemory::compare_with_readbacks(HoldingId id, uint64_t bytes) {
  if (readbacks_.empty()) return;
  const uint64_t seen_before = std::exchange(readbacks_seen_at_last_block_[id], readbacks_seen_);
  const uint64_t slack =
      std::max(std::min(kReadbackSlackBytes, bytes / 4), bytes / kReadbackSlackDivisor);
  for (auto alike = readbacks_.lower_bound(bytes - slack);
       alike != readbacks_.end() && alike->first <= bytes; ++alike) {
    if (alike->second.latest > seen_before) {
      ++process_.history[id].blocks_like_readback;
      process_.history[id].readbacks_like_block = alike->second.count;
      return;
    }
  }
}

// Allocated memory need not be resident, so each claim gets only what the surer ones leave. Raw
// mappings come late, since they are often reserves that are never touched.
HostSplit HostMemory::split_of(const format::MemorySample& sample, uint64_t collector_bytes) const {
  HostSplit split{.rss_bytes = sample.rss_kib * 1024};
  uint64_t rest = split.rss_bytes;
  split.file_bytes = take_from(rest, static_cast<int64_t>(sample.file_kib * 1024));
  split.gpuwhy_bytes = take_from(rest, static_cast<int64_t>(collector_bytes) + tool_.heap_bytes);
  take_both(rest, program_.heap_bytes, driver_.heap_bytes, split.program_bytes, split.driver_bytes);
  take_both(rest, program_.mapped_bytes, driver_.mapped_bytes, split.program_bytes,
            split.driver_bytes);
  split.allocator_bytes = take_from(rest, arena_peak_bytes_ - arena_bytes_);
  split.unexplained_bytes = rest;
  return split;
}

void HostMemory::sample(const format::MemorySample& sample, uint64_t collector_bytes) {
  if (sample.rss_kib > kMaxBlockBytes / 1024) return;
  const HostSplit split = split_of(sample, collector_bytes);
  rss_bytes_ = static_cast<int64_t>(split.rss_bytes);
  process_.history.note_rss(split.rss_bytes);
  process_.peak_rss_bytes =
      std::max({process_.peak_rss_bytes, split.rss_bytes, sample.peak_rss_kib * 1024});
  largest_sample_bytes_ = std::max(largest_sample_bytes_, split.rss_bytes);

  // RSS stays up after a peak is freed. Of the samples near the top, the one with the most in use
  // says why it got there.
  const auto near_top = [&](const HostSplit& s) {
    return s.rss_bytes >= largest_sample_bytes_ - largest_sample_bytes_ / 32;
  };
  const auto in_use = [](const HostSplit& s) { return s.rss_bytes - s.allocator_bytes; };
  if (near_top(split) && (!near_top(process_.split) || in_use(split) >= in_use(process_.split))) {
    process_.split = split;
  }
  if (near_top(split) && sample.available_kib != 0) {
    process_.available_bytes = sample.available_kib * 1024;
  }
}

}  // namespace gpuwhy::model
