// Whether growth is kept by PyTorch's autograd graphs. Their nodes are small blocks on the host,
// whatever device the tensors are on, so graphs that pile up show in the heap.
#pragma once

#include "diagnose/growth/growth.hpp"

namespace gpuwhy::diagnose {

// Nodes are sampled once per 32 KiB, so this much growth is a few samples.
inline constexpr double kLeastNodeBytes = 64e3;

enum class KeptGraphs : uint8_t {
  kNone,
  kNodes,  // only the graphs' nodes grow, as when a backward pass has freed their tensors
  kWhole,
  kRetained,     // graphs are kept with their tensors, although backward passes run
  kOfGradients,  // backward() itself builds graphs, and stores their results in .grad
  kUsed,         // graphs were kept until one backward pass consumed them all, which is not a leak
};

bool has_backward_pass(const Growth& growth, const model::StackTable& stacks);
KeptGraphs kept_graphs_in(const Growth& growth, const model::StackTable& stacks);
std::string_view advice_on(KeptGraphs graphs);

}  // namespace gpuwhy::diagnose
