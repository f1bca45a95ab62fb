// Judges the growth of host blocks, device blocks, tensors and handles by one method: the trend of
// what a line keeps, over the steps of its loop. docs/growth.md describes it for users.
#pragma once

#include "diagnose/growth/trend.hpp"
#include "diagnose/memory/curve.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

// Growth of at least this much is reported even if there is doubt that it is a leak.
inline constexpr double kMaterialBytes = 32e6;
inline constexpr double kMaterialHandles = 100;
// Fewer than kLeastRises rises show no trend, unless kMany blocks or kHugeBytes are never freed.
inline constexpr size_t kLeastRises = 8;
inline constexpr size_t kMany = 64;
inline constexpr double kHugeBytes = 256e6;
// Growth has stopped if there is none in this final share of the span.
inline constexpr double kTail = 0.1;

// Reasons why growth may not be a leak. kDoubts in memory/memory_growth.cpp has the text for each,
// in the same order.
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
  kReplacing,
  kLibraryCache
};

// Amounts are in bytes, or in handles.
struct Growth {
  const model::Process* process;
  Holdings holdings;
  model::Floor floor;                       // the sum of the holdings' floors
  const model::Holding* holding = nullptr;  // the largest
  const model::Loop* loop = nullptr;
  const model::Beat* clock = nullptr;  // counts the steps; null if they are not known
  Doubt doubt{};
  Trend trend;
  Trend pace;  // the trend of the amount or of the count, whichever is more even
  std::vector<Point> points;
  double amount = 0;
  double count = 0;   // of blocks or handles
  double gained = 0;  // the amount gained at the steady rate
  bool released = false;
  bool estimated = false;
  double sliced_bytes = 0;    // if only slices of the blocks were used later: the size of those
  bool is_of_models = false;  // parameters pile up, and these tensors are those or go with them
  // With no clock, a step is one allocation.
  double steps = 0;
  double per_step = 0;  // the final rate, if the rate changes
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
  // Whether this is one array that is repeatedly replaced by a longer one, like a vector's storage.
  [[nodiscard]] bool is_one_array() const {
    return holding->is_memory() && sum(&model::Holding::acquired) >= count + 3 &&
           count <= 2 * static_cast<double>(holding->threads + 1);
  }
  [[nodiscard]] bool is_marked_step(const model::Beat& beat) const {
    return beat.kind == model::BeatKind::kRange &&
           process->profile.ranges[beat.detail].is_called(process->iteration_range);
  }
  // The number of loop steps for each step of `clock`.
  [[nodiscard]] double loop_steps_each() const {
    return loop != nullptr
               ? static_cast<double>(loop->steps) / static_cast<double>(clock->last.count)
               : 0;
  }
  // Whether the steps are counted by commands or ranges, and not by allocations.
  [[nodiscard]] bool is_clocked_by_calls() const {
    return clock != nullptr && clock->kind != model::BeatKind::kAllocation;
  }
  // A library on the CPU may mark its operations as ranges, which repeat with no device work.
  [[nodiscard]] bool is_on_device_loop() const {
    return is_clocked_by_calls() &&
           (loop == nullptr || loop->commands_per_step > 0 || is_marked_step(*clock));
  }
  [[nodiscard]] uint64_t from_ns(double share = 0) const {
    return floor.marks[static_cast<size_t>(share * static_cast<double>(floor.marks.size()))]
        .time_ns;
  }
  [[nodiscard]] uint64_t until_ns() const { return floor.marks.back().time_ns; }
  // How much `measure` changed during the growth, starting `from_share` of the way through it.
  [[nodiscard]] double change_in(uint64_t model::Epoch::*measure, double from_share = 0) const;
  [[nodiscard]] double pending_gained() const {
    const model::History& history = process->history;
    return history.pending_change(history.epoch_at(from_ns()) + 1, history.epoch_at(until_ns()));
  }
};

// Returns nothing if the holdings' use is bounded. All the holdings must be of one kind.
std::optional<Growth> judge_growth(const model::Process& process, const Holdings& holdings,
                                   const model::StackTable& stacks);

// Whether the recording would show it if the program used these blocks or handles again.
bool shows_use(const Growth& growth);
// Sets `doubt` if the rest of the run suggests a purpose for the growth. Returns false if the
// program evidently needed all of it.
bool weigh_purpose(Growth& growth, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose
