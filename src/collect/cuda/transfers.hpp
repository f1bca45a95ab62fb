#pragma once

#include <algorithm>

#include "collect/cuda/calls.hpp"

namespace gpuwhy::collect::cuda {

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
format::Operation operation_of_copy(const auto& copy) {
  using format::CommandKind;
  const auto end_of = [](CUmemorytype type, const void* host, CUdeviceptr device, CUarray array) {
    return type == CU_MEMORYTYPE_HOST    ? handle_of(host)
           : type == CU_MEMORYTYPE_ARRAY ? handle_of(array)
                                         : handle_of(device);
  };
  const bool from_host = copy.srcMemoryType == CU_MEMORYTYPE_HOST;
  const bool to_host = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
  format::Operation operation{
      .kind = from_host ? (to_host ? CommandKind::kHostToHost : CommandKind::kHostToDevice)
                        : (to_host ? CommandKind::kDeviceToHost : CommandKind::kDeviceToDevice),
      .source = end_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray),
      .target = end_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray),
      .bytes = copy.WidthInBytes * copy.Height};
  if (copy.srcMemoryType == CU_MEMORYTYPE_UNIFIED || copy.dstMemoryType == CU_MEMORYTYPE_UNIFIED) {
    operation.kind = CommandKind::kCopy;
  }
  if constexpr (requires { copy.Depth; }) operation.bytes *= copy.Depth;
  return operation;
}

}  // namespace gpuwhy::collect::cuda
