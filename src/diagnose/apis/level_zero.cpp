#include "diagnose/apis/terms.hpp"

namespace gpuwhy::diagnose {
namespace {

std::string_view level_zero_release_function(const model::Holding& holding) {
  using enum model::ObjectKind;
  switch (holding.kind) {
    case kContext: return "zeContextDestroy";
    case kQueue: return "zeCommandQueueDestroy";
    case kCommandList: return "zeCommandListDestroy";
    case kModule: return "zeModuleDestroy";
    case kKernel: return "zeKernelDestroy";
    case kEvent: return "zeEventDestroy";
    case kEventPool: return "zeEventPoolDestroy";
    case kFence: return "zeFenceDestroy";
    case kBuffer:
      return holding.function == "zeImageCreate" ? "zeImageDestroy" : "zePhysicalMemDestroy";
    default: return "zeMemFree";
  }
}

std::string_view advice_on_level_zero_error(const model::Failure& failure) {
  const std::string_view error = failure.error;
  if (error == "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE") {
    return "The module does not compile. Ask zeModuleCreate for its build log, and print "
           "zeModuleBuildLogGetString.";
  }
  if (error == "ZE_RESULT_ERROR_INVALID_KERNEL_NAME")
    return "Use a name that zeModuleGetKernelNames lists.";
  if (error == "ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION") {
    return "Keep the group within the device's maxTotalGroupSize, or use what "
           "zeKernelSuggestGroupSize gives.";
  }
  if (error == "ZE_RESULT_ERROR_DEVICE_LOST") {
    return "An earlier kernel has probably gone outside its memory, or run for longer than the "
           "driver allows.";
  }
  return "";
}

}  // namespace

const ApiTerms kLevelZeroTerms{
    .api = "level-zero",
    .allocate_pinned = "zeMemAllocHost",
    .record_and_replay = "a regular command list",
    .bound_backlog =
        "Every 1,000 commands, have that command signal an event, then wait for and reset the one "
        "before (zeEventHostSynchronize, zeEventHostReset). The device stays busy.",
    .hardware = {"vector engines", "sub-group", "matrix engines (XMX)", "shared local memory"},
    .card_tools = {"torch.xpu", "PYTORCH_ALLOC_CONF", "ZE_AFFINITY_MASK", "xpu-smi"},
    .release_function = level_zero_release_function,
    .advice_on_error = advice_on_level_zero_error};

}  // namespace gpuwhy::diagnose
