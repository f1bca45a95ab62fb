// The one method that judges growth, of host blocks, device blocks, tensors and handles alike: the
// trend of what a line keeps, over the steps of its loop. docs/growth.md states it for users.
#pragma once

#include "diagnose/growth/trend.hpp"
#include "diagnose/memory/curve.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

// Growth of this much is never passed over for a doubt.
inline constexpr double kMaterialBytes = 32e6;
inline constexpr double kMaterialHandles = 100;
// Fewer rises show no trend, unless so many blocks or so many bytes are never freed.
inline constexpr size_t kLeastRises = 8;
inline constexpr size_t kMany = 64;
inline constexpr double kHugeBytes = 256e6;
// So much of the span with no growth is a stop.
inline constexpr double kTail = 0.1;

// Why growth may be no leak. memory/memory_growth.cpp has the words, in this order.
enum class Doubt : uint8_t {
  kNone,
  kInUse,
  kJustStopped,
  kFewRises,
  kSlows,
  kUneven,
  kLoading,
  kForLaterPhase,
  kOnePass,
  kOneArray,
  kJoined,
  kOneCall,
  kRanAgain,
  kQueued,
  kEventsReleased,
  kModelState,
  kUncollected,
  kReplacing
};

// Amounts are in bytes, or in handles.
struct Growth {
  const model::Process* process;
  Holdings holdings;
  model::Floor floor;                       // of them all
  const model::Holding* holding = nullptr;  // the largest
  const model::Loop* loop = nullptr;
  const model::Beat* clock = nullptr;  // counts the steps; null if they are not known
  Doubt doubt{};
  Trend trend;
  Trend pace;  // of the amount or of the count, whichever is more even
  std::vector<Point> points;
  double amount = 0;
  double count = 0;   // of blocks or handles
  double gained = 0;  // at the steady pace
  bool released = false;
  bool estimated = false;
  // With no clock, a step is one allocation.
  double steps = 0;
  double per_step = 0;  // at the end, where that changes
  double acceleration = 0;
  double step_ns = 0;

  const model::Holding* most(const auto& key) const {
    return *std::ranges::max_element(holdings, [&](auto* a, auto* b) { return key(a) < key(b); });
  }
  [[nodiscard]] double sum(auto field) const {
    double total = 0;
    for (const auto* each : holdings) total += static_cast<double>(std::invoke(field, each));
    return total;
  }
  [[nodiscard]] double material() const {
    return holding->is_memory() ? kMaterialBytes : kMaterialHandles;
  }
  // One array that is replaced by a longer one, as a vector's storage is.
  [[nodiscard]] bool is_one_array() const {
    return holding->is_memory() && sum(&model::Holding::acquired) >= count + 3 &&
           count <= 2 * static_cast<double>(holding->threads + 1);
  }
  [[nodiscard]] bool is_marked_step(const model::Beat& beat) const {
    return beat.kind == model::BeatKind::kRange &&
           process->profile.ranges[beat.detail].is_called(process->iteration_range);
  }
  // For each step of the clock.
  [[nodiscard]] double loop_steps_each() const {
    return loop != nullptr
               ? static_cast<double>(loop->steps) / static_cast<double>(clock->last.count)
               : 0;
  }
  [[nodiscard]] bool is_on_device_loop() const {
    return clock != nullptr && clock->kind != model::BeatKind::kAllocation;
  }
  [[nodiscard]] uint64_t from_ns(double share = 0) const {
    return floor.marks[static_cast<size_t>(share * static_cast<double>(floor.marks.size()))]
        .time_ns;
  }
  [[nodiscard]] uint64_t until_ns() const { return floor.marks.back().time_ns; }
  // By how much that measure of the process changed meanwhile.
  [[nodiscard]] double change_in(uint64_t model::Epoch::*measure, double from_share = 0) const;
  [[nodiscard]] double pending_gained() const {
    const model::History& history = process->history;
    return history.pending_change(history.epoch_at(from_ns()) + 1, history.epoch_at(until_ns()));
  }
};

// Nothing if their use is bounded. They are of one kind.
std::optional<Growth> judge_growth(const model::Process& process, const Holdings& holdings,
                                   const model::StackTable& stacks);

// Whether it would be seen if the program came back to these blocks or handles.
bool shows_use(const Growth& growth);
// Adds any doubt that the rest of the run gives. False if the program evidently needed it all.
bool weigh_purpose(Growth& growth, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose
