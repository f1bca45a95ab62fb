#include "collect/level_zero/api.hpp"

namespace gpuwhy::collect::level_zero {
namespace {

using format::ErrorKind;

struct Error {
  ze_result_t result;
  std::string_view name;
  ErrorKind kind;
};

#define GPUWHY_ERROR(name, kind) \
  Error { ZE_RESULT_ERROR_##name, "ZE_RESULT_ERROR_" #name, ErrorKind::kind }
constexpr std::array kErrors = {
    GPUWHY_ERROR(DEVICE_LOST, kDeviceFault),
    GPUWHY_ERROR(OUT_OF_HOST_MEMORY, kOutOfHostMemory),
    GPUWHY_ERROR(OUT_OF_DEVICE_MEMORY, kOutOfMemory),
    GPUWHY_ERROR(MODULE_BUILD_FAILURE, kOther),
    GPUWHY_ERROR(MODULE_LINK_FAILURE, kOther),
    GPUWHY_ERROR(DEVICE_REQUIRES_RESET, kOther),
    GPUWHY_ERROR(DEVICE_IN_LOW_POWER_STATE, kOther),
    GPUWHY_ERROR(INSUFFICIENT_PERMISSIONS, kOther),
    GPUWHY_ERROR(NOT_AVAILABLE, kOther),
    GPUWHY_ERROR(DEPENDENCY_UNAVAILABLE, kOther),
    GPUWHY_ERROR(UNINITIALIZED, kOther),
    GPUWHY_ERROR(UNSUPPORTED_VERSION, kOther),
    GPUWHY_ERROR(UNSUPPORTED_FEATURE, kOther),
    GPUWHY_ERROR(INVALID_ARGUMENT, kOther),
    GPUWHY_ERROR(INVALID_NULL_HANDLE, kMissingObject),
    GPUWHY_ERROR(HANDLE_OBJECT_IN_USE, kOther),
    GPUWHY_ERROR(INVALID_NULL_POINTER, kOther),
    GPUWHY_ERROR(INVALID_SIZE, kOther),
    GPUWHY_ERROR(UNSUPPORTED_SIZE, kBadSize),
    GPUWHY_ERROR(UNSUPPORTED_ALIGNMENT, kOther),
    GPUWHY_ERROR(INVALID_SYNCHRONIZATION_OBJECT, kOther),
    GPUWHY_ERROR(INVALID_ENUMERATION, kOther),
    GPUWHY_ERROR(UNSUPPORTED_ENUMERATION, kOther),
    GPUWHY_ERROR(UNSUPPORTED_IMAGE_FORMAT, kOther),
    GPUWHY_ERROR(INVALID_NATIVE_BINARY, kOther),
    GPUWHY_ERROR(INVALID_GLOBAL_NAME, kOther),
    GPUWHY_ERROR(INVALID_KERNEL_NAME, kOther),
    GPUWHY_ERROR(INVALID_FUNCTION_NAME, kOther),
    GPUWHY_ERROR(INVALID_GROUP_SIZE_DIMENSION, kLaunchShape),
    GPUWHY_ERROR(INVALID_GLOBAL_WIDTH_DIMENSION, kOther),
    GPUWHY_ERROR(INVALID_KERNEL_ARGUMENT_INDEX, kOther),
    GPUWHY_ERROR(INVALID_KERNEL_ARGUMENT_SIZE, kOther),
    GPUWHY_ERROR(INVALID_KERNEL_ATTRIBUTE_VALUE, kOther),
    GPUWHY_ERROR(INVALID_MODULE_UNLINKED, kOther),
    GPUWHY_ERROR(INVALID_COMMAND_LIST_TYPE, kOther),
    GPUWHY_ERROR(OVERLAPPING_REGIONS, kOther),
    GPUWHY_ERROR(UNKNOWN, kOther),
};

}  // namespace

void classify_error(ze_result_t result, format::Failure& failure) {
  const auto* known = std::find_if(kErrors.begin(), kErrors.end(),
                                   [&](const Error& e) { return e.result == result; });
  failure.error = known != kErrors.end() ? known->name : "an unknown error";
  failure.kind = known != kErrors.end() ? known->kind : ErrorKind::kOther;
  // Runtimes try a feature to learn whether the driver has it.
  failure.vacuous |= result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

}  // namespace gpuwhy::collect::level_zero
