#include "diagnose/libraries/torch_modules.hpp"

#include <fmt/format.h>

#include <regex>

#include "diagnose/libraries/autograd.hpp"
#include "diagnose/support/script_lines.hpp"

namespace gpuwhy::diagnose {
namespace {

bool is_users_script(const model::Frame* frame) {
  return frame->is_script && frame->owner == model::CodeOwner::kUser;
}

bool calls_module(const model::Frame* frame) {
  return frame->file.ends_with("/torch/nn/modules/module.py");
}

bool is_forward(const model::Frame* frame) { return frame->function.ends_with("forward"); }

// A module that has hooks calls them, and its forward method, from this function.
bool calls_hooks(const model::Frame* frame) {
  return calls_module(frame) && frame->function.ends_with("inner");
}

// The scripts' frames inside the innermost call of a module, if that module has hooks.
std::vector<const model::Frame*> frames_in_hooked_call(const model::Stack& stack) {
  const auto call = std::ranges::find_if(stack.frames, calls_module);
  std::vector<const model::Frame*> frames;
  if (call != stack.frames.end() && calls_hooks(*call))
    std::copy_if(stack.frames.begin(), call, std::back_inserter(frames),
                 std::mem_fn(&model::Frame::is_script));
  return frames;
}

}  // namespace

void blame_hook(const Growth& growth, const model::StackTable& stacks, Finding& finding) {
  const model::Stack& stack = stacks[growth.holding->stack];
  if (std::ranges::none_of(stack.frames, calls_hooks)) return;
  const std::vector<const model::Frame*> frames = frames_in_hooked_call(stack);
  if (frames.empty() || std::ranges::any_of(frames, is_forward)) {
    finding.fix +=
        " A module that makes these has a hook. If the hook stores them, call remove() on the "
        "handle "
        "that register_forward_hook returns, once you have what you need.";
    return;
  }
  // A decorator of the forward method is called from the same place as a hook.
  const auto shows_it_calls_forward = [&](const model::Holding& other) {
    const auto others = frames_in_hooked_call(stacks[other.stack]);
    return std::ranges::any_of(others, is_forward) && others.back()->file == frames.back()->file &&
           others.back()->function == frames.back()->function;
  };
  if (!is_users_script(frames.back()) ||
      std::ranges::any_of(growth.process->history.holdings, shows_it_calls_forward))
    return;
  finding.fix =
      "This runs in a hook, which PyTorch calls in every pass until it is removed. Keep the "
      "handle that register_forward_hook returns, and call its remove() when you have what you "
      "need. If the hook must stay: " +
      finding.fix;
}

void blame_running_value(const Growth& growth, const model::StackTable& stacks, Finding& finding) {
  static const std::regex chains(
      R"(^\s*(self\.\w+)\s*(\+=|=[^=].*\1\b|\.(mul|add|lerp|addcmul)_\())");
  std::map<std::string, std::pair<model::StackId, int64_t>> lines;
  for (const model::Holding& each : growth.process->history.holdings) {
    const model::Stack& stack = stacks[each.stack];
    if (each.kind != model::ObjectKind::kNone || !stack.makes_graph_node || stack.site == nullptr ||
        each.floor.top.time_ns < growth.from_ns(0.5))
      continue;
    lines.try_emplace(stack.site_key(), each.stack, 0).first->second.second +=
        each.floor.top.amount;
  }
  std::erase_if(lines, [&](const auto& line) {
    return static_cast<double>(line.second.second) < kLeastNodeBytes;
  });
  std::optional<model::StackId> found;
  for (const auto& [key, line] : lines) {
    const model::Stack& stack = stacks[line.first];
    // If nodes are kept outside the model too, such as the loss's, the loop keeps the graphs.
    if (stack.tensor_role != model::TensorRole::kActivation) return;
    const std::string code = code_at(*stack.site, stacks);
    if (std::smatch match;
        std::regex_search(code, match, chains) && !is_reset_above(match[1], *stack.site, stacks))
      found = line.first;
  }
  if (!found) return;
  if (stacks[*found].site_key() != stacks[finding.stack].site_key()) {
    finding.mentions.insert(finding.mentions.begin(),
                            {"those allocations", finding.stack, " are made at"});
    finding.plots.front().label = "held by those";
  }
  std::erase_if(finding.mentions, [&](const Mention& each) {
    return stacks[each.stack].site_key() == stacks[*found].site_key();
  });
  finding.stack = *found;
  finding.fix =
      "This line computes an attribute from its old value, which joins each step's autograd graph "
      "to the last. If it is a running statistic, update it under torch.no_grad(). If it is a "
      "state "
      "that needs gradients, call .detach() on it after each backward pass. If that is not the "
      "cause: " +
      finding.fix;
}

void blame_unregistered_attribute(const model::Run& run, Finding& finding) {
  static const std::regex attribute(R"(self\.\w+)");
  const auto& frames = run.stacks[finding.stack].frames;
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
    if (!is_users_script(*frame) || !std::any_of(frame, frames.end(), calls_module)) continue;
    model::Frame loop = **frame;
    loop.line = loop_around(loop, run.stacks);
    const std::string code = code_at(**frame, run.stacks) + ' ' + code_at(loop, run.stacks);
    // Layers fail inside their own forward method, which the line calls.
    const bool is_in_layer = std::any_of(frames.begin(), frame, calls_module);
    for (std::sregex_iterator used(code.begin(), code.end(), attribute), end; used != end; ++used) {
      const std::string name = used->str();
      const model::StackId line = script_line_like(
          fmt::format(R"(^\s*{}\s*=\s*{})", name, is_in_layer ? R"([\[{])" : "torch"), run);
      if (line == model::StackId::kEmpty || run.stacks[line].site->file != loop.file) continue;
      finding.mentions.push_back({name + " is set", line, " at"});
      finding.fix =
          is_in_layer
              ? fmt::format(
                    "model.to() does not move layers that are in a plain list or dict, and "
                    "model.parameters() leaves them out. Make {} an nn.ModuleList or an "
                    "nn.ModuleDict. If it does not hold layers: {}",
                    name, finding.fix)
              : fmt::format(
                    "model.to() does not move a tensor that is a plain attribute. Create {} "
                    "with self.register_buffer. If it is moved already: {}",
                    name, finding.fix);
      return;
    }
  }
}

}  // namespace gpuwhy::diagnose
