#include "model/track/device_memory.hpp"

#include "model/track/host_memory.hpp"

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

// A guess at how far a kernel goes from a pointer, for one that fills the new part of a vector.
uint64_t reach_of(const format::Operation& kernel) {
  constexpr double kBytesPerThread = 16;
  const double threads = Launch{kernel.grid, kernel.block}.threads();
  return static_cast<uint64_t>(
      std::min(threads * kBytesPerThread, static_cast<double>(kMaxBlockBytes)));
}

}  // namespace

void DeviceMemory::count(const DeviceBlock& block, int64_t bytes, uint64_t time_ns) {
  if (block.is_on_host()) return;
  if (block.kind != MemoryKind::kTensor) objects_.change_device_bytes(bytes);
  if (block.is_reserve || block.kind == MemoryKind::kTensor) {
    PoolBytes& pool = pools_[block.pool];
    (block.is_reserve ? pool.reserved : pool.used) += bytes;
    pool.peak.reserved_bytes = std::max<uint64_t>(pool.peak.reserved_bytes, pool.reserved);
    if (!block.is_reserve) {
      pool.peak.used_bytes = std::max<uint64_t>(pool.peak.used_bytes.value_or(0), pool.used);
    }
  }
  if (!block.is_on_card() || (block.is_reserve && block.pool == Pool::kPyTorch)) return;
  Card& card = cards_[block.device];
  if (bytes < 0) {
    while (!card.peaks.empty() && card.peaks.back().bytes <= card.live_bytes) card.peaks.pop_back();
    card.peaks.push_back({time_ns, card.live_bytes});
  }
  card.live_bytes += bytes;
  card.peak_bytes = std::max(card.peak_bytes, card.live_bytes);
}

void DeviceMemory::allocate(const format::DeviceAlloc& record, const Caller& caller) {
  if (record.bytes > kMaxBlockBytes) return;
  bury_ended_contexts(caller);
  const uint64_t address = address_of(record.address);
  const bool is_tensor = record.kind == MemoryKind::kTensor;
  if (const DeviceBlock* outer = is_tensor ? blocks_.around(address) : nullptr;
      outer != nullptr && outer->kind == MemoryKind::kStreamOrdered) {
    return;  // PyTorch has been told to use the driver's pool, so this is no second block
  }
  DeviceBlock* stale = blocks_.starting_at(record.kind, address);
  if (stale != nullptr) {
    blocks_.unlist(*stale);
    release(*stale, caller);
  }

  const Pool pool = pool_of(record.kind, stacks_[caller.stack]);
  DeviceBlock& block =
      blocks_.add({.kind = record.kind,
                   .pool = pool,
                   .is_reserve = pool != Pool::kNone && pool != Pool::kStreamOrdered && !is_tensor,
                   .address = address,
                   .bytes = record.bytes,
                   .device = objects_.device_of(record.device),
                   .context = record.context,
                   .stack = caller.stack,
                   .created_ns = caller.time_ns,
                   .replaced_stale = stale != nullptr,
                   .earlier_opaque_commands = opaque_commands_});
  block.earlier_peak_bytes = cards_[block.device].peak_bytes;
  saw_tensors_ |= is_tensor;

  const std::string function = is_tensor ? "" : caller.function.name;
  block.holding =
      objects_.acquire(block.is_on_host() ? ObjectKind::kPinnedBuffer : ObjectKind::kSharedMemory,
                       caller.stack, function, static_cast<int64_t>(block.bytes));
  Holding& holding = process_.history[block.holding];
  holding.device = block.device;
  holding.pool = pool;
  holding.is_reserve = block.is_reserve;
  block.serial = holding.acquired();
  block.line =
      lines_.line_for({caller.stack, function, pool, block.is_reserve, block.is_on_host()});
  lines_.allocate(block.line, block.stack, block.bytes, caller.time_ns,
                  is_tensor ? 0 : caller.call_ns);
  count(block, static_cast<int64_t>(block.bytes), caller.time_ns);
  containers_.note_allocation(block);
}

void DeviceMemory::release(DeviceBlock& block, const Caller& caller) {
  if (--block.references > 0) return;
  settle_use(block);
  containers_.note_free(block, caller.time_ns);
  count(block, -static_cast<int64_t>(block.bytes), caller.time_ns);
  process_.history.give_back(block.holding, static_cast<int64_t>(block.bytes), 1);
  lines_.free(block.line, block.bytes, block.kind == MemoryKind::kTensor ? 0 : caller.call_ns);
  blocks_.remove(block);
}

