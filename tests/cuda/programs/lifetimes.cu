// What ends with something else, and graphs that change. usage: lifetimes MODE
#include <vector>

#include "support.cuh"

namespace {

float* g_data;

__global__ void add(float* data, float amount) { *data += amount; }
__global__ void draw(cudaSurfaceObject_t surface) { surf2Dwrite(1.0F, surface, 0, 0); }

cudaGraphNode_t add_kernel(cudaGraph_t graph, const cudaGraphNode_t* after, float* data,
                           float amount) {
  void* arguments[] = {&data, &amount};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(add), 1, 1, 0, arguments};
  cudaGraphNode_t node;
  CHECK(cudaGraphAddKernelNode(&node, graph, after, after != nullptr ? 1 : 0, &kernel));
  return node;
}

// A child graph that fills `bytes`, a copy of as many, a fill, and a kernel, in a row.
struct Chain {
  explicit Chain(size_t bytes) {
    const cudaMemsetParams how{g_data + 1024, 0, 0, 1, bytes, 1};
    cudaGraphNode_t inner;
    CHECK(cudaGraphCreate(&graph, 0) || cudaGraphCreate(&child_graph, 0));
    CHECK(cudaGraphAddMemsetNode(&inner, child_graph, nullptr, 0, &how));
    CHECK(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, child_graph));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &child, 1, g_data + 2048, g_data + 1024, bytes,
                                   cudaMemcpyDeviceToDevice));
    CHECK(cudaGraphAddMemsetNode(&fill, graph, &copy, 1, &how));
    kernel = add_kernel(graph, &fill, g_data, 1);
  }
  cudaGraph_t graph, child_graph;
  cudaGraphNode_t child, copy, fill, kernel;
};

// Prints how often the kernel has run.
void updates() {
  const Chain original(1024), update(1024), smaller(256);
  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo outcome;
  CHECK(cudaGraphInstantiate(&executable, original.graph, 0));
  CHECK(cudaGraphNodeSetEnabled(executable, original.kernel, 0));
  CHECK(cudaGraphExecUpdate(executable, update.graph, &outcome));
  CHECK(cudaGraphLaunch(executable, nullptr));

  cudaGraphNodeParams fill{};
  fill.type = cudaGraphNodeTypeMemset;
  fill.memset = {g_data + 1024, 0, 0, 1, 128, 1};
  CHECK(cudaGraphExecNodeSetParams(executable, original.fill, &fill));
  CHECK(cudaGraphExecChildGraphNodeSetParams(executable, original.child, smaller.child_graph));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, original.copy, g_data + 2048, g_data + 1024,
                                           512, cudaMemcpyDeviceToDevice));
  CHECK(cudaGraphNodeSetEnabled(executable, original.kernel, 1));
  for (int launch = 0; launch < 10; ++launch) CHECK(cudaGraphLaunch(executable, nullptr));
  float runs = 0;
  CHECK(cudaMemcpy(&runs, g_data, sizeof runs, cudaMemcpyDeviceToHost));
  std::printf("%g\n", runs);
}

// Each body belongs to its node, in the only graph that the program makes.
void bodies() {
  cudaStream_t stream;
  cudaGraph_t graph;
  CHECK(cudaStreamCreate(&stream) || cudaGraphCreate(&graph, 0));
  for (int round = 0; round < 200; ++round) {
    cudaGraphNodeParams branch{};
    branch.type = cudaGraphNodeTypeConditional;
    branch.conditional.type = cudaGraphCondTypeIf;
    branch.conditional.size = 1;
    CHECK(cudaGraphConditionalHandleCreate(&branch.conditional.handle, graph));
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &branch));
#else
    CHECK(cudaGraphAddNode(&node, graph, nullptr, 0, &branch));
#endif
    cudaGraph_t body = branch.conditional.phGraph_out[0];
    CHECK(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                        cudaStreamCaptureModeGlobal));
    touch<<<1, 32, 0, stream>>>(g_data);
    CHECK(cudaStreamEndCapture(stream, &body));
    touch<<<1, 32>>>(g_data);
    CHECK(cudaDeviceSynchronize());
  }
}

void resets() {
  std::vector<std::vector<char>> spacers;  // keep the driver from using addresses again
  for (int round = 0; round < 8; ++round) {
    CHECK(cudaMalloc(&g_data, kMiB));
    for (int step = 0; step < 25; ++step) {
      cudaEvent_t event;
      CHECK(cudaEventCreate(&event));
      touch<<<1, 32>>>(g_data);
      CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaDeviceReset());
    for (size_t i = 0; i < 4096; ++i) spacers.emplace_back(16 + i % 64 * 16);
  }
}

void surface() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaSurfaceObject_t object;
  CHECK(cudaMallocArray(&resource.res.array.array, &format, 4096, 4096, cudaArraySurfaceLoadStore));
  CHECK(cudaCreateSurfaceObject(&object, &resource));
  draw<<<1, 1>>>(object);
  CHECK(cudaDeviceSynchronize());
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const Modes modes = {
      {"updates", updates}, {"bodies", bodies}, {"resets", resets}, {"surface", surface}};
  CHECK(cudaMalloc(&g_data, kMiB));
  CHECK(cudaMemset(g_data, 0, kMiB));
  modes.at(arguments[1])();
}
