// Turns CUPTI's callbacks into records.
//
// What a call does is read from the driver's functions, which every way of using CUDA ends in.
// Where a function of the runtime made the call, the records bear that function's name and error.
#pragma once

#include <span>
#include <string_view>

#include "collect/core/kernel_watch.hpp"
#include "collect/core/recorder.hpp"
#include "collect/cuda/libraries.hpp"

namespace gpuwhy::collect::cuda {

using format::Handle;

inline Handle handle_of(CUdeviceptr pointer) { return static_cast<Handle>(pointer); }
using format::handle_of;

// One call of a driver function.
class Call {
 public:
  Call(const CUpti_CallbackData& data, bool has_own_default_stream)
      : data_(data), has_own_default_stream_(has_own_default_stream) {}

  template <class Parameters>
  [[nodiscard]] const Parameters& as() const {
    return *static_cast<const Parameters*>(data_.functionParams);
  }
  [[nodiscard]] const char* kernel_name() const { return data_.symbolName; }
  [[nodiscard]] Handle context() const { return handle_of(data_.context); }
  [[nodiscard]] CUcontext cuda_context() const { return data_.context; }
  [[nodiscard]] uint32_t number() const { return data_.correlationId; }
  [[nodiscard]] CUstream stream(CUstream given) const {
    return given == nullptr && has_own_default_stream_ ? CU_STREAM_PER_THREAD : given;
  }

  // At the entry of a call that makes a command: decides whether the command is timed.
  void choose_timing(Interest interest) const;
  [[nodiscard]] bool is_timed() const;

  // The rest are for the exit.
  [[nodiscard]] CUresult status() const {
    return *static_cast<const CUresult*>(data_.functionReturnValue);
  }
  [[nodiscard]] bool succeeded() const { return status() == CUDA_SUCCESS; }
  // For time that the collector spent inside it.
  void leave_out(uint64_t duration_ns) const;
  // Records the call, then whatever `effects` appends.
  void record(const auto& effects) const {
    if (Recorder recorder; recorder) {
      write_call(recorder);
      effects(recorder);
    }
  }
  void record_one(const auto& effect) const {
    record([&](Recorder& recorder) { recorder.append(effect); });
  }
  // For a call that has failed: what it was trying to do.
  void describe_failure(const format::Failure& details) const;

 private:
  static void write_call(Recorder& recorder);

  const CUpti_CallbackData& data_;
  bool has_own_default_stream_;
};

struct Handler {
  std::string_view function;  // with its version, which fixes its parameters
  void (*at_exit)(const Call&);
  void (*at_entry)(const Call&) = nullptr;
};
std::span<const Handler> memory_handlers();
std::span<const Handler> handle_handlers();
std::span<const Handler> kernel_handlers();
std::span<const Handler> launch_handlers();
std::span<const Handler> transfer_handlers();
std::span<const Handler> graph_handlers();

// Looks up CUPTI's numbers for the functions worth tracing. They differ between its versions.
void bind_functions();
bool is_traced(CUpti_CallbackDomain domain, CUpti_CallbackId id);
inline constexpr CUpti_CallbackId kMaxCallbackIds = 1536;

// It ignores what is not traced.
void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

// While one exists, the calls that the thread makes are the collector's own, and are not traced.
class OwnCalls {
 public:
  OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls();
  static bool are_being_made();

 private:
  int saved_errno_;
};

inline constexpr std::string_view kApi = "cuda";
// OpenCL's and OpenMP's functions come before these.
inline constexpr auto kTorchAllocatorId = format::FunctionId{255};
inline constexpr uint32_t kFirstFunctionId = 256;

}  // namespace gpuwhy::collect::cuda
