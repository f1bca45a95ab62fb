// Splits a process's time by what the device and the host were doing, in bounded space.
//
// Spans arrive late and out of order. So their starts and ends, called edges, are buffered in a
// list. Whenever the list is full, its older half is added to the totals.
#pragma once

#include "model/summary/live.hpp"

namespace gpuwhy::model {

class Timeline {
 public:
  using Activity = Live::Activity;

  Timeline(Profile& profile, Live::Spans& live) : profile_(profile), live_(live) {}

  // `gap` is an index into Profile::gaps.
  void add(Activity activity, uint64_t start_ns, uint64_t end_ns, uint32_t gap = 0);
  // The device's delay in starting a command that it has been given is not blamed on a gap.
  void note_start(uint64_t enqueue_ns, uint64_t start_ns, uint64_t end_ns);
  void set_in_view(uint64_t time_ns, bool in_view);
  // Sets whether any untimed commands that are out of view are pending.
  void set_other_work(uint64_t time_ns, bool pending) {
    push({time_ns, 0, Activity::kOtherWork, pending});
  }
  // Adds all but the latest edges to the totals, to keep a checkpoint small.
  void slim_down();
  // Discards everything counted so far. The other trackers' start_afresh functions do the same.
  void start_afresh(uint64_t time_ns);
  // Adds the estimated time of the work that was not timed.
  void finish(uint64_t time_ns, uint64_t last_command_ns, const std::vector<Work>& work);

 private:
  using Edge = Live::Edge;

  void push(const Edge& edge);
  void sweep(size_t count);
  void pass(uint64_t duration_ns);
  [[nodiscard]] bool is(Activity activity) const {
    return live_.open[static_cast<size_t>(activity)] > 0;
  }

  Profile& profile_;
  Live::Spans& live_;
};

}  // namespace gpuwhy::model
