// Takes stock of a card at the moment when an allocation fails.
#include <algorithm>

#include "model/track/device_memory.hpp"

namespace gpuwhy::model {
namespace {

// The driver backs addresses with pages of this size, and small blocks share them. It can remap
// whole pages, so a gap of a page or more wastes nothing.
constexpr uint64_t kPageBytes = uint64_t{2} << 20U;

using Blocks = std::vector<const DeviceBlock*>;

class Holders {
 public:
  Holder& of(const DeviceBlock& block) {
    return by_line_.try_emplace(block.line, Holder{block.stack, block.pool, block.is_reserve})
        .first->second;
  }
  void add(const DeviceBlock& block, uint64_t bytes) {
    ++of(block).blocks;
    of(block).bytes += bytes;
  }

  [[nodiscard]] std::vector<Holder> largest_first() const {
    std::vector<Holder> holders;
    for (const auto& entry : by_line_) {
      if (entry.second.bytes > 0) holders.push_back(entry.second);
    }
    std::stable_sort(holders.begin(), holders.end(),
                     [](const Holder& a, const Holder& b) { return a.bytes > b.bytes; });
    return holders;
  }

 private:
  std::map<LineId, Holder> by_line_;
};

// `blocks` are in order of age.
std::vector<Holder> holders_of(const Blocks& blocks, uint64_t now_ns, uint64_t opaque_commands) {
  Holders holders;
  std::map<LineId, const DeviceBlock*> latest;
  for (const DeviceBlock* block : blocks) {
    Holder& holder = holders.of(*block);
    if (const DeviceBlock* before = std::exchange(latest[block->line], block); before == nullptr) {
      holder.age_ns = now_ns - block->created_ns;
      holder.earlier_peak_bytes = block->earlier_peak_bytes;
    } else if (before->given_to_kernel && *before->last_use_ns <= block->created_ns) {
      ++holder.abandoned_blocks;
      holder.abandoned_bytes += before->bytes;
    }
    holders.add(*block, block->bytes);
    if (block->last_use_ns) {
      holder.last_use_ns =
          std::min(holder.last_use_ns.value_or(UINT64_MAX), now_ns - *block->last_use_ns);
    }
    holder.may_be_used_unseen |= opaque_commands > block->earlier_opaque_commands;
  }
  return holders.largest_first();
}

// Each block answers for the unused bytes after it in its last page, and the first in a page for
// those before it too.
std::vector<Holder> stranders_of(const Blocks& by_address) {
  Holders stranders;
  uint64_t covered_until = 0;
  for (size_t i = 0; i < by_address.size(); ++i) {
    const DeviceBlock& block = *by_address[i];
    const uint64_t end = block.address + block.bytes;
    const uint64_t first = std::max(covered_until, block.address / kPageBytes * kPageBytes);
    covered_until = (end + kPageBytes - 1) / kPageBytes * kPageBytes;
    if (i + 1 < by_address.size())
      covered_until = std::min(covered_until, by_address[i + 1]->address);
    if (covered_until > first + block.bytes)
      stranders.add(block, covered_until - first - block.bytes);
  }
  return stranders.largest_first();
}

// PyTorch can give a block back to the driver only when no tensor is left in it.
void find_pins(const DeviceBlocks& blocks, const Blocks& by_address, CardAccount& account) {
  Holders pins;
  const auto& tensors = blocks.in_order(MemoryKind::kTensor);
  for (const DeviceBlock* reserve : by_address) {
    if (!reserve->is_reserve || reserve->pool != Pool::kPyTorch) continue;
    const uint64_t end = reserve->address + reserve->bytes;
    uint64_t idle_from = reserve->address;
    uint64_t idle_bytes = reserve->bytes;
    const DeviceBlock* oldest = nullptr;
    for (auto entry = tensors.lower_bound(reserve->address);
         entry != tensors.end() && entry->first < end; ++entry) {
      const DeviceBlock& tensor = *blocks.find(entry->second);
      account.largest_idle_bytes = std::max(account.largest_idle_bytes,
                                            tensor.address - std::min(tensor.address, idle_from));
      idle_from = std::min(end, tensor.address + tensor.bytes);
      idle_bytes -= std::min(idle_bytes, tensor.bytes);
      if (oldest == nullptr || tensor.id < oldest->id) oldest = &tensor;
    }
    account.largest_idle_bytes = std::max(account.largest_idle_bytes, end - idle_from);
    if (oldest != nullptr) pins.add(*oldest, idle_bytes);
  }
  account.pins = pins.largest_first();
}

}  // namespace

std::optional<CardAccount> DeviceMemory::account_for(const format::Failure& failure,
                                                     const Caller& caller) {
  bury_ended_contexts(caller);
  const uint32_t device = objects_.device_of(failure.context);
  const Card& card = cards_[device];
  if (!card.state || failure.kind != ErrorKind::kOutOfMemory) return std::nullopt;
  const format::CardState& state = *card.state;
  const bool is_tensor = failure.memory == MemoryKind::kTensor;
  CardAccount account{
      .unix_ns = process_.start_unix_ns + caller.time_ns,
      .total_bytes = state.total_bytes,
      .free_bytes = state.free_bytes,
      .asker = is_tensor                                      ? Pool::kPyTorch
               : failure.memory == MemoryKind::kStreamOrdered ? Pool::kStreamOrdered
               : failure.requested_bytes > 0                  ? stacks_[caller.stack].pool
                                                              : Pool::kNone,
      .refused_bytes =
          is_tensor || failure.product == ObjectKind::kKernel ? 0 : failure.requested_bytes,
      .is_for_context = failure.product == ObjectKind::kContext,
      .kernel_local_bytes = failure.product == ObjectKind::kKernel
                                ? failure.requested_bytes
                                : objects_.kernel_of(failure.operands.kernel).local_bytes,
      .resident_threads = state.resident_threads,
      .stack_bytes = std::max(state.stack_bytes, local_bytes_) * state.resident_threads,
      .heap_bytes = state.heap_bytes,
      .used_at_start_bytes = card.used_at_start_bytes,
      .users = card.users};

  Blocks live;
  std::map<Pool, PoolUse> pools;
  if (state.pool_bytes > 0)
    pools[Pool::kStreamOrdered] = {{}, state.pool_bytes, state.pool_used_bytes};
  if (saw_tensors_) pools[Pool::kPyTorch].used_bytes = 0;
  for (const auto& [id, block] : blocks_.all()) {
    if (block.kind == MemoryKind::kManaged) account.managed_bytes += block.bytes;
    if (block.device != device || !block.is_on_card()) continue;
    account.pool_expands |= block.kind == MemoryKind::kPhysical && block.pool == account.asker;
    if (block.is_reserve) pools[block.pool].reserved_bytes += block.bytes;
    if (block.kind == MemoryKind::kTensor) *pools[block.pool].used_bytes += block.bytes;
    if (block.is_reserve && pools[block.pool].used_bytes) continue;
    live.push_back(&block);
    account.live_bytes += block.bytes;
  }
  for (auto& [pool, use] : pools) {
    use.pool = pool;
    if (use.reserved_bytes > 0) account.pools.push_back(use);
  }
  account.peak_bytes = std::max(card.peak_bytes, account.live_bytes);
  std::sort(live.begin(), live.end(), [](auto* a, auto* b) { return a->id < b->id; });
  account.holders = holders_of(live, caller.time_ns, opaque_commands_);

  Blocks by_address;
  for (const auto& entry : blocks_.in_order(MemoryKind::kDevice)) {
    const DeviceBlock* block = blocks_.find(entry.second);
    if (block->kind == MemoryKind::kDevice && block->device == device) by_address.push_back(block);
  }
  account.stranders = stranders_of(by_address);
  for (const Holder& strander : account.stranders) account.stranded_bytes += strander.bytes;
  if (is_tensor) find_pins(blocks_, by_address, account);

  if (const auto old = containers_.replaced_by(caller.stack, failure.requested_bytes)) {
    const auto later = std::partition_point(
        card.peaks.begin(), card.peaks.end(),
        [&](const Level& level) { return level.until_ns <= old->alone_since_ns; });
    const uint64_t peak_bytes =
        std::max(account.live_bytes, later != card.peaks.end() ? later->bytes : 0);
    // A library's vector that more than doubles is given just the size that was asked for.
    const bool is_library = stacks_[caller.stack].container == ContainerCall::kGrows;
    const uint64_t bytes = old->block->bytes;
    account.container = {old->origin, bytes, peak_bytes - std::min(peak_bytes, bytes), is_library,
                         is_library ? failure.requested_bytes == 2 * bytes
                                    : 2 * failure.requested_bytes >= 3 * bytes};
  }
  return account;
}

}  // namespace gpuwhy::model
