// Graphs. The nodes of one are recorded when it is made executable, and count at each launch.
#include "collect/cuda/graphs.hpp"

#include "collect/cuda/handles.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/parameters.hpp"
#include "collect/cuda/timing.hpp"
#include "collect/cuda/transfers.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::CommandKind;
using format::GraphNode;

GPUWHY_DRIVER(cuGraphChildGraphNodeGetGraph);
GPUWHY_DRIVER(cuGraphGetNodes);
GPUWHY_DRIVER(cuGraphKernelNodeGetParams);
GPUWHY_DRIVER(cuGraphMemcpyNodeGetParams);
GPUWHY_DRIVER(cuGraphMemsetNodeGetParams);
GPUWHY_DRIVER(cuGraphNodeGetType);
GPUWHY_DRIVER(cuStreamIsCapturing);

constinit std::atomic<int> g_captures{0};

void record_kernel_node(GraphNode record, const CUDA_KERNEL_NODE_PARAMS& p) {
  PointerList pointers;
  auto* function = p.func != nullptr ? p.func : reinterpret_cast<CUfunction>(p.kern);
  const Handle kernel = inspect_kernel(function, nullptr, p.kernelParams, p.extra, pointers);
  record.operation = {.kind = CommandKind::kKernel,
                      .opaque = pointers.is_incomplete(),
                      .pointers = pointers.pointers(),
                      .kernel = kernel,
                      .grid = {p.gridDimX, p.gridDimY, p.gridDimZ},
                      .block = {p.blockDimX, p.blockDimY, p.blockDimZ},
                      .shared_bytes = p.sharedMemBytes};
  record_now(record);
}

void record_nodes(Handle executable, CUgraph graph);

void record_node(Handle executable, CUgraphNode node) {
  constexpr int kConditional = 13;  // from CUDA 12.3; its body cannot be asked for
  GraphNode record{executable, GraphNode::kAdd, handle_of(node)};
  CUgraphNodeType type{};
  if (driver_cuGraphNodeGetType(node, &type) != CUDA_SUCCESS) return;
  if (CUDA_KERNEL_NODE_PARAMS p{};
      type == CU_GRAPH_NODE_TYPE_KERNEL && driver_cuGraphKernelNodeGetParams(node, &p) == 0) {
    return record_kernel_node(record, p);
  }
  if (CUgraph child = nullptr;
      type == CU_GRAPH_NODE_TYPE_GRAPH && driver_cuGraphChildGraphNodeGetGraph(node, &child) == 0) {
    return record_nodes(executable, child);
  }
  if (CUDA_MEMCPY3D p{};
      type == CU_GRAPH_NODE_TYPE_MEMCPY && driver_cuGraphMemcpyNodeGetParams(node, &p) == 0) {
    record.operation = operation_of_copy(p);
  }
  if (CUDA_MEMSET_NODE_PARAMS p{};
      type == CU_GRAPH_NODE_TYPE_MEMSET && driver_cuGraphMemsetNodeGetParams(node, &p) == 0) {
    record.operation = {.kind = CommandKind::kFill,
                        .target = handle_of(p.dst),
                        .bytes = p.elementSize * p.width * p.height};
  }
  record.operation.opaque =
      type == CU_GRAPH_NODE_TYPE_KERNEL || static_cast<int>(type) == kConditional;
  if (record.operation.kind != CommandKind::kOther || record.operation.opaque) record_now(record);
}

