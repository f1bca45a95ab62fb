// A process's loops, each at the nesting level that its author would call a step. docs/loops.md
// describes the method. The time before the first loop is start-up, and the time after the last is
// shutdown.
#pragma once

#include "model/loops/step_times.hpp"

namespace gpuwhy::model {

struct Process;

struct Loop {
  BeatId clock{};               // the beat that occurs once in each step
  std::vector<BeatId> outer;    // the clocks of the enclosing loops, innermost first
  std::vector<BeatId> beats;    // all the beats that belong to the loop
  const Frame* site = nullptr;  // the first line of a step that has a beat
  // The same as `site`, or the line in a helper function that several loops share.
  const Frame* innermost_site = nullptr;
  uint64_t steps = 0;
  uint64_t warm_up_steps = 0;
  uint64_t start_ns = 0;
  uint64_t warm_ns = 0;  // the end of the warm-up, or of the first step
  uint64_t end_ns = 0;
  uint64_t total_ns = 0;  // excludes loops that interrupt it, as validation interrupts training
  uint64_t median_step_ns = 0;
  double device_busy = 0;
  double commands_per_step = 0;  // 0 if the loop was found from allocations alone
  bool launches_kernels = false;
  uint64_t steady_ns = 0;  // the part of `total_ns` after the warm-up
  StepTimes times;         // empty unless the view is for plots

  [[nodiscard]] uint64_t steady_steps() const { return steps - warm_up_steps; }

  // Whether this loop is a warm-up for `other`: it comes first, and has only a few steps, or far
  // fewer steps at the same line.
  [[nodiscard]] bool warms_up(const Loop& other) const {
    return end_ns <= other.start_ns && (other.launches_kernels || !launches_kernels) &&
           (is_same_line(innermost_site, other.innermost_site)
                ? 4 * steps <= other.steps
                : steps < 8 && 8 * steps <= other.steps);
  }
};

// Whether `loop` is only the start-up or warm-up of `other`, or one aspect of its steps, such as
// their allocations or the work of a library's helper thread.
bool is_part_of(const Loop& loop, const Loop& other);

// `device_ns` is indexed by beat. The longest loop comes first.
std::vector<Loop> cut_into_loops(const Process& process, const StackTable& stacks,
                                 const std::vector<double>& device_ns);
// See Process::set_up_ns.
uint64_t set_up_ns_of(const Process& process, const StackTable& stacks);

}  // namespace gpuwhy::model
