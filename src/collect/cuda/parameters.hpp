// The structures in which CUPTI hands over a driver call's arguments.
#pragma once

#include <cupti.h>

#include <array>
#include <cstdint>

namespace gpuwhy::collect::cuda {

// Those of functions that are newer than CUDA 12.0, whose headers must do.
struct EnumerateParameters {
  void** handles;
  unsigned count;
};
struct CopyBatchParameters {
  const CUdeviceptr* targets;
  const CUdeviceptr* sources;
  const size_t* sizes;
  size_t count;
  const void* attributes;
  const size_t* attribute_indexes;
  size_t attribute_count;
  std::array<CUstream, 2> last;  // the stream, which CUDA 12 has after one more pointer
};

constexpr uint64_t element_bytes_of(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: return 1;
  }
}

}  // namespace gpuwhy::collect::cuda
