#include "collect/core/lane.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <new>
#include <numeric>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {
namespace {

constinit std::atomic<Lane*> g_lanes{nullptr};
constinit std::atomic<size_t> g_lane_count{0};
constinit std::atomic<uint32_t> g_code_generation{0};

uint64_t mixed(uint64_t hash, uint64_t value) {
  return (std::rotl(hash, 29) ^ value) * 0x9e3779b97f4a7c15U;
}

uint64_t hash_of(std::span<const uint64_t> addresses) {
  return std::accumulate(addresses.begin(), addresses.end(), uint64_t{1}, mixed);
}

}  // namespace

size_t Lane::count() { return g_lane_count.load(std::memory_order_relaxed); }

Lane* Lane::acquire(const format::RecordingFile& file, Lane* preferred) {
  if (preferred != nullptr && preferred->try_to_hold()) return preferred;
  for (Lane* lane = g_lanes.load(); lane != nullptr; lane = lane->next_) {
    if (lane->try_to_hold()) return lane;
  }
  void* memory = allocate_pages(sizeof(Lane));
  if (memory == nullptr) return nullptr;
  auto* lane = new (memory) Lane(file);
  ++g_lane_count;
  lane->next_ = g_lanes.load();
  while (!g_lanes.compare_exchange_weak(lane->next_, lane)) {
  }
  return lane;
}

void Lane::discard_all() {
  g_lane_count = 0;
  for (Lane* lane = g_lanes.exchange(nullptr); lane != nullptr;) {
    format::unmap(std::exchange(lane, lane->next_), sizeof(Lane));
  }
}

void Lane::note_code_unloaded() {
  forget_frame_rules();
  python::forget_unloaded_interpreter();
  ++g_code_generation;
}

[[gnu::noinline]] format::StackSlot Lane::define_current_stack(Variety variety) {
  const uint32_t generation = g_code_generation.load(std::memory_order_relaxed);
  if (generation != std::exchange(code_generation_, generation)) [[unlikely]] {
    slots_.forget_all();
    modules_ = {};
    recent_.forget_all();
  }
  const arch::Registers here = arch::current_registers();
  const uint64_t script_hash = walk_script();
  const uint64_t key = mixed(script_hash, here.sp);
  // A recent stack's slot may since have become another's.
  const format::StackSlot slot = slots_.find(recent_.find(variety, key, here));
  if (slot != format::StackSlot::kNone) return slot;
  RecentStacks::Entry& entry = recent_.replace(variety, key);
  entry.hash = walk_stack(here, script_hash, *entry.trail);
  return slots_.find(entry.hash);
}

uint64_t Lane::walk_script() {
  script_depth_ = python::walk(script_frames_);
  uint64_t hash = 0;
  for (const python::Frame& frame : std::span(script_frames_).first(script_depth_)) {
    hash = mixed(hash, python::identity_of(frame));
  }
  return hash;
}

// Gives the stack's hash, or 0 if it could not be defined.
uint64_t Lane::walk_stack(const arch::Registers& here, uint64_t script_hash, Trail& trail) {
  const auto is_own = [&](uint64_t address) {
    return address >= collector_.start && address < collector_.end;
  };
  const size_t depth = unwind(here, std::span(frames_).first(kMaxFrames), trail);
  const std::span addresses(frames_.begin(),
                            std::remove_if(frames_.begin(), frames_.begin() + depth, is_own));
  const uint64_t native_hash = hash_of(addresses);
  uint64_t hash = mixed(native_hash, script_hash);
  if (slots_.find(hash) != format::StackSlot::kNone) return hash;

  const int saved_errno = errno;
  bool defined = define_modules(addresses);
  hash = mixed(native_hash, walk_script());  // again, since one of those may be the interpreter
  const format::StackSlot slot = slots_.choose(hash);
  young_blocks_.forget_stack(slot);
  const auto frames = std::span(frames_).first(addresses.size() + script_depth_);
  defined = defined && define_script_frames(frames.last(script_depth_)) &&
            writer_.write(0, format::Stack{slot, frames, static_cast<uint32_t>(script_depth_)});
  errno = saved_errno;
  if (!defined) return 0;
  slots_.put(slot, hash);
  return hash;
}

bool Lane::define_modules(std::span<const uint64_t> addresses) {
  return std::all_of(addresses.begin(), addresses.end(),
                     [&](uint64_t address) { return define_module_at(address - 1); });
}

bool Lane::define_script_frames(std::span<uint64_t> ids) {
  for (size_t i = 0; i < ids.size(); ++i) {
    ids[i] = python::identity_of(script_frames_[i]);
    uint64_t& defined = defined_script_frames_[(ids[i] >> 32U) % defined_script_frames_.size()];
    if (defined == ids[i]) continue;
    if (!writer_.write(0, python::describe(script_frames_[i], path_))) return false;
    defined = ids[i];
  }
  return true;
}

bool Lane::define_module_at(uint64_t address) {
  const auto holds = [&](const Range& known) {
    return address >= known.start && address < known.end;
  };
  if (holds(modules_[last_module_])) return true;
  if (const auto* known = std::find_if(modules_.begin(), modules_.end(), holds);
      known != modules_.end()) {
    last_module_ = static_cast<size_t>(known - modules_.begin());
    return true;
  }
  const auto module = module_at(address, path_);
  if (!module) return true;  // code made at run time
  if (!writer_.write(0, *module)) return false;
  modules_[modules_defined_++ % modules_.size()] = {module->start, module->start + module->bytes};
  if (const auto notice = python::consider_module(module->start)) writer_.write(0, *notice);
  return true;
}

}  // namespace gpuwhy::collect
