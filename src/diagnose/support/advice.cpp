#include "diagnose/support/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diagnose/support/cuda_terms.hpp"
#include "diagnose/support/level_zero_terms.hpp"
#include "model/symbols/code_owner.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::CodeOwner;
using model::ObjectKind;

struct ErrorAdvice {
  std::string_view error;
  std::string_view advice;
};

constexpr std::array kErrorAdvice = {
    ErrorAdvice{
        "CL_INVALID_WORK_GROUP_SIZE",
        "Make the local size divide the global size, and keep it within CL_KERNEL_WORK_GROUP_SIZE "
        "for this kernel; or pass NULL and let the driver choose."},
    ErrorAdvice{"CL_INVALID_WORK_ITEM_SIZE",
                "Keep each dimension of the local size within CL_DEVICE_MAX_WORK_ITEM_SIZES."},
    ErrorAdvice{"CL_INVALID_GLOBAL_WORK_SIZE",
                "Skip the launch when a dimension of the global size is 0."},
    ErrorAdvice{"CL_INVALID_WORK_DIMENSION", "Pass a work_dim of 1, 2 or 3."},
    ErrorAdvice{"CL_INVALID_KERNEL_ARGS", "Set every argument of the kernel before launching it."},
    ErrorAdvice{
        "CL_INVALID_ARG_SIZE",
        "Pass the size of the type that the kernel declares: sizeof(cl_mem) for a buffer, and "
        "sizeof(cl_int), not sizeof(size_t), for an int."},
    ErrorAdvice{"CL_INVALID_ARG_INDEX",
                "Count the kernel's arguments from 0, as its source declares them."},
    ErrorAdvice{"CL_INVALID_ARG_VALUE",
                "Pass NULL only for a local argument, and a value for any other."},
    ErrorAdvice{
        "CL_INVALID_VALUE",
        "Check this call's sizes, offsets and pointers. For a transfer, the offset plus the size "
        "must lie within the buffer."},
    ErrorAdvice{"CL_BUILD_PROGRAM_FAILURE",
                "The kernel source does not compile. Print the compiler's messages, from "
                "clGetProgramBuildInfo with CL_PROGRAM_BUILD_LOG."},
    ErrorAdvice{"CL_INVALID_KERNEL_NAME",
                "Use the name of a kernel function in this program's source."},
    ErrorAdvice{"CL_INVALID_PROGRAM_EXECUTABLE", "Call clBuildProgram for this device first."},
    ErrorAdvice{"CL_INVALID_BUFFER_SIZE", "Do not create a buffer of 0 bytes."},
    ErrorAdvice{"CL_INVALID_HOST_PTR",
                "Pass a host pointer exactly when the flags have CL_MEM_USE_HOST_PTR or "
                "CL_MEM_COPY_HOST_PTR."},
    ErrorAdvice{"CL_INVALID_CONTEXT",
                "Use a queue, kernels, buffers and events of one context together."},
    ErrorAdvice{
        "CL_INVALID_EVENT_WAIT_LIST",
        "Pass a count of 0 with a NULL list, and otherwise only events that are still retained."},
    ErrorAdvice{
        "CL_MISALIGNED_SUB_BUFFER_OFFSET",
        "Start the sub-buffer at a multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN, which is in bits."},
    ErrorAdvice{"CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
                "A command that this call waits for failed. Ask its event for "
                "CL_EVENT_COMMAND_EXECUTION_STATUS."},
    ErrorAdvice{
        "CL_OUT_OF_RESOURCES",
        "The program's buffers do not fill the device. At a launch, the kernel needs more "
        "registers or local memory than a work-group can have: use a smaller local size. At a wait "
        "or a read, an earlier kernel has probably gone outside a buffer."},
};

}  // namespace

std::string_view noun_for(const model::Holding& holding, std::string_view usual) {
  if (holding.kind == ObjectKind::kEventPool) return "event pool";
  if (holding.kind == ObjectKind::kCommandList) return "command list";
  if (holding.kind == ObjectKind::kFence) return "fence";
  if (!is_cuda(holding.function)) return usual;
  return holding.kind == ObjectKind::kQueue ? "stream" : holding.is_memory() ? "block" : usual;
}