std::optional<MemoryKind> DeviceMemory::free(const format::DeviceFree& record,
                                             const Caller& caller) {
  DeviceBlock* block = blocks_.starting_at(record.kind, address_of(record.address));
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

void DeviceMemory::retain(Handle physical) {
  if (DeviceBlock* block = blocks_.starting_at(MemoryKind::kPhysical, address_of(physical))) {
    ++block->references;
  }
}

void DeviceMemory::map(const format::DeviceMap& record, const Caller& caller) {
  const uint64_t start = address_of(record.address);
  auto& mappings = blocks_.mappings;
  for (auto old = mappings.lower_bound(start);
       old != mappings.end() && old->first - start < record.bytes; old = mappings.erase(old)) {
    if (DeviceBlock* memory = blocks_.find(old->second.memory)) release(*memory, caller);
  }
  if (DeviceBlock* memory = blocks_.starting_at(MemoryKind::kPhysical, address_of(record.memory))) {
    ++memory->references;
    mappings[start] = {record.bytes, memory->id};
  }
}

// Not at once: the runtime ends its context as the program exits, and that is no tidying up.
void DeviceMemory::bury_ended_contexts(const Caller& caller) {
  for (const Handle context : std::exchange(ended_contexts_, {})) {
    std::vector<BlockId> ids;
    for (const auto& [id, block] : blocks_.all()) {
      if (block.context == context && context != Handle::kNone) ids.push_back(id);
    }
    std::sort(ids.begin(), ids.end());
    for (const BlockId id : ids) release(*blocks_.find(id), caller);
    local_bytes_ = 0;
  }
}

void DeviceMemory::touch(DeviceBlock& block, uint64_t pointer, uint64_t bytes, uint64_t time_ns) {
  block.last_use_ns = time_ns;
  block.blocks_at_last_use = blocks_.added();
  block.reached_bytes =
      std::max(block.reached_bytes, std::min(block.bytes, pointer - block.address + bytes));
  objects_.note_use(block.holding, block.serial);
}

void DeviceMemory::note_kernel_use(DeviceBlock& block) {
  constexpr uint64_t kLongAgoBlocks = 16;
  const auto serial = static_cast<uint64_t>(block.id);
  const bool has_slept =
      blocks_.added() >= std::max(block.blocks_at_last_use, serial) + kLongAgoBlocks;
  if (has_slept && 2 * serial <= blocks_.added() && !std::exchange(block.awakened, true)) {
    ++process_.history.now().awakenings;
  }
  block.given_to_kernel = true;
}

void DeviceMemory::use(const format::Operation& operation, uint64_t time_ns) {
  bool opaque = operation.opaque;
  for (const uint64_t pointer : operation.pointers) {
    DeviceBlock* block = blocks_.around(pointer);
    if (block == nullptr) continue;
    if (operation.kind == CommandKind::kKernel) note_kernel_use(*block);
    touch(*block, pointer, pointer > block->address ? reach_of(operation) : 0, time_ns);
    opaque |= !block->is_on_card();  // the host may have written pointers straight into it
  }
  if (opaque) ++opaque_commands_;
  if (operation.kind == CommandKind::kKernel) return;
  DeviceBlock* source = blocks_.around(address_of(operation.source));
  DeviceBlock* target = blocks_.around(address_of(operation.target));
  if (source != nullptr && target != nullptr) containers_.note_copy(*source, *target);
  if (source != nullptr) touch(*source, address_of(operation.source), operation.bytes, time_ns);
  if (target != nullptr) touch(*target, address_of(operation.target), operation.bytes, time_ns);
}

bool DeviceMemory::is_device_pointer(Handle pointer) {
  const DeviceBlock* block = blocks_.around(address_of(pointer));
  return block != nullptr && !block->is_on_host();
}

void DeviceMemory::settle_use(const DeviceBlock& block) {
  // The host itself can use memory that is not on the card.
  lines_[block.line].may_be_used |=
      block.last_use_ns || !block.is_on_card() || opaque_commands_ > block.earlier_opaque_commands;
}

void DeviceMemory::add(const format::CardState& record) {
  if (record.total_bytes == 0 || record.total_bytes > kMaxBlockBytes ||
      record.free_bytes > record.total_bytes) {
    return;
  }
  Card& card = cards_[objects_.device_of(record.device)];
  if (!card.state) card.used_at_start_bytes = record.total_bytes - record.free_bytes;
  card.state = record;
  if (record.lists_users) card.users.clear();
}

void DeviceMemory::add(const format::CardUser& record, std::vector<std::string> command) {
  auto& users = cards_[objects_.device_of(record.device)].users;
  // One that both computes and draws is listed twice.
  const bool listed = std::any_of(users.begin(), users.end(), [&](const CardUser& user) {
    return user.pid == record.pid && user.bytes == record.bytes;
  });
  if (!listed && record.bytes <= kMaxBlockBytes) {
    users.push_back({record.pid, record.bytes, std::move(command)});
  }
}

void DeviceMemory::finish() {
  for (const auto& entry : blocks_.all()) settle_use(entry.second);
  process_.regrowths = containers_.regrowths();
  process_.pools.clear();
  for (auto [pool, bytes] : pools_) {
    bytes.peak.pool = pool;
    process_.pools.push_back(bytes.peak);
  }
}

}  // namespace gpuwhy::model
