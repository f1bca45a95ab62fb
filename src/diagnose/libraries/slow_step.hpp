// A loop's steady step, as far as a library needs to know it to choose its advice.
#pragma once

#include "diagnose/host/host_time.hpp"
#include "diagnose/host/hot_spots.hpp"

namespace gpuwhy::diagnose {

// The idle time that one pursuit causes in one loop. Times are per steady step.
struct SlowStep {
  const model::Process* process;
  const model::Loop* loop;
  Moment typical;              // a sample at the first of `spots`
  std::vector<HotSpot> spots;  // the costliest first
  std::map<model::StackId, double> idle_ns_by_stack;
  std::string callee;  // the innermost library function with most of the first spot's time, if any
  double step_ns;
  double busy_ns;
  double idle_ns;
  double collecting_ns;         // the part of `idle_ns` in Python's cycle collector
  const model::HostGaps* gaps;  // the gap between two calls that matches this idle time, if any
  double steps_apart = 1;       // above 1 if that gap occurs in only some steps

  [[nodiscard]] double idle_ns_where(const model::StackTable& stacks, const auto& test) const {
    double ns = 0;
    for (const auto& [id, part_ns] : idle_ns_by_stack) ns += test(stacks[id]) ? part_ns : 0;
    return ns;
  }
  [[nodiscard]] bool has_line_of(model::StackId id, const model::StackTable& stacks) const {
    return std::ranges::any_of(loop->beats, [&](model::BeatId beat) {
      return stacks[process->beat(beat).stack].source_hash == stacks[id].source_hash;
    });
  }
};

}  // namespace gpuwhy::diagnose
