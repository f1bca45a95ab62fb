#include <array>
#include <cstdio>

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {
namespace {

format::Failure failure_named(std::string_view error, format::ErrorKind kind,
                              format::ObjectKind missing) {
  format::Failure failure;
  failure.error = error;
  failure.kind = kind;
  failure.missing = missing;
  return failure;
}

}  // namespace

#define GPUWHY_ERROR(name, kind, missing) \
  case name: return failure_named(#name, format::ErrorKind::kind, format::ObjectKind::missing)

format::Failure failure_from(cl_int status) {
  switch (status) {
    GPUWHY_ERROR(CL_DEVICE_NOT_FOUND, kOther, kNone);
    GPUWHY_ERROR(CL_DEVICE_NOT_AVAILABLE, kOther, kNone);
    GPUWHY_ERROR(CL_COMPILER_NOT_AVAILABLE, kOther, kNone);
    GPUWHY_ERROR(CL_MEM_OBJECT_ALLOCATION_FAILURE, kOutOfMemory, kNone);
    GPUWHY_ERROR(CL_OUT_OF_RESOURCES, kOutOfResources, kNone);
    GPUWHY_ERROR(CL_OUT_OF_HOST_MEMORY, kOutOfHostMemory, kNone);
    GPUWHY_ERROR(CL_PROFILING_INFO_NOT_AVAILABLE, kOther, kNone);
    GPUWHY_ERROR(CL_MEM_COPY_OVERLAP, kOther, kNone);
    GPUWHY_ERROR(CL_IMAGE_FORMAT_MISMATCH, kOther, kNone);
    GPUWHY_ERROR(CL_IMAGE_FORMAT_NOT_SUPPORTED, kOther, kNone);
    GPUWHY_ERROR(CL_BUILD_PROGRAM_FAILURE, kOther, kNone);
    GPUWHY_ERROR(CL_MAP_FAILURE, kOther, kNone);
    GPUWHY_ERROR(CL_MISALIGNED_SUB_BUFFER_OFFSET, kOther, kNone);
    GPUWHY_ERROR(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, kOther, kNone);
    GPUWHY_ERROR(CL_COMPILE_PROGRAM_FAILURE, kOther, kNone);
    GPUWHY_ERROR(CL_LINKER_NOT_AVAILABLE, kOther, kNone);
    GPUWHY_ERROR(CL_LINK_PROGRAM_FAILURE, kOther, kNone);
    GPUWHY_ERROR(CL_DEVICE_PARTITION_FAILED, kOther, kNone);
    GPUWHY_ERROR(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_VALUE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_DEVICE_TYPE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_PLATFORM, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_DEVICE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_CONTEXT, kMissingObject, kContext);
    GPUWHY_ERROR(CL_INVALID_QUEUE_PROPERTIES, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_COMMAND_QUEUE, kMissingObject, kQueue);
    GPUWHY_ERROR(CL_INVALID_HOST_PTR, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_MEM_OBJECT, kMissingObject, kBuffer);
    GPUWHY_ERROR(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_IMAGE_SIZE, kBadSize, kNone);
    GPUWHY_ERROR(CL_INVALID_SAMPLER, kMissingObject, kSampler);
    GPUWHY_ERROR(CL_INVALID_BINARY, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_BUILD_OPTIONS, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_PROGRAM, kMissingObject, kProgram);
    GPUWHY_ERROR(CL_INVALID_PROGRAM_EXECUTABLE, kMissingObject, kProgram);
    GPUWHY_ERROR(CL_INVALID_KERNEL_NAME, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_KERNEL_DEFINITION, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_KERNEL, kMissingObject, kKernel);
    GPUWHY_ERROR(CL_INVALID_ARG_INDEX, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_ARG_VALUE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_ARG_SIZE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_KERNEL_ARGS, kMissingObject, kArgument);
    GPUWHY_ERROR(CL_INVALID_WORK_DIMENSION, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_WORK_GROUP_SIZE, kLaunchShape, kNone);
    GPUWHY_ERROR(CL_INVALID_WORK_ITEM_SIZE, kLaunchShape, kNone);
    GPUWHY_ERROR(CL_INVALID_GLOBAL_OFFSET, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_EVENT_WAIT_LIST, kMissingObject, kEvent);
    GPUWHY_ERROR(CL_INVALID_EVENT, kMissingObject, kEvent);
    GPUWHY_ERROR(CL_INVALID_OPERATION, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_GL_OBJECT, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_BUFFER_SIZE, kBadSize, kNone);
    GPUWHY_ERROR(CL_INVALID_MIP_LEVEL, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_GLOBAL_WORK_SIZE, kLaunchShape, kNone);
    GPUWHY_ERROR(CL_INVALID_PROPERTY, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_IMAGE_DESCRIPTOR, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_COMPILER_OPTIONS, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_LINKER_OPTIONS, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_DEVICE_PARTITION_COUNT, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_PIPE_SIZE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_DEVICE_QUEUE, kOther, kNone);
    GPUWHY_ERROR(CL_INVALID_SPEC_ID, kOther, kNone);
    GPUWHY_ERROR(CL_MAX_SIZE_RESTRICTION_EXCEEDED, kOther, kNone);
    default: break;
  }
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::array<char, 32> text{};
  snprintf(text.data(), text.size(), "OpenCL error %d", status);
  return failure_named(text.data(), format::ErrorKind::kOther, format::ObjectKind::kNone);
}

}  // namespace gpuwhy::collect::opencl
