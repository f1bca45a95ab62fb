// One call of a GPU API, from entry to return.
//
//   ApiCall call(function);
//   const int status = real(arguments);
//   call.finish([&](Recorder& recorder) { recorder.append(Retain{handle}); });
#pragma once

#include <cstdint>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {

// Records a failure of the thread's last call, adding the stack and the state of the address space.
void append_failure(Recorder& recorder, format::Role role, format::Failure failure);

class ApiCall {
 public:
  explicit ApiCall(const format::Function& function) : function_(function) { ++t_thread.api_depth; }
  ApiCall(const ApiCall&) = delete;
  ApiCall& operator=(const ApiCall&) = delete;
  ~ApiCall() { --t_thread.api_depth; }

  [[nodiscard]] uint64_t start_ns() const { return start_ns_; }

  // Fixes the time of return, so that what the collector asks of the runtime afterwards is not
  // charged to the call. `finish` does so if need be.
  void stop_clock() {
    if (end_ns_ == 0) end_ns_ = now_ns();
  }

  // Records the call, then whatever `effects` appends.
  void finish(const auto& effects) {
    stop_clock();
    if (Recorder recorder; recorder) {
      recorder.define(function_);
      recorder.write(end_ns_, format::Call{function_.id, end_ns_ - start_ns_});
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
  uint64_t start_ns_ = now_ns();
  uint64_t end_ns_ = 0;
};

}  // namespace gpuwhy::collect
