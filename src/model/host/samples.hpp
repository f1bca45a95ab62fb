// What a process's threads were doing, as a bounded list of samples. It covers only what is in
// view.
#pragma once

#include <set>
#include <vector>

#include "format/profile_records.hpp"
#include "model/loops/beats.hpp"

namespace gpuwhy::model {

using format::ThreadActivity;

enum class ApiState : uint8_t { kOutside, kInCall, kInWait, kInBuild };

// One sample of one thread, which represents `duration_ns` of that thread's time.
struct HostSample {
  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;
  uint32_t thread = 0;
  StackId stack{};
  ThreadActivity activity{};
  ApiState api{};
  BeatId beat{};  // the thread's latest command or wait; none if it works for another thread's loop
  // The time since the process last gave a device work or finished waiting for one, and whether
  // that last event was a wait.
  uint64_t quiet_ns = 0;
  bool follows_wait = false;
  uint64_t gap_ns = 0;  // the whole of that quiet time, up to the next command or wait
  // The exact duration of the thread's waits for the device that ended before its next sample.
  uint64_t waited_ns = 0;
  bool is_in_collection = false;  // Python's cycle collector was running
  // If a data loader called the sampled user code: the stack of the line that asked the loader for
  // a batch.
  StackId asker{};

  [[nodiscard]] bool is_blocked() const { return activity > ThreadActivity::kWaitingForCore; }
};

struct HostSamples {
  format::SamplingMode mode{};
  std::vector<HostSample> all;     // by time; the process holds their stacks
  std::set<uint32_t> gpu_threads;  // those that have given a device work
};

}  // namespace gpuwhy::model