void record_nodes(Handle executable, CUgraph graph) {
  size_t count = 0;
  if (driver_cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return;
  const size_t bytes = count * sizeof(void*);
  auto* nodes = static_cast<CUgraphNode*>(allocate_pages(bytes));
  if (nodes != nullptr && driver_cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS) {
    for (size_t i = 0; i < count; ++i) record_node(executable, nodes[i]);
  }
  free_pages(nodes, bytes);
}

void record_graph(CUgraphExec executable, CUgraph graph) {
  const OwnCalls own;
  record_now(GraphNode{handle_of(executable), GraphNode::kRemoveAll});
  record_nodes(handle_of(executable), graph);
}

void on_capture_begin(const Call& call) {
  if (call.succeeded()) ++g_captures;
}

// A capture that has gone wrong is ended by a call that fails.
void on_capture_end(const Call& call) {
  const auto& p = call.as<cuStreamEndCapture_params>();
  record_creation(call, format::ObjectKind::kGraph, p.phGraph);
  if (call.succeeded() || call.status() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
      call.status() == CUDA_ERROR_STREAM_CAPTURE_UNJOINED) {
    --g_captures;
  }
}

// CUPTI prepares a graph for timing when it is made executable.
void before_instantiate(const Call& /*call*/) { keep_timing_on(); }

// Every version begins with the same two parameters.
void on_instantiate(const Call& call) {
  const auto& p = call.as<cuGraphInstantiateWithFlags_params>();
  record_creation(call, format::ObjectKind::kGraph, p.phGraphExec);
  if (call.succeeded()) record_graph(*p.phGraphExec, p.hGraph);
}

void on_update(const Call& call) {
  const auto& p = call.as<cuGraphExecUpdate_v2_params>();
  if (call.succeeded()) record_graph(p.hGraphExec, p.hGraph);
}

void on_kernel_change(const Call& call) {
  const auto& p = call.as<cuGraphExecKernelNodeSetParams_v2_params>();
  if (!call.succeeded()) return;
  record_kernel_node({handle_of(p.hGraphExec), GraphNode::kReplace, handle_of(p.hNode)},
                     *p.nodeParams);
}

void on_switch(const Call& call) {
  const auto& p = call.as<cuGraphNodeSetEnabled_params>();
  if (!call.succeeded()) return;
  call.record_one(GraphNode{handle_of(p.hGraphExec),
                            p.isEnabled != 0 ? GraphNode::kEnable : GraphNode::kDisable,
                            handle_of(p.hNode)});
}

// What the graph then works on is not followed.
void on_other_change(const Call& call) {
  if (call.succeeded())
    call.record_one(format::StreamCommand{.number = call.number(), .operation = {.opaque = true}});
}

void before_launch(const Call& call) { call.choose_timing(Interest::kUsual); }

void on_launch(const Call& call) {
  const auto& [graph, given] = call.as<cuGraphLaunch_params>();
  CUstream stream = call.stream(given);
  if (!call.succeeded() || is_captured(stream)) return;
  const Handle executable = handle_of(graph);
  call.record([&](Recorder& recorder) {
    recorder.append(format::StreamCommand{call.number(), call.is_timed(), recorder.stack(),
                                          handle_of(stream), executable});
  });
}

constexpr std::array kHandlers = {
    Handler{"cuStreamBeginCapture", on_capture_begin},
    Handler{"cuStreamBeginCapture_v2", on_capture_begin},
    Handler{"cuStreamBeginCaptureToGraph", on_capture_begin},
    Handler{"cuStreamEndCapture", on_capture_end},
    Handler{"cuGraphInstantiate", on_instantiate, before_instantiate},
    Handler{"cuGraphInstantiate_v2", on_instantiate, before_instantiate},
    Handler{"cuGraphInstantiateWithFlags", on_instantiate, before_instantiate},
    Handler{"cuGraphInstantiateWithParams", on_instantiate, before_instantiate},
    Handler{"cuGraphExecUpdate", on_update},
    Handler{"cuGraphExecUpdate_v2", on_update},
    Handler{"cuGraphExecKernelNodeSetParams_v2", on_kernel_change},
    Handler{"cuGraphExecNodeSetParams", on_other_change},
    Handler{"cuGraphExecChildGraphNodeSetParams", on_other_change},
    Handler{"cuGraphExecMemcpyNodeSetParams", on_other_change},
    Handler{"cuGraphExecMemsetNodeSetParams", on_other_change},
    Handler{"cuGraphNodeSetEnabled", on_switch},
    Handler{"cuGraphLaunch", on_launch, before_launch},
};

}  // namespace

std::span<const Handler> graph_handlers() { return kHandlers; }

bool is_any_stream_captured() { return g_captures.load(std::memory_order_relaxed) > 0; }

bool is_captured(CUstream stream) {
  if (!is_any_stream_captured() || stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  const OwnCalls own;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  driver_cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace gpuwhy::collect::cuda
