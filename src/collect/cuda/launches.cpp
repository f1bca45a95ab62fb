// Kernel launches.
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/parameters.hpp"

namespace gpuwhy::collect::cuda {
namespace {

template <class Parameters>
void before_launch(const Call& call) {
  call.choose_timing(!has_been_launched(call.as<Parameters>().f));
}

// `shape` has the grid, the block and the stream.
void launched(const Call& call, CUfunction function, const auto& shape, void** arguments,
              void** extra) {
  PointerList pointers;
  if (!call.succeeded()) {
    // CUPTI has a name for it only if the handle is valid.
    if (call.kernel_name() == nullptr || function == nullptr) return;
    const Handle kernel = inspect_kernel(function, call.kernel_name(), nullptr, nullptr, pointers);
    return call.describe_failure({.operands = {.kernel = kernel}});
  }
  CUstream stream = call.stream(shape.hStream);
  if (is_captured(stream)) return;
  const char* name = call.kernel_name() != nullptr ? call.kernel_name() : "(unnamed kernel)";
  const Handle kernel = inspect_kernel(function, name, arguments, extra, pointers);
  call.record([&](Recorder& recorder) {
    recorder.append(format::StreamCommand{
        .number = call.number(),
        .timed = call.is_timed(),
        .stack = recorder.stack(Variety::kMany),
        .stream = handle_of(stream),
        .operation = {.kind = format::CommandKind::kKernel,
                      .opaque = pointers.is_incomplete(),
                      .pointers = pointers.pointers(),
                      .kernel = kernel,
                      .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                      .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                      .shared_bytes = shape.sharedMemBytes}});
  });
}

void on_launch(const Call& call) {
  const auto& p = call.as<cuLaunchKernel_params>();
  launched(call, p.f, p, p.kernelParams, p.extra);
}

void on_extended_launch(const Call& call) {
  const auto& p = call.as<cuLaunchKernelEx_params>();
  if (p.config != nullptr) launched(call, p.f, *p.config, p.kernelParams, p.extra);
}

void on_cooperative_launch(const Call& call) {
  const auto& p = call.as<cuLaunchCooperativeKernel_params>();
  launched(call, p.f, p, p.kernelParams, nullptr);
}

constexpr std::array kHandlers = {
    Handler{"cuLaunchKernel", on_launch, before_launch<cuLaunchKernel_params>},
    Handler{"cuLaunchKernelEx", on_extended_launch, before_launch<cuLaunchKernelEx_params>},
    Handler{"cuLaunchCooperativeKernel", on_cooperative_launch,
            before_launch<cuLaunchCooperativeKernel_params>},
};

}  // namespace

std::span<const Handler> launch_handlers() { return kHandlers; }

}  // namespace gpuwhy::collect::cuda
