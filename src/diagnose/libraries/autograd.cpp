#include "diagnose/libraries/autograd.hpp"

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Holding;

bool is_of_same_work(const Holding& other, const Growth& growth, const model::StackTable& stacks) {
  if (stacks[other.stack].source_hash == stacks[growth.holding->stack].source_hash) return true;
  if (growth.loop == nullptr) return false;
  const model::BeatId beat =
      growth.is_clocked_by_calls() ? other.after_command : other.after_allocation;
  return std::ranges::count(growth.loop->beats, beat) > 0;
}

bool is_freed_by_backward_pass(const Growth& growth, const model::StackTable& stacks) {
  constexpr uint64_t kNearNs = 50'000'000;  // a few samples
  const uint64_t freed_ns = growth.floor.release.time_ns;
  return growth.released &&
         std::ranges::any_of(growth.process->samples.all, [&](const model::HostSample& sample) {
           return stacks[sample.stack].starts_backward_pass && sample.time_ns > growth.until_ns() &&
                  sample.time_ns + kNearNs > freed_ns &&
                  sample.time_ns < growth.floor.freed_ns + kNearNs;
         });
}

// A function that is written in Python, such as checkpointing, may run a forward pass of its own.
bool is_of_python_function(const model::Frame* frame) {
  return frame->function.starts_with("torch::autograd::PyNode::") ||
         frame->file.ends_with("/torch/utils/checkpoint.py");
}

// A backward pass makes nodes only under create_graph=True. torch.autograd.grad returns their
// results, while backward() stores each in the tensor that its graph leads back to.
bool stores_gradient_graphs(const Growth& growth, const model::StackTable& stacks) {
  const auto calls_backward = [](const model::Frame* frame) {
    return frame->function == "backward" && frame->file.ends_with("/torch/autograd/__init__.py");
  };
  const bool is_of_tensors = growth.holding->pool == model::Pool::kPyTorch ||
                             stacks[growth.holding->stack].owner().starts_with("libc10");
  return is_of_tensors && !growth.released &&
         std::ranges::any_of(growth.process->history.holdings, [&](const Holding& each) {
           const model::Stack& stack = stacks[each.stack];
           return each.kind == model::ObjectKind::kNone && stack.makes_graph_node &&
                  each.floor.top.time_ns > growth.from_ns(0.5) && each.live() > 0 &&
                  std::ranges::any_of(frames_within_site(stack), calls_backward) &&
                  std::ranges::none_of(stack.frames, is_of_python_function);
         });
}

}  // namespace

bool has_backward_pass(const Growth& growth, const model::StackTable& stacks) {
  const model::Process& process = *growth.process;
  // Look only at this loop's own stacks, since a training loop may alternate with it.
  if (growth.loop != nullptr) {
    return std::ranges::any_of(growth.loop->beats, [&](auto id) {
      return stacks[process.beat(id).stack].starts_backward_pass;
    });
  }
  return std::ranges::any_of(process.samples.all, [&](const model::HostSample& sample) {
    return stacks[sample.stack].starts_backward_pass && sample.time_ns > growth.from_ns(0.5) &&
           sample.time_ns < growth.until_ns();
  });
}

KeptGraphs kept_graphs_in(const Growth& growth, const model::StackTable& stacks) {
  if (growth.holding->is_memory() && stores_gradient_graphs(growth, stacks))
    return KeptGraphs::kOfGradients;
  const auto share_that = [&](bool model::Stack::*is) {
    return growth.sum([&](const Holding* each) {
      return stacks[each->stack].*is ? each->floor.top.amount : 0;
    }) / std::max(growth.amount, 1.0);
  };
  if (!growth.holding->is_memory() || share_that(&model::Stack::in_autograd_operator) < 0.5)
    return KeptGraphs::kNone;
  const model::History& history = growth.process->history;
  Holdings nodes;
  for (const Holding& each : history.holdings) {
    if (each.kind == model::ObjectKind::kNone && stacks[each.stack].makes_graph_node &&
        is_of_same_work(each, growth, stacks))
      nodes.push_back(&each);
  }
  const Curve curve(*growth.process, nodes);
  const auto at = [&](uint64_t ns) { return curve[history.epoch_at(ns)]; };
  const auto& marks = growth.floor.marks;
  const auto half =
      std::partition_point(marks.begin(), marks.end() - 1, [&](const model::Mark& mark) {
        return 2 * mark.amount < marks.front().amount + marks.back().amount;
      });
  const auto [first, middle, last] =
      std::tuple(at(growth.from_ns()), at(half->time_ns), at(growth.until_ns()));
  // Each step builds and frees one graph, so it is the minimum in each epoch that must rise.
  const size_t end = history.epoch_at(growth.until_ns());
  const double late = std::max(last.low, curve[end - std::min<size_t>(end, 1)].low);
  if (middle.low - first.low < kLeastNodeBytes || late - middle.low < kLeastNodeBytes ||
      late < 1.25 * middle.low)
    return KeptGraphs::kNone;
  if (is_freed_by_backward_pass(growth, stacks) && !has_backward_pass(growth, stacks))
    return KeptGraphs::kUsed;
  // The factor allows for a node's other blocks, such as those for the shapes of its tensors.
  if (growth.holding->is_on_host() && growth.amount < 8 * last.high) return KeptGraphs::kNodes;
  return has_backward_pass(growth, stacks) ? KeptGraphs::kRetained : KeptGraphs::kWhole;
}

std::string_view advice_on(KeptGraphs graphs) {
  switch (graphs) {
    case KeptGraphs::kNodes:
      return "The autograd graph of each step is kept by a result that is stored or summed, such "
             "as the loss. Store or "
             "add loss.item() or loss.detach() instead, and where no gradients are needed use "
             "torch.no_grad().";
    case KeptGraphs::kRetained:
      return "Autograd graphs pile up though backward passes run. Call .detach() on a state that "
             "is carried from step "
             "to step, and drop retain_graph=True. Keep only loss.item() of a loss, and only the "
             "outputs that you need.";
    case KeptGraphs::kOfGradients:
      return "backward(create_graph=True) stores in each tensor's .grad a graph that refers back "
             "to that tensor, so neither can be freed. Get the gradients from "
             "torch.autograd.grad(..., create_graph=True) instead, or set each .grad to None after "
             "use.";
    default:
      return "A result that this loop stores or sums keeps its autograd graph, with the tensors "
             "saved for a backward "
             "pass that was not seen to come. If the loop needs no gradients, as in validation, "
             "run it under "
             "torch.no_grad(): model.eval() does not do that. If it does, call backward() in each "
             "step and keep only "
             "loss.item(), or if one pass must cover all the steps, use torch.utils.checkpoint.";
  }
}

}  // namespace gpuwhy::diagnose
