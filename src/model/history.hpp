// How much each call stack held over the life of a process, in bounded space.
//
// The run is divided into a few hundred epochs, which merge as it goes on. An epoch is short in
// time, in device commands and in objects created, so that a loop is seen in detail even if it
// takes a thousandth of the run. The first epoch stays empty: growth is measured from its end, and
// would otherwise lose the steps that came early.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "format/vocabulary.hpp"
#include "model/pool.hpp"
#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

class StackTable;
using format::ObjectKind;

// How far the process had come at the end of an epoch, and its totals then.
struct Epoch {
  uint64_t time_ns = 0;   // since the process started
  uint64_t commands = 0;  // launches and transfers; not markers
  uint64_t launches = 0;
  uint64_t objects = 0;
  uint64_t iterations = 0;
  uint64_t readback_bytes = 0;
  uint64_t awakenings = 0;  // old blocks that a kernel has come to for the first time since loading
  uint64_t rss_bytes = 0;   // the most within the epoch
  uint64_t device_bytes = 0;
  int64_t pending_change = 0;  // commands enqueued, less those finished, within the epoch
  uint64_t finished_ns = 0;    // when the last of its timed commands ended; 0 if it has none
};

// What a holding came to in one epoch in which it changed.
struct Level {
  uint32_t epoch = 0;
  int64_t low = 0;
  int64_t high = 0;
  int64_t last = 0;
  double acquired = 0;    // blocks or handles so far, estimated where sampled
  uint64_t revisits = 0;  // uses so far of an object that many newer ones have followed
};

enum class HoldingId : uint32_t {};

// The memory or handles that one call stack acquired and has not given back.
struct Holding {
  StackId stack{};
  ObjectKind kind{};       // kNone for host memory
  bool in_driver = false;  // host memory that a GPU runtime allocated
  std::string function;    // the API function that creates the objects
  uint32_t device = 0;
  Pool pool{};
  bool is_remainder = false;        // many stacks that hold little, named after the largest
  bool is_reserve = false;          // that pool took it from the driver
  std::optional<HoldingId> viewed;  // for views and mappings: where their buffers come from

  // Amounts are bytes where `is_memory`, and otherwise handles.
  std::vector<Level> levels;
  int64_t peak = 0;
  double live_count = 0;
  double peak_count = 0;
  double acquired_amount = 0;
  double sampled_amount = 0;  // the part of that which is an estimate

  // Of the host blocks that were recorded, how many a device wrote to, how many it was sent, and
  // how many had the size of
  // a read-back since the block before.
  uint64_t blocks_recorded = 0;
  uint64_t blocks_read_into = 0;
  uint64_t blocks_sent = 0;
  uint64_t blocks_like_readback = 0;
  int64_t blocks_pinned = 0;          // of those that are live
  uint64_t readbacks_like_block = 0;  // how many read-backs of that size there had been by then

  [[nodiscard]] bool is_memory() const {
    return kind == ObjectKind::kNone || kind == ObjectKind::kBuffer ||
           kind == ObjectKind::kSharedMemory || kind == ObjectKind::kPinnedBuffer;
  }
  [[nodiscard]] bool is_on_host() const {
    return kind == ObjectKind::kNone || kind == ObjectKind::kPinnedBuffer;
  }
  [[nodiscard]] bool is_sent_to_device() const { return 2 * blocks_sent > blocks_recorded; }
  [[nodiscard]] bool receives_device_data() const {
    // Sampled blocks are far apart, so one read-back between two of them is no rhythm yet.
    const bool in_rhythm = 2 * blocks_like_readback > blocks_recorded &&
                           acquired() <= 2 * static_cast<double>(readbacks_like_block);
    return 2 * blocks_read_into > blocks_recorded || (in_rhythm && !is_sent_to_device());
  }
  [[nodiscard]] int64_t live() const { return levels.empty() ? 0 : levels.back().last; }
  [[nodiscard]] double acquired() const { return levels.empty() ? 0 : levels.back().acquired; }
};

// A stack with less than this part of its site's memory is not judged by itself.
inline constexpr double kMinStackShare = 0.01;
// No finding is about less host memory than this.
inline constexpr double kMinNotableBytes = 4e6;

class History {
 public:
  [[nodiscard]] const std::vector<Epoch>& epochs() const { return epochs_; }
  [[nodiscard]] const std::vector<Holding>& holdings() const { return holdings_; }

  // Call it before each change, with the time of that change.
  void advance_to(uint64_t time_ns) {
    const Epoch& open = epochs_.back();
    if (time_ns >= limit_.time_ns || open.commands >= limit_.commands ||
        open.objects >= limit_.objects) {
      start_epoch(time_ns);
    }
    now().time_ns = std::max(now().time_ns, time_ns);
  }
  Epoch& now() { return epochs_.back(); }
  Epoch& at(uint64_t time_ns);
  void note_rss(uint64_t bytes) {
    rss_bytes_ = bytes;
    now().rss_bytes = std::max(now().rss_bytes, bytes);
  }

  HoldingId holding_for(StackId stack, ObjectKind kind, bool in_driver = false);
  Holding& operator[](HoldingId id) { return holdings_[static_cast<size_t>(id)]; }

  void acquire(HoldingId id, int64_t amount, double count);
  // A block that is being resized does not count as a low point.
  void give_back(HoldingId id, int64_t amount, double count, bool resizing = false);
  void revisit(HoldingId id) { ++level_of((*this)[id]).revisits; }

  // Counts blocks that came and went with no record.
  void pass(HoldingId id, double amount, double count);

  // One for each holding of host memory.
  [[nodiscard]] std::vector<StackId> host_stacks() const;
  [[nodiscard]] size_t holdings_in_use() const { return holdings_.size() - free_ids_.size(); }
  // Adds up, site by site, the host memory of stacks that have no block left, and releases those
  // stacks. `has_blocks` is by holding. Gives the ids that will be used again. In condense.cpp.
  std::vector<HoldingId> fold_idle(const std::vector<bool>& has_blocks, StackTable& stacks);

  // The last change. A job has thousands of histories, and a compiler leaves thousands of stacks in
  // each, so host memory that no finding could name is added up or dropped. In condense.cpp.
  void condense(const StackTable& stacks);

 private:
  friend struct Stored;

  HoldingId add(Holding holding);
  void start_epoch(uint64_t time_ns);
  void merge_epochs();
  Level& level_of(Holding& holding);

  std::vector<Epoch> epochs_{1};
  Epoch step_{.time_ns = 1'000'000, .commands = 1, .objects = 1};
  Epoch limit_;
  uint64_t rss_bytes_ = 0;
  std::vector<Holding> holdings_;
  std::map<std::tuple<StackId, ObjectKind, bool>, HoldingId> ids_;
  std::vector<HoldingId> free_ids_;  // their holdings are empty
};

}  // namespace gpuwhy::model
