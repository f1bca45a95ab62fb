#include "diagnose/libraries/jax_tracing.hpp"

#include <fmt/format.h>

#include "diagnose/support/advice.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

bool is_users(const model::Frame* frame) { return frame->owner == model::CodeOwner::kUser; }

bool traces(const model::Frame* frame) {
  return frame->file.ends_with("/jax/_src/interpreters/partial_eval.py") &&
         frame->function.starts_with("trace_to_jaxpr");
}

// Forward-mode derivatives, which store nothing, do not pass through these.
bool differentiates_backwards(const model::Frame* frame) {
  return frame->file.ends_with("/jax/_src/api.py") &&
         model::contains_any(frame->function, {"grad_f", "vjp"});
}

bool scans(const model::Frame* frame) {
  return frame->file.ends_with("/control_flow/loops.py") &&
         model::contains_any(frame->function, {"scan"});
}

bool checkpoints(const model::Frame* frame) { return frame->file.ends_with("/ad_checkpoint.py"); }

enum class Stage : uint8_t { kNotInJax, kOther, kTracing, kLowering, kCompiling };

Stage stage_of(const model::Stack& stack) {
  Stage stage = Stage::kNotInJax;
  for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
    const std::string& file = (*frame)->file;
    if (traces(*frame)) return Stage::kTracing;
    if (file.ends_with("/jax/_src/interpreters/mlir.py")) return Stage::kLowering;
    if (file.ends_with("/jax/_src/compiler.py")) return Stage::kCompiling;
    if (model::contains_any(file, {"/jax/_src/"})) stage = Stage::kOther;
  }
  return stage;
}

}  // namespace

// A compilation ends where the stages start again, or where the thread has long been in none.
std::vector<Compilation> jax_compilations_in(const model::Process& process,
                                             const model::StackTable& stacks) {
  std::vector<Compilation> found;
  std::map<model::StackId, Stage> stages;
  Stage last = Stage::kNotInJax;  // of the compilation that is under way, if any
  for (const model::HostSample& sample : process.samples.all) {
    if (sample.thread != process.pid) continue;
    const auto [known, is_new] = stages.try_emplace(sample.stack);
    if (is_new) known->second = stage_of(stacks[sample.stack]);
    const Stage stage = known->second;
    // If the earlier stages were too brief to be sampled, there may be many small compilations.
    if (stage == Stage::kCompiling && last == Stage::kNotInJax) continue;
    if (stage >= Stage::kTracing) {
      if (last == Stage::kNotInJax || stage < last)
        found.push_back({sample.time_ns - std::min(sample.time_ns, sample.duration_ns)});
      found.back().end_ns = sample.time_ns + sample.duration_ns;
      last = stage;
    } else if (last != Stage::kNotInJax &&
               (stage == Stage::kNotInJax ||
                sample.time_ns > 2 * found.back().end_ns - found.back().start_ns)) {
      last = Stage::kNotInJax;
    }
  }
  return found;
}

std::vector<Tracing> tracing_in(const model::Process& process, const model::StackTable& stacks) {
  std::map<model::StackId, double> ns_by_stack;
  for (const model::HostSample& sample : process.samples.all)
    ns_by_stack[sample.stack] += static_cast<double>(sample.duration_ns);
  std::vector<Tracing> found;
  for (const auto& [id, ns] : ns_by_stack) {
    const auto& frames = stacks[id].frames;
    const auto outside = std::find_if(frames.rbegin(), frames.rend(), traces).base();
    const auto call = std::find_if(outside, frames.end(), is_users);
    if (call != frames.end() && std::any_of(frames.begin(), outside, is_users))
      found.push_back({id, {frames.begin(), outside}, *call, ns});
  }
  return found;
}

void blame_saved_values(const model::Process& process, const model::StackTable& stacks,
                        Finding& finding) {
  bool has_gradient = false;
  const model::Frame* scan = nullptr;
  for (const Tracing& each : tracing_in(process, stacks)) {
    if (!model::is_same_line(each.call, stacks[finding.stack].site)) continue;
    if (std::ranges::any_of(each.frames, checkpoints)) return;
    const auto gradient = std::ranges::find_if(each.frames, differentiates_backwards);
    if (gradient == each.frames.end()) continue;
    has_gradient = true;
    const auto line =
        std::find_if(std::find_if(each.frames.begin(), gradient, scans), gradient, is_users);
    if (line != gradient) scan = *line;
  }
  if (!has_gradient) return;
  finding.detail +=
      scan != nullptr
          ? fmt::format(
                " The function takes a gradient through the loop at {}, and so stores the "
                "intermediate values of every round for the backward pass.",
                line_text(scan))
          : " The function takes a gradient, and so stores its intermediate values for the "
            "backward pass.";
  finding.fix = fmt::format(
      "Wrap {} in jax.checkpoint, which computes those values again when they are needed. If that "
      "is not enough: {}",
      scan != nullptr ? "the body of that loop" : "each layer or stage of the function",
      finding.fix);
}

}  // namespace gpuwhy::diagnose
