// Learns how a process's loops nest, from the order in which its calls recur.
//
// A beat is one action at one call path through the source: a launch, a transfer, a wait, the start
// of a range or a large allocation. Each thread keeps a walk: the list of beats that it has passed,
// with no repeats. When a beat recurs, the beats after it were one iteration of the loop that it
// heads, and are removed. This is a loop-erased walk, and takes constant time for each call.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "model/profile.hpp"
#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

class StackTable;
class StepLog;
struct Caller;

// Numbered in order of first occurrence.
enum class BeatId : uint32_t { kNone };
enum class BeatKind : uint8_t { kKernel, kDeviceCopy, kTransfer, kWait, kRange, kAllocation };

// Boyer and Moore's majority vote.
inline void vote(BeatId& leader, uint64_t& lead, BeatId choice) {
  if (lead == 0) leader = choice;
  lead += leader == choice ? 1 : -1;
}

struct Tick {
  uint64_t count = 0;
  uint64_t time_ns = 0;
  uint64_t step_ns = 0;  // since the previous occurrence on the same thread, or 0
};

struct Beat {
  struct Visit {
    uint64_t time_ns = 0;
    uint32_t place = 0;  // the index in the walk
  };

  StackId stack{};
  BeatKind kind{};
  uint32_t detail = 0;     // which kernel, which direction or which range
  uint64_t entries = 0;    // how often it occurred while not on the walk
  uint64_t looped_ns = 0;  // the time in the iterations that it heads
  BeatId head{};           // the head of its enclosing loop, by majority vote
  uint64_t votes = 0;
  Tick last;
  std::vector<Tick> ticks;          // the first few occurrences, then evenly spaced ones
  std::vector<Visit> visits;        // the latest of each lane
  uint64_t call_ns = 0;             // the time in its calls
  BeatId previous{};                // the thread's beat before its latest occurrence
  std::vector<DeviceSpan> longest;  // its few longest timed commands, the longest first

  // How often the beat had occurred by `time_ns`, interpolated between ticks.
  [[nodiscard]] double count_at(uint64_t time_ns) const;
  // The device time before `time_ns` by which its commands exceeded any that began later.
  [[nodiscard]] double excess_ns_before(uint64_t time_ns) const;
};

// Allocations have a separate walk, since not all of them are recorded.
struct Walks {
  std::vector<BeatId> of_commands;
  std::vector<BeatId> of_allocations;
};

class Beats {
 public:
  Beats(std::vector<Beat>& beats, std::vector<Walks>& lanes, StackTable& stacks,
        StepLog* steps = nullptr);

  // Returns kNone once there are too many beats of this kind.
  BeatId beat_for(StackId stack, BeatKind kind, uint32_t detail = 0);
  void strike(BeatId id, uint32_t lane, uint64_t time_ns, uint64_t times = 1);
  // The same for an API call, whose time is counted.
  void strike(BeatId id, const Caller& caller);
  void time(BeatId id, DeviceSpan span);

  [[nodiscard]] BeatId latest(uint32_t lane, std::vector<BeatId> Walks::*walk) const {
    return lane < lanes_.size() && !(lanes_[lane].*walk).empty() ? (lanes_[lane].*walk).back()
                                                                 : BeatId::kNone;
  }

 private:
  std::vector<Beat>& beats_;
  std::vector<Walks>& lanes_;
  StackTable& stacks_;
  StepLog* steps_;
  std::map<std::tuple<uint64_t, BeatKind, uint32_t>, BeatId> ids_;
  std::map<BeatKind, size_t> counts_;
};

}  // namespace gpuwhy::model
