#include "model/memory/blocks.hpp"

#include "model/track/shares.hpp"

namespace gpuwhy::model {
namespace {

using format::address_of;

Pool pool_of(MemoryKind kind, const Stack& stack) {
  switch (kind) {
    case MemoryKind::kTensor: return Pool::kPyTorch;
    case MemoryKind::kStreamOrdered: return Pool::kStreamOrdered;
    case MemoryKind::kDevice:
    case MemoryKind::kManaged:
    case MemoryKind::kPhysical: return stack.pool;
    default: return Pool::kNone;
  }
}

// Estimates how many bytes past a pointer a kernel accesses, for a kernel that fills the new part
// of a vector.
uint64_t reach_of(const format::Operation& kernel) {
  constexpr double kBytesPerThread = 16;
  const double threads = Launch{kernel.grid, kernel.block}.threads();
  return static_cast<uint64_t>(
      std::min(threads * kBytesPerThread, static_cast<double>(kMaxBlockBytes)));
}

}  // namespace

Blocks::Blocks(Process& process, Live& live, const StackTable& stacks, Ledger& ledger)
    : process_(process), all_live_(live), stacks_(stacks), ledger_(ledger) {
  for (const Block* block : table_.all()) {
    count(*block, 1);
    deferred_bytes_ += block->references == 0 ? block->bytes : 0;
    deferred_blocks_ += block->references == 0 ? 1 : 0;
  }
}

bool Blocks::takes_host_memory(const Block& block) const {
  const uint32_t device = process_.history[block.holding].device;
  return block.is_on_host() ||
         (device < process_.devices.size() && process_.devices[device].uses_host_memory);
}

void Blocks::count(const Block& block, int64_t change) {
  const auto bytes = static_cast<uint64_t>(change) * block.bytes;
  if (takes_host_memory(block)) bytes_in_host_memory_ += bytes;
  // The driver may move an opaque buffer to a device, whatever memory it starts in.
  if (block.is_on_host() && !lines_[block.line].api->has_opaque_buffers) return;
  if (block.kind != MemoryKind::kTensor) bytes_ += bytes;
  if (block.is_reserve || block.kind == MemoryKind::kTensor) {
    const uint64_t held = pool_bytes_[{block.pool, block.is_reserve}] += bytes;
    PoolUse& peak = live_.pools.try_emplace(block.pool, PoolUse{block.pool}).first->second;
    if (block.is_reserve) peak.reserved_bytes = std::max(peak.reserved_bytes, held);
    if (!block.is_reserve) peak.used_bytes = std::max(peak.used_bytes.value_or(0), held);
  }
}

void Blocks::count_on_card(const Block& block, int64_t change, uint64_t time_ns) {
  count(block, change);
  process_.device_memory.peak_bytes = std::max(process_.device_memory.peak_bytes, bytes_);
  ledger_.now().device_bytes = bytes_;
  if (!block.is_on_card() || (block.is_reserve && block.pool == Pool::kPyTorch)) return;
  Live::Card& card = live_.cards[block.device];
  if (change < 0 && card.state) {
    while (!card.peaks.empty() && card.peaks.back().second <= card.live_bytes)
      card.peaks.pop_back();
    card.peaks.emplace_back(time_ns, card.live_bytes);
  }
  card.live_bytes += static_cast<uint64_t>(change) * block.bytes;
  card.peak_bytes = std::max(card.peak_bytes, card.live_bytes);
}

void Blocks::move(Block& block, uint32_t device) {
  if (block.device == device) return;
  count_on_card(block, -1, ledger_.now().time_ns);
  block.device = device;
  count_on_card(block, 1, ledger_.now().time_ns);
}

// A deferred block is attributed to the driver, at the stack of the last enqueue that used it.
void Blocks::count_deferred(const Block& block, int64_t change) {
  deferred_bytes_ += static_cast<uint64_t>(change) * block.bytes;
  deferred_blocks_ += static_cast<uint64_t>(change);
  const HoldingId id = ledger_.holding_for(block.last_enqueue, ObjectKind::kBuffer, true);
  const auto bytes = static_cast<int64_t>(block.bytes);
  change > 0 ? ledger_.acquire(id, bytes, 1) : ledger_.give_back(id, bytes, 1);
}

Block& Blocks::add(Block wanted, ObjectKind as, const Caller& caller) {
  const bool is_tensor = wanted.kind == MemoryKind::kTensor;
  wanted.stack = caller.stack;
  wanted.created_ns = caller.time_ns;
  wanted.earlier_peak_bytes = live_.cards[wanted.device].peak_bytes;
  wanted.earlier_opaque_commands = live_.opaque_commands;
  Block& block = table_.add(wanted);
  block.holding =
      ledger_.create(as, caller.stack, caller.function, static_cast<int64_t>(block.bytes));
  Holding& holding = ledger_[block.holding];
  block.serial = holding.blocks_recorded;
  if (block.serial == 1) holding.device = block.device;
  holding.pool = block.pool;
  holding.is_reserve = block.is_reserve;
  block.line = lines_.line_for({.stack = caller.stack,
                                .function = is_tensor ? "" : caller.function.name,
                                .pool = block.pool,
                                .is_reserve = block.is_reserve,
                                .on_host = block.is_on_host(),
                                .api = caller.function.api});
  lines_.allocate(block.line, block.stack, block.bytes, caller.time_ns,
                  is_tensor ? 0 : caller.call_ns);
  count_on_card(block, 1, caller.time_ns);
  containers_.note_allocation(block);
  if (block.kind == MemoryKind::kManaged && block.address + block.bytes > block.address) {
    auto& managed = live_.managed;
    managed.erase(managed.lower_bound(block.address),
                  managed.lower_bound(block.address + block.bytes));
    managed[block.address] = {block.address + block.bytes, block.line};
  }
  return block;
}

void Blocks::allocate(const format::DeviceAlloc& record, uint32_t device, const Caller& caller) {
  if (record.bytes > kMaxBlockBytes) return;
  bury_ended_contexts(caller);
  const uint64_t address = address_of(record.address);
  const bool is_tensor = record.kind == MemoryKind::kTensor;
  if (const Block* outer = is_tensor ? table_.around(address) : nullptr;
      outer != nullptr && outer->kind == MemoryKind::kStreamOrdered) {
    return;  // PyTorch is configured to use the driver's pool, so the block is already counted
  }
  Block* stale = table_.starting_at(record.kind, address);
  if (stale != nullptr) {
    table_.unlist(*stale);
    release(*stale, caller);
  }
  const Pool pool = pool_of(record.kind, stacks_[caller.stack]);
  live_.saw_tensors |= is_tensor;
  add({.kind = record.kind,
       .pool = pool,
       .is_reserve = pool != Pool::kNone && pool != Pool::kStreamOrdered && !is_tensor,
       .address = address,
       .bytes = record.bytes,
       .device = device,
       .context = record.context,
       .replaced_stale = stale != nullptr},
      is_on_host(record.kind) ? ObjectKind::kPinnedBuffer : ObjectKind::kSharedMemory, caller);
}

void Blocks::release(Block& block, const Caller& caller) {
  if (block.references == 0) return;
  if (--block.references > 0) return;
  ledger_.give_back(block.holding, static_cast<int64_t>(block.bytes), 1, block.serial);
  if (block.commands == 0) {
    return remove(block, caller.time_ns, block.kind == MemoryKind::kTensor ? 0 : caller.call_ns);
  }
  table_.unlist(block);
  count_deferred(block, 1);
}

void Blocks::let_go(uint32_t place) {
  Block& block = table_.at(place);
  if (--block.commands > 0 || block.references > 0) return;
  count_deferred(block, -1);
  remove(block, all_live_.time_ns, 0);
}

void Blocks::remove(Block& block, uint64_t time_ns, uint64_t call_ns) {
  settle_use(block);
  containers_.note_free(block, time_ns);
  count_on_card(block, -1, time_ns);
  lines_.free(block.line, block.stack, block.bytes, call_ns);
  table_.remove(block);
}

std::optional<MemoryKind> Blocks::free(const format::DeviceFree& record, const Caller& caller) {
  Block* block = table_.starting_at(record.kind, address_of(record.address));
  process_.earlier_releases += block == nullptr && record.address != Handle::kNone ? 1 : 0;
  if (block == nullptr) return std::nullopt;
  const bool began_earlier = caller.time_ns < block->created_ns + caller.call_ns;
  if (std::exchange(block->replaced_stale, false) && began_earlier &&
      record.kind != MemoryKind::kTensor) {
    return std::nullopt;
  }
  const MemoryKind kind = block->kind;
  release(*block, caller);
  return kind;
}

bool Blocks::retain(Handle physical) {
  Block* block = table_.starting_at(MemoryKind::kPhysical, address_of(physical));
  if (block != nullptr) ++block->references;
  return block != nullptr;
}

void Blocks::map(const format::DeviceMap& record, const Caller& caller) {
  const uint64_t start = address_of(record.address);
  auto& mappings = live_.mappings;
  for (auto old = mappings.lower_bound(start);
       old != mappings.end() && old->first - start < record.bytes; old = mappings.erase(old)) {
    if (Block* memory = table_.find(old->second.second)) release(*memory, caller);
  }
  if (Block* memory = table_.starting_at(MemoryKind::kPhysical, address_of(record.memory))) {
    ++memory->references;
    mappings[start] = {record.bytes, memory->id};
  }
}

// Releases the blocks of contexts that have ended. This is delayed because the runtime ends its
// context as the program exits, which must not count as the program freeing its memory.
void Blocks::bury_ended_contexts(const Caller& caller) {
  if (live_.ended_contexts.empty()) return;
  const std::vector<Handle> ended = std::exchange(live_.ended_contexts, {});
  for (Block* block : table_.all()) {
    const bool has_ended = std::find(ended.begin(), ended.end(), block->context) != ended.end();
    if (has_ended && block->context != Handle::kNone) release(*block, caller);
  }
  live_.local_bytes = 0;
}

void Blocks::use(Block& block, bool by_kernel, uint64_t time_ns, uint64_t pointer, uint64_t bytes) {
  constexpr uint64_t kLongAgoBlocks = 16;
  const uint64_t number = BlockTable::number_of(block.id);
  if (by_kernel && live_.added >= std::max(block.blocks_at_last_use, number) + kLongAgoBlocks &&
      2 * number <= live_.added && !std::exchange(block.was_loaded, true)) {
    ++ledger_.now().first_uses_of_loaded_blocks;
  }
  block.given_to_kernel |= by_kernel;
  block.last_use_ns = time_ns;
  block.blocks_at_last_use = live_.added;
  block.reached_bytes =
      std::max(block.reached_bytes, std::min(block.bytes, pointer - block.address + bytes));
  if (ledger_.use(block.holding, block.serial)) block.serial = 0;
}

void Blocks::use(const format::Operation& operation, uint64_t local_bytes, const Caller& caller) {
  const uint64_t time_ns = caller.time_ns;
  const bool is_kernel = operation.kind == CommandKind::kKernel;
  bool opaque = operation.opaque;
  uint64_t given_bytes = 0;
  for (const uint64_t pointer : operation.pointers) {
    Block* block = table_.around(pointer);
    if (block == nullptr) continue;
    given_bytes += block->bytes;
    use(*block, is_kernel, time_ns, pointer, pointer > block->address ? reach_of(operation) : 0);
    if (is_kernel && block->kind == MemoryKind::kManaged) {
      Migrations& migrations = lines_[block->line].migrations;
      ++migrations.launches;
      migrations.stack = caller.stack;
    }
    opaque |= !block->is_on_card();  // the host may have written pointers straight into it
  }
  if (opaque) ++live_.opaque_commands;
  live_.local_bytes = std::max(live_.local_bytes, local_bytes);
  if (is_kernel) {
    uint64_t& most = process_.device_memory.given_bytes[caller.stack];
    most = std::max(most, given_bytes);
    return;
  }
  Block* source = table_.around(address_of(operation.source));
  Block* target = table_.around(address_of(operation.target));
  if (source != nullptr && target != nullptr) Containers::note_copy(*source, *target);
  if (source != nullptr)
    use(*source, false, time_ns, address_of(operation.source), operation.bytes);
  if (target != nullptr)
    use(*target, false, time_ns, address_of(operation.target), operation.bytes);
}

// A block with no recorded use may still have been used: by the host, if it is not on the GPU, or
// by a kernel whose pointers are not visible.
void Blocks::settle_use(const Block& block) {
  DeviceLine& line = lines_[block.line];
  const bool needs_command = line.api->shows_reach
                                 ? block.is_on_card()
                                 : line.api->has_opaque_buffers && block.kind == MemoryKind::kArray;
  line.may_be_used |=
      block.last_use_ns || !needs_command || live_.opaque_commands > block.earlier_opaque_commands;
}

DeferredMemory Blocks::deferred_now() const {
  DeferredMemory deferred;
  Shares enqueues;
  for (const Block& block : live_.all) {
    if (block.references > 0) continue;
    deferred.in_host_memory = takes_host_memory(block);
    enqueues.add(block.last_enqueue, 1, block.bytes);
  }
  deferred.enqueues = enqueues.largest_first();
  return deferred;
}

void Blocks::add(const format::CardState& record, uint32_t device) {
  if (record.total_bytes == 0 || record.total_bytes > kMaxBlockBytes ||
      record.free_bytes > record.total_bytes) {
    return;
  }
  Live::Card& card = live_.cards[device];
  if (!card.state) card.used_at_start_bytes = record.total_bytes - record.free_bytes;
  card.state = record;
  if (record.lists_users) card.users.clear();
}

void Blocks::add(const format::CardUser& record, uint32_t device) {
  auto& users = live_.cards[device].users;
  // A process that uses the GPU for both compute and graphics is listed twice.
  const bool listed = std::ranges::any_of(users, [&](const CardUser& user) {
    return user.pid == record.pid && user.bytes == record.bytes;
  });
  if (!listed && record.bytes <= kMaxBlockBytes) {
    users.push_back({record.pid, record.bytes, split_arguments(record.command)});
  }
}

void Blocks::add(const format::Migration& record) {
  const auto after = live_.managed.upper_bound(record.address);
  if (after != live_.managed.begin() && record.address < std::prev(after)->second.first) {
    Migrations& moved = lines_[std::prev(after)->second.second].migrations;
    (record.is_to_device ? moved.to_device_bytes : moved.to_host_bytes) += record.bytes;
    moved.duration_ns += record.duration_ns;
  }
  if (!record.is_last) return;
  for (Live::Line& each : all_live_.lines.all) {
    each.line.migrations.launches_seen = each.line.migrations.launches;
  }
}

void Blocks::finish() {
  for (const Block* block : table_.all()) {
    settle_use(*block);
    containers_.keep_regrowth(*block);
  }
  DeviceUse& use = process_.device_memory;
  use = {.peak_bytes = use.peak_bytes,
         .lines = lines_.finish(live_.saw_tensors),
         .given_bytes = std::move(use.given_bytes)};
  use.tensors_at_peak = lines_.tensors_at_peak();
  use.refills = lines_.refills();
  for (const auto& entry : live_.pools) use.pools.push_back(entry.second);
  for (const Live::Line& line : all_live_.lines.all) {
    if (line.regrowth.new_bytes > 0) use.regrowths.push_back(line.regrowth);
  }
}

}  // namespace gpuwhy::model
