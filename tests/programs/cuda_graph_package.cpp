// Updates a graph in every step, as XLA does, on the stand-in for the CUDA driver.
#include "fake_cuda/fake.hpp"

namespace {

FakeGraph graph_with(const char* name) {
  FakeNode node{CU_GRAPH_NODE_TYPE_KERNEL};
  cuModuleGetFunction(&node.kernel.func, nullptr, name);
  return {node};
}

}  // namespace

// Each of the kernels in turn takes the graph's one place for 50 steps.
extern "C" void update_and_launch() {
  FakeGraph first = graph_with("first");
  FakeGraph second = graph_with("second");
  FakeGraph whole{{.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = reinterpret_cast<CUgraph>(&first)}};
  CUgraphExec executable = nullptr;
  cuGraphInstantiateWithFlags(&executable, reinterpret_cast<CUgraph>(&whole), 0);
  for (int step = 0; step < 150; ++step) {
    cuGraphExecChildGraphNodeSetParams(
        executable, reinterpret_cast<CUgraphNode>(whole.data()),
        reinterpret_cast<CUgraph>(step / 50 == 1 ? &second : &first));
    cuGraphLaunch(executable, nullptr);
  }
}
