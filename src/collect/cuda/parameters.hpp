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
struct CaptureIntoGraphParameters {
  CUstream stream;
  CUgraph graph;
};
template <class Details>
struct NodeChangeParameters {
  CUgraphExec executable;
  CUgraphNode node;
  Details details;
};
// CUgraphNodeParams, as far as it is read.
struct AnyNodeParameters {
  struct Copy {
    std::array<uint64_t, 2> flags_and_context;
    CUDA_MEMCPY3D details;
  };
  struct Child {
    CUgraph graph;
    uint32_t is_moved;  // into its parent. Before CUDA 12.9 this is reserved, and 0
  };
  CUgraphNodeType type;
  std::array<int, 3> reserved;
  union {
    CUDA_KERNEL_NODE_PARAMS kernel;
    Copy copy;
    CUDA_MEMSET_NODE_PARAMS fill;
    Child child;
  };
};
// The second version has one more argument before the node's parameters.
template <size_t kArgumentsBefore>
struct AddNodeParameters {
  std::array<uint64_t, kArgumentsBefore> before;
  const AnyNodeParameters* node;
};

}  // namespace gpuwhy::collect::cuda
