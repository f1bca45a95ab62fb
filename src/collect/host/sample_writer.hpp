// Takes a thread's stack and writes samples of it, on a lane of its own. One thread uses it at a
// time.
#pragma once

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect::host {

class SampleWriter {
 public:
  // Null if memory has run out.
  static SampleWriter* create() {
    Lane* lane = Lane::acquire(detail::g_file, nullptr);
    void* memory = lane != nullptr ? format::map_private(sizeof(SampleWriter)) : nullptr;
    return memory != nullptr ? new (memory) SampleWriter(*lane) : nullptr;
  }
  // In a forked child, whose lanes have gone already.
  static void discard(SampleWriter*& writer) {
    if (writer != nullptr) format::unmap(std::exchange(writer, nullptr), sizeof(SampleWriter));
  }

  // Returns the stack's hash, or 0 if it could not be read just now. `start` may be null.
  uint64_t take_stack(pthread_t thread, const arch::Registers* start) {
    peek_.begin();
    return script_.take(thread, peek_) ? lane_.define_sampled_stack(start, script_, peek_) : 0;
  }
  [[nodiscard]] bool still_has(uint64_t stack) const {
    return lane_.slot_of(stack) != format::StackSlot::kNone;
  }
  void write(format::HostSample sample, uint64_t stack, format::ThreadActivity activity,
             uint64_t duration_ns) {
    sample.stack = lane_.slot_of(stack);
    sample.activity = activity;
    sample.duration_us = duration_ns / 1000;
    if (sample.duration_us > 0) lane_.writer().write(now_ns(), sample);
    count_growth_of(lane_);
  }
  void write(format::HostFault fault, uint64_t stack) {
    fault.stack = lane_.slot_of(stack);
    lane_.writer().write(now_ns(), fault);
  }
  Peek& peek() { return peek_; }

 private:
  explicit SampleWriter(Lane& lane) : lane_(lane) { lane.passes_to(nullptr); }

  Lane& lane_;
  Peek peek_;
  python::SampledFrames script_;
};

}  // namespace gpuwhy::collect::host
