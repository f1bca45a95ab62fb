// One call of a GPU API, from entry to return.
//
//   ApiCall call(function);
//   const int status = real(arguments);
//   call.finish([&](Recorder& recorder) { recorder.append(Retain{handle}); });
#pragma once

#include <bit>
#include <cstdint>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {

// Records a failure of the thread's last call, adding the stack and the state of the address space.
void append_failure(Recorder& recorder, format::Role role, format::Failure failure);

inline void append_wait(Recorder& recorder) {
  recorder.append(format::Wait{recorder.stack(Variety::kMany)});
}

using format::kLongGapNs;
// A call shorter than this is assumed not to have slept.
inline constexpr uint64_t kLongCallNs = 50'000;
void record_gap(uint64_t end_ns);
void note_time_off_cpu(uint64_t time_ns);
void record_resident_memory();

// With no record of the heap, a backlog's size comes from resident memory. The launcher's samples
// of that may be too far apart to tell it from what the driver took to start.
inline void note_command_number(uint64_t number) {
  constexpr uint64_t kFirstSampled = 1024;
  if (std::has_single_bit(number) && number >= kFirstSampled &&
      settings().heap == format::HeapMode::kOff) [[unlikely]]
    record_resident_memory();
}

// Returns the start time of the thread's call, after recording any long gap since its last call.
inline uint64_t enter_call() {
  const uint64_t time_ns = now_ns();
  if (time_ns < t_thread.call_end_ns + kLongGapNs || t_thread.api_depth > 0) [[likely]] {
    return time_ns;
  }
  record_gap(time_ns);
  return now_ns();
}

inline void leave_call(uint64_t start_ns, uint64_t end_ns) {
  t_thread.call_end_ns = end_ns;
  if (end_ns >= start_ns + kLongCallNs) [[unlikely]] {
    note_time_off_cpu(now_ns());
  }
}

class ApiCall {
 public:
  explicit ApiCall(const format::Function& function) : function_(function) { ++t_thread.api_depth; }
  ApiCall(const ApiCall&) = delete;
  ApiCall& operator=(const ApiCall&) = delete;
  ~ApiCall() { --t_thread.api_depth; }

  [[nodiscard]] uint64_t start_ns() const { return start_ns_; }

  // Sets the call's end time, so that the collector's later queries of the runtime are not charged
  // to the call. `finish` calls this if the caller has not.
  void stop_clock() {
    if (end_ns_ == 0) end_ns_ = now_ns();
  }

  // Records the call, then whatever `effects` appends.
  void finish(const auto& effects) {
    stop_clock();
    leave_call(start_ns_, end_ns_);
    if (Recorder recorder; recorder) {
      recorder.write(end_ns_, format::Call{recorder.define(function_), end_ns_ - start_ns_});
      effects(recorder);
    }
  }
  void finish() {
    finish([](Recorder& /*recorder*/) {});
  }

  void fail(const format::Failure& failure) {
    finish([&](Recorder& recorder) { append_failure(recorder, function_.role, failure); });
  }

 private:
  const format::Function& function_;
  uint64_t start_ns_ = enter_call();
  uint64_t end_ns_ = 0;
};

}  // namespace gpuwhy::collect
