#include "collect/core/lane.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <new>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {
namespace {

constinit std::atomic<Lane*> g_lanes{nullptr};
constinit std::atomic<uint32_t> g_code_generation{0};

uint64_t hash_of(std::span<const uint64_t> addresses) {
  uint64_t hash = 1;
  for (const uint64_t address : addresses) {
    hash = (std::rotl(hash, 29) ^ address) * 0x9e3779b97f4a7c15U;
  }
  return hash;
}

}  // namespace

Lane* Lane::acquire(const format::RecordingFile& file) {
  for (Lane* lane = g_lanes.load(); lane != nullptr; lane = lane->next_) {
    if (!lane->held_.load(std::memory_order_relaxed) && !lane->held_.exchange(true)) return lane;
  }
  void* memory = allocate_pages(sizeof(Lane));
  if (memory == nullptr) return nullptr;
  auto* lane = new (memory) Lane(file);
  lane->next_ = g_lanes.load();
  while (!g_lanes.compare_exchange_weak(lane->next_, lane)) {
  }
  return lane;
}

void Lane::discard_all() {
  for (Lane* lane = g_lanes.exchange(nullptr); lane != nullptr;) {
    format::unmap(std::exchange(lane, lane->next_), sizeof(Lane));
  }
}

void Lane::note_code_unloaded() {
  forget_frame_rules();
  ++g_code_generation;
}

[[gnu::noinline]] format::StackSlot Lane::define_current_stack() {
  const uint32_t generation = g_code_generation.load(std::memory_order_relaxed);
  if (generation != std::exchange(code_generation_, generation)) [[unlikely]] {
    stack_hashes_ = {};
    modules_ = {};
    for (RecentStack& recent : recent_) recent.trail.forget();
  }
  const arch::Registers here = arch::current_registers();
  for (const RecentStack& recent : recent_) {
    if (recent.trail.still_holds(here)) return recent.slot;
  }
  return walk_stack(here);
}

format::StackSlot Lane::walk_stack(const arch::Registers& here) {
  RecentStack& newest = recent_[next_recent_++ % recent_.size()];
  const auto is_own = [&](uint64_t address) {
    return address >= collector_.start && address < collector_.end;
  };
  const size_t depth = unwind(here, frames_, newest.trail);
  const std::span addresses(frames_.begin(),
                            std::remove_if(frames_.begin(), frames_.begin() + depth, is_own));

  const uint64_t hash = hash_of(addresses);
  const size_t index = 1 + (hash >> 32U) % (format::kStackSlots - 1);
  newest.slot = static_cast<format::StackSlot>(index);
  if (stack_hashes_[index] == hash) return newest.slot;
  const bool defined = define_stack(newest.slot, addresses);
  if (defined) stack_hashes_[index] = hash;
  for (RecentStack& recent : recent_) {  // The slot no longer means what it did.
    if (recent.slot == newest.slot && (&recent != &newest || !defined)) recent.trail.forget();
  }
  return defined ? newest.slot : format::StackSlot::kNone;
}

bool Lane::define_stack(format::StackSlot slot, std::span<const uint64_t> addresses) {
  const int saved_errno = errno;
  const bool defined = std::all_of(addresses.begin(), addresses.end(),
                                   [&](uint64_t address) { return define_module_at(address - 1); });
  errno = saved_errno;
  return defined && writer_.write(0, format::Stack{slot, addresses});
}

bool Lane::define_module_at(uint64_t address) {
  for (const Range& known : modules_) {
    if (address >= known.start && address < known.end) return true;
  }
  const auto module = module_at(address, path_);
  if (!module) return true;  // code made at run time
  if (!writer_.write(0, *module)) return false;
  modules_[modules_defined_++ % modules_.size()] = {module->start, module->start + module->bytes};
  return true;
}

}  // namespace gpuwhy::collect