std::string_view release_function(const model::Holding& holding) {
  if (is_cuda(holding.function)) return cuda_release_function(holding.function);
  if (is_level_zero(holding.function)) return level_zero_release_function(holding);
  switch (holding.kind) {
    case ObjectKind::kContext: return "clReleaseContext";
    case ObjectKind::kQueue: return "clReleaseCommandQueue";
    case ObjectKind::kProgram: return "clReleaseProgram";
    case ObjectKind::kKernel: return "clReleaseKernel";
    case ObjectKind::kEvent: return "clReleaseEvent";
    case ObjectKind::kSampler: return "clReleaseSampler";
    case ObjectKind::kMapping: return "clEnqueueUnmapMemObject (clEnqueueSVMUnmap for SVM)";
    case ObjectKind::kSharedMemory: return "clSVMFree";
    default: return "clReleaseMemObject";
  }
}

std::string_view advice_on_error(const model::Failure& failure) {
  if (const std::string_view advice = is_cuda(failure.function)
                                          ? advice_on_cuda_error(failure)
                                          : advice_on_level_zero_error(failure.error);
      !advice.empty()) {
    return advice;
  }
  const auto* known =
      std::find_if(kErrorAdvice.begin(), kErrorAdvice.end(),
                   [&](const ErrorAdvice& entry) { return entry.error == failure.error; });
  return known != kErrorAdvice.end()
             ? known->advice
             : "Check the arguments of this call, and that nothing it is given has been released.";
}

bool is_script_object(const model::Stack& stack, const model::Holding& holding) {
  if (stack.site == nullptr || !stack.site->is_script || holding.in_driver) return false;
  const auto* owner = *std::find_if(stack.frames.begin(), stack.frames.end(), [](auto* frame) {
    return frame->owner != CodeOwner::kSystem && frame->owner != CodeOwner::kRuntime;
  });
  return owner->is_script || model::makes_python_objects(owner->module) ||
         (holding.kind != ObjectKind::kNone && model::is_installed_module(owner->module));
}

std::string advice_on_references(const model::Holding& holding) {
  std::string advice =
      "The script still refers to everything that this line has made, so Python cannot free it. "
      "Find the list, dict or attribute that collects it, and ";
  if (!holding.is_memory()) return advice + "keep only the latest, or make one and reuse it.";
  if (holding.is_on_host()) {
    return advice +
           "keep only what you need: a number, or the last few in a deque with a maxlen. If you "
           "need them all, write them to a file as you go.";
  }
  if (!is_cuda(holding.function) && holding.pool == model::Pool::kNone) {
    return advice + "keep a copy on the host or only the last few, or make one and reuse it.";
  }
  advice += "keep a number (.item()), a copy on the host, or only the last few.";
  return holding.pool != model::Pool::kPyTorch
             ? advice
             : advice +
                   " A tensor is also kept by any result computed from it that needs a gradient: "
                   "look for "
                   "a loss that is stored or summed without .item() or .detach().";
}

std::string advice_on_owners(const model::Stack& stack, const model::Holding& holding) {
  if (!stack.in_cpp_owner || holding.kind == ObjectKind::kMapping ||
      holding.kind == ObjectKind::kNone) {
    return {};
  }
  const std::string advice =
      "Each belongs to a C++ object, which releases it when its last copy is destroyed. Find what "
      "keeps those objects: a container that only grows, a new with no delete, or a cycle of "
      "shared_ptr.";
  return is_cuda(holding.function)
             ? advice
             : fmt::format("{} Call {} only where your own code has retained it.", advice,
                           release_function(holding));
}

std::string advice_on_library_leak(const model::Stack& stack, const model::Process& process) {
  if (stack.caller == nullptr || stack.site == nullptr) return {};
  const bool is_users =
      stack.caller->module == process.executable ||
      (stack.site->owner == CodeOwner::kUser && stack.caller->module == stack.site->module);
  if (is_users) return {};
  const auto site = std::find(stack.frames.begin(), stack.frames.end(), stack.site);
  const model::Frame* callee =
      site != stack.frames.begin() && stack.site != stack.caller ? site[-1] : nullptr;
  const bool named =
      callee != nullptr && !callee->function.empty() && callee->module != stack.site->module;
  return fmt::format(
      "It is allocated inside {0}, not in your code{1}. If {0} has a function that frees what it "
      "returns, call that. If not, call it less often: for many steps at once, or only when you "
      "need "
      "the result. Send its maintainers this finding, with the stack from gpuwhy report --all.",
      stack.owner(), named ? fmt::format(", each time this line calls {}", callee->function) : "");
}

}  // namespace gpuwhy::diagnose
