// Writes a process's history: the one place where memory and handles of any kind are counted.
#pragma once

#include <map>
#include <unordered_set>

#include "model/memory/curve_writer.hpp"
#include "model/summary/live.hpp"

namespace gpuwhy::model {

class Ledger {
 public:
  Ledger(History& history, Live::Epochs& live, const Beats& beats, StackTable& stacks,
         CurveWriter* curves = nullptr);

  // Call this before each change, with the time of the change and the lane and thread that make it.
  void advance_to(uint64_t time_ns, uint32_t lane = 0, uint32_t thread = 0) {
    if (curves_ != nullptr) curves_->flush();
    const Epoch& open = now();
    if (time_ns >= live_.limit.time_ns || open.commands >= live_.limit.commands ||
        open.objects >= live_.limit.objects) {
      start_epoch(time_ns);
    }
    // Time spent waiting for a core is reported late, so it is deducted from the time that follows.
    const uint64_t passed_ns = time_ns - std::min(time_ns, now().time_ns);
    const uint64_t waited_ns = std::min(live_.owed_ns, passed_ns - passed_ns / 4);
    live_.owed_ns -= waited_ns;
    live_.asleep_ns += waited_ns;
    now().time_ns += passed_ns;
    now().awake_ns = now().time_ns - live_.asleep_ns;
    lane_ = lane;
    thread_ = thread;
    is_in_collection_ = false;
  }
  // Sets whether the following frees are made by Python's cycle collector. `advance_to` resets it.
  void set_in_collection(bool is) { is_in_collection_ = is; }
  Epoch& now() { return history_.epochs.back(); }
  Epoch& at(uint64_t time_ns) { return history_.epochs[history_.epoch_at(time_ns)]; }
  void note_rss(uint64_t bytes) {
    now().rss_bytes = std::max(now().rss_bytes, live_.rss_bytes = bytes);
  }
  [[nodiscard]] uint64_t rss_bytes() const { return live_.rss_bytes; }
  void note_cpu_time(uint64_t cpu_ns, uint64_t core_wait_ns);

  HoldingId holding_for(StackId stack, ObjectKind kind, bool in_driver = false);
  // Acquires memory or a handle that an API function has made.
  HoldingId create(ObjectKind kind, StackId stack, const ApiFunction& function, int64_t amount);
  Holding& operator[](HoldingId id) { return history_.holdings[static_cast<size_t>(id)]; }
  // `resized` is the amount that realloc or mremap freed in order to make this block.
  void acquire(HoldingId id, int64_t amount, double count, int64_t resized = 0);
  // `serial` is the holding's `blocks_recorded` just after the block was acquired, or 0.
  void give_back(HoldingId id, int64_t amount, double count, uint64_t serial = 0,
                 bool resizing = false);
  // Notes that a command used a block. Returns true if this counts as a reuse. A block may count
  // only once, so the caller must then clear its serial.
  bool use(HoldingId id, uint64_t serial) {
    Holding& holding = (*this)[id];
    if (serial == 0 || holding.blocks_recorded < serial + 2) return false;
    ++holding.returns_so_far;
    // It is normal for a step to use blocks from the last few steps, however many each allocates.
    if (holding.blocks_recorded < 2 * serial + 2) return false;
    ++holding.reused;
    holding.reused_ns = now().time_ns;
    return true;
  }
  // Counts blocks that were allocated and freed without being recorded.
  void pass(HoldingId id, double amount, double count);

  // The rest are in condense.cpp.
  [[nodiscard]] size_t holdings_in_use() const {
    return history_.holdings.size() - free_ids_.size();
  }
  // Merges, site by site, the host holdings that have no block left, and releases their stacks.
  // `has_blocks` is indexed by holding. Returns the ids that are freed for reuse.
  std::vector<HoldingId> fold_idle(const std::vector<bool>& has_blocks);
  // Must be the last change to the history. A job has thousands of histories, and a compiler leaves
  // thousands of stacks in each, so host memory too small for any finding is merged or dropped.
  void condense();

 private:
  using Key = std::tuple<uint64_t, ObjectKind, bool>;
  [[nodiscard]] Key key_of(StackId stack, ObjectKind kind, bool in_driver) const {
    const uint64_t hash = stacks_[stack].script_call_hash;
    // One library call may grow the library's pool, allocate outside it, and take a workspace that
    // it keeps.
    const bool is_workspace = stacks_[stack].tensor_role == TensorRole::kWorkspace;
    const uint64_t pool =
        kind != ObjectKind::kNone
            ? 2 * static_cast<uint64_t>(stacks_[stack].pool) + (is_workspace ? 1 : 0)
            : 0;
    return {hash != 0 ? hash + pool : static_cast<uint64_t>(stack), kind, in_driver};
  }
  HoldingId add(Holding holding);
  void start_epoch(uint64_t time_ns);
  void merge_epochs();
  Level& level_of(Holding& holding);
  Mark mark_of(const Holding& holding) {
    return {now().time_ns, now().awake_ns, holding.acquired(), holding.live(), holding.live_count};
  }

  History& history_;
  Live::Epochs& live_;
  const Beats& beats_;
  StackTable& stacks_;
  CurveWriter* curves_;
  uint32_t lane_ = 0;
  uint32_t thread_ = 0;
  bool is_in_collection_ = false;
  std::map<Key, HoldingId> ids_;
  std::vector<HoldingId> free_ids_;         // their holdings are empty
  std::unordered_set<uint64_t> acquirers_;  // pairs of a holding and a thread
};

}  // namespace gpuwhy::model
