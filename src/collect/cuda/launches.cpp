// Kernel launches.
#include "collect/cuda/card.hpp"
#include "collect/cuda/counters.hpp"
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/timing.hpp"

namespace gpuwhy::collect::cuda {
namespace {

void launching(const Call& call, CUfunction function, const auto& shape) {
  if (!settings().counted.empty()) [[unlikely]] {
    start_counting(function, uint64_t{shape.gridDimX} * shape.gridDimY * shape.gridDimZ *
                                 shape.blockDimX * shape.blockDimY * shape.blockDimZ);
  }
  call.choose_timing(shape.hStream, note_launch(function));
}

template <class Parameters>
void before_launch(const Call& call) {
  launching(call, call.as<Parameters>().f, call.as<Parameters>());
}

void before_extended_launch(const Call& call) {
  const auto& p = call.as<cuLaunchKernelEx_params>();
  if (p.config != nullptr) launching(call, p.f, *p.config);
}

bool gives_time(const Reading& reading) {
  return reading.kernel_ns > 0 && settings().timing != format::TimingMode::kOff;
}

// The counters provide the launch's duration. It is placed at the latest time that it could have
// run.
void append_reading(Recorder& recorder, Handle kernel, const Reading& reading) {
  recorder.append(reading.counters);
  if (!gives_time(reading)) return;
  recorder.append(format::Timing{last_number(), format::CommandKind::kKernel, kernel, 0,
                                 format::clock_ns(CLOCK_REALTIME) - reading.kernel_ns,
                                 reading.kernel_ns});
}

// `shape` has the grid, the block and the stream.
void launched(const Call& call, CUfunction function, const auto& shape, void** arguments,
              void** extra) {
  PointerList pointers;
  const char* name = take_kernel_name();
  const auto reading = settings().counted.empty() ? std::nullopt : finish_counting();
  if (reading) call.leave_out(reading->counters.cost_ns);
  if (!call.succeeded()) {
    if (call.status() == CUDA_ERROR_INVALID_HANDLE || function == nullptr) return;
    const Handle kernel = inspect_kernel(function, name, nullptr, nullptr, pointers);
    return call.describe_failure(
        {.operands = {.kernel = kernel},
         .attempt = {.dimensions = 3,
                     .has_block = true,
                     .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                     .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                     .shared_bytes = shape.sharedMemBytes}});
  }
  CUstream stream = call.stream(shape.hStream);
  if (is_captured(stream)) return;
  const Handle kernel = inspect_kernel(function, name, arguments, extra, pointers);
  call.set_subject(kernel);
  const Handle device = device_of_command(stream);
  call.record([&](Recorder& recorder) {
    recorder.append(format::StreamCommand{
        .number = last_number(),
        .timed = call.is_timed() || (reading && gives_time(*reading)),
        .stack = call.stack(),
        .stream = handle_of(stream),
        .operation = {.kind = format::CommandKind::kKernel,
                      .opaque = pointers.is_incomplete(),
                      .pointers = pointers.pointers(),
                      .kernel = kernel,
                      .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                      .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                      .shared_bytes = shape.sharedMemBytes},
        .device = device,
        .arguments = pointers.arguments()});
    if (reading) append_reading(recorder, kernel, *reading);
  });
}

[[gnu::flatten]] void on_launch(const Call& call) {
  const auto& p = call.as<cuLaunchKernel_params>();
  launched(call, p.f, p, p.kernelParams, p.extra);
}

[[gnu::flatten]] void on_extended_launch(const Call& call) {
  const auto& p = call.as<cuLaunchKernelEx_params>();
  if (p.config != nullptr) launched(call, p.f, *p.config, p.kernelParams, p.extra);
}

void on_cooperative_launch(const Call& call) {
  const auto& p = call.as<cuLaunchCooperativeKernel_params>();
  launched(call, p.f, p, p.kernelParams, nullptr);
}

constexpr std::array kHandlers = {
    Handler{"cuLaunchKernel", on_launch, before_launch<cuLaunchKernel_params>},
    Handler{"cuLaunchKernelEx", on_extended_launch, before_extended_launch},
    Handler{"cuLaunchCooperativeKernel", on_cooperative_launch,
            before_launch<cuLaunchCooperativeKernel_params>},
};

}  // namespace

std::span<const Handler> launch_handlers() { return kHandlers; }

}  // namespace gpuwhy::collect::cuda
