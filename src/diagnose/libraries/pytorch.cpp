#include <fmt/format.h>

#include <array>
#include <cmath>

#include "diagnose/apis/terms.hpp"
#include "diagnose/libraries/pytorch_errors.hpp"
#include "diagnose/libraries/slow_step.hpp"
#include "diagnose/libraries/torch_loader.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kPyTorchFrames = {
    FrameMeaning{Pursuit::kInput, "/torch/utils/data/"},
    FrameMeaning{Pursuit::kLoading, "/torch/serialization.py", "load"},
    FrameMeaning{Pursuit::kOutput, "/torch/serialization.py", "save"},
    FrameMeaning{Pursuit::kLoading, "/safetensors/", "load"},
    FrameMeaning{Pursuit::kCompiling, "/torch/_dynamo/convert_frame.py"},
    FrameMeaning{Pursuit::kCompiling, "/torch/_inductor/compile_fx.py"},
    FrameMeaning{Pursuit::kTuning, "/torch/_inductor/runtime/", "autotune_to_one_config"},
    FrameMeaning{Pursuit::kTuning, "/libtorch_cuda", "plans_from_find"},
    FrameMeaning{Pursuit::kTuning, "/libtorch_cuda", "time_sorted_plan"},
    FrameMeaning{Pursuit::kOtherRank, "/libtorch", "c10d::Work::wait"},
    FrameMeaning{Pursuit::kOtherRank, "/torch/distributed/distributed_c10d.py", "barrier"},
    FrameMeaning{Pursuit::kOtherRank, "/libtorch", "c10d::Reducer::finalize_backward"},
    FrameMeaning{Pursuit::kOtherRank, "/libtorch", "gloo::"},
};

constexpr std::string_view kOnRecompiling =
    "Keep shapes, and the Python values that the code depends on, the same from step to step, or "
    "pass dynamic=True to torch.compile. Keep a counter in a tensor, or outside the compiled code. "
    "TORCH_LOGS=recompiles says why it compiles again. By default it gives up after 8 times, and "
    "runs that code uncompiled.";
constexpr std::string_view kOnPrinting =
    "Print only every so many steps, or collect the tensors and print them after the loop.";
constexpr std::string_view kOnReading =
    "Leave the values on the device, and sum or torch.stack them there. Call .item() or .tolist() "
    "once on the result, and only in the steps that need it.";
constexpr std::string_view kOnFetching =
    "Collect the detached results on the device, and fetch many at once with torch.cat and one "
    ".cpu().";
constexpr std::string_view kOnMasks =
    "A mask makes the host wait for the size of the result. Keep the shape instead: use "
    "torch.where or masked_fill, or multiply by the mask.";
constexpr std::string_view kOnUploading =
    "Make the tensor once before the loop, or directly on the device. Data that changes can go "
    "from pinned memory, with non_blocking=True.";
constexpr std::string_view kOnMoving =
    "Move many items in one call, as one tensor. A copy to the GPU need not wait if it is from "
    "pinned memory, with non_blocking=True.";
constexpr std::string_view kOnHostTensors =
    "PyTorch computes this on the CPU, since its tensors are there. Make them on the GPU with "
    "device=, or move them before these operations. If the result is the same in each step, "
    "compute it once.";
constexpr std::string_view kOnLists =
    "PyTorch converts a list one number at a time, even a list of NumPy arrays. Join those with "
    "numpy.stack and call torch.from_numpy, which copies nothing. Better, convert all the data "
    "once, before the loop.";
constexpr std::string_view kOnRandom =
    "These random numbers are made on the CPU. Pass device=\"cuda\" to the function that makes "
    "them, in place of moving them afterwards.";
constexpr std::string_view kOnTensorDataset =
    "The DataLoader takes the tensors apart row by row, and stacks the rows again. Index them with "
    "a whole batch instead: for rows in order.split(batch_size), use x[rows] and y[rows]. Let "
    "order be torch.randperm(len(x)) if it shuffles, or else torch.arange(len(x)) or the sampler's "
    "indices.";

constexpr FrameAdvice wait_in(std::string_view module, std::string_view function,
                              std::string_view what, std::string_view fix) {
  return {{Pursuit::kDeviceWait, module, function}, what, fix};
}

constexpr std::array kPyTorchAdvice = {
    wait_in("/torch/_tensor.py", "__repr__", "Printing a tensor", kOnPrinting),
    wait_in("/torch/_tensor.py", "__format__", "Formatting a tensor", kOnPrinting),
    wait_in("/libtorch", "at::_ops::is_nonzero::", "Testing a tensor, as in `if` or `while`,",
            "Choose between the results with torch.where, which needs no wait, or test only every "
            "few steps."),
    wait_in("/libtorch", "at::_ops::nonzero::", "Selecting by a boolean mask", kOnMasks),
    wait_in("/libtorch", "at::_ops::masked_select::", "masked_select", kOnMasks),
    wait_in("/libtorch", "THPVariable_item(", ".item()", kOnReading),
    wait_in("/libtorch", "THPVariable_float_scalar(", "float() of a tensor", kOnReading),
    wait_in("/libtorch", "THPVariable_integral_scalar(", "int() of a tensor", kOnReading),
    wait_in("/libtorch", "THPVariable_index_scalar(", "A tensor used as a Python index",
            kOnReading),
    wait_in("/libtorch", "THPVariable_tolist(", ".tolist()", kOnFetching),
    wait_in("/libtorch", "THPVariable_cpu(", ".cpu()", kOnFetching),
    wait_in("/libtorch", "THPVariable_cuda(", ".cuda()", kOnUploading),
    wait_in("/libtorch", "THPVariable_to(", ".to()", kOnMoving),
    wait_in("/libtorch", "THPVariable_tensor(", "torch.tensor()", kOnUploading),
    FrameAdvice{{Pursuit::kHostCode, "/libtorch_python", "::recursive_store("}, {}, kOnLists},
    FrameAdvice{{Pursuit::kHostCode, "/libtorch_python", "THPVariable_rand"}, {}, kOnRandom},
    FrameAdvice{{Pursuit::kHostCode, "/libtorch_cpu", "at::TensorIteratorBase::for_each("},
                {},
                kOnHostTensors},
    FrameAdvice{{Pursuit::kHostCode, "/libtorch_cpu", "at::native::AVX"}, {}, kOnHostTensors},
    FrameAdvice{{Pursuit::kHostCode, "/libtorch_cpu", "::wrapper_CPU_"}, {}, kOnHostTensors},
    FrameAdvice{{Pursuit::kCompiling, "/torch/_dynamo/convert_frame.py"}, {}, kOnRecompiling},
    FrameAdvice{{Pursuit::kCompiling, "/torch/_inductor/compile_fx.py"}, {}, kOnRecompiling},
    FrameAdvice{{Pursuit::kTuning, "/torch/_inductor/"}, {}, kOnRecompiling},
    FrameAdvice{{Pursuit::kInput, "/torch/utils/data/", "ProcessingDataLoaderIter.__init__"},
                {},
                kOnStartingWorkers},
    FrameAdvice{
        {Pursuit::kInput, "/torch/utils/data/", "_shutdown_workers"}, {}, kOnStartingWorkers},
    FrameAdvice{
        {Pursuit::kInput, "/torch/utils/data/", "TensorDataset.__getitem__"}, {}, kOnTensorDataset},
};

// Only for anomaly detection does the autograd engine itself call these operators.
bool checks_gradient(const model::Stack& stack) {
  const auto is_pair = [](const model::Frame* callee, const model::Frame* caller) {
    return model::contains_any(caller->function, {"autograd::Engine::evaluate_function"}) &&
           model::contains_any(callee->function,
                               {"::isnan", "::_is_any_true", "Tensor::item<bool>"});
  };
  return std::ranges::adjacent_find(stack.frames, is_pair) != stack.frames.end();
}

constexpr std::array kPyTorchDebugModes = {
    KnownDebugMode{"/libtorch", "AnomalyMetadata::store_stack", "anomaly-detection",
                   "PyTorch's anomaly detection",
                   "Each operation records a Python traceback, and the backward pass waits to "
                   "check each gradient for NaN.",
                   "Remove torch.autograd.set_detect_anomaly(True) or detect_anomaly(), or pass "
                   "detect_anomaly=False to the trainer, once the NaN has been found.",
                   "detect_anomaly", checks_gradient},
};

KernelRole role_in_pytorch(std::string_view kernel, const model::Stack& /*launch*/) {
  using model::contains_any;
  if (contains_any(kernel, {"direct_copy_kernel", "CatArrayBatchedCopy"})) return KernelRole::kCopy;
  return contains_any(kernel, {"elementwise_kernel"}) &&
                 !contains_any(kernel, {"index_elementwise", "scatter_gather"})
             ? KernelRole::kElementwise
             : KernelRole::kOther;
}

bool is_in_unfused_optimizer(const model::Stack& stack) {
  return stack.tensor_role == model::TensorRole::kOptimizer &&
         has_file(stack, {"/optim/adam.py", "/optim/adamw.py", "/optim/sgd.py"}) &&
         std::ranges::none_of(stack.frames, [](auto* frame) {
           return frame->is_script && frame->function.starts_with("_fused_");
         });
}

// A fused optimizer refuses those.
bool has_sparse_gradient(const SlowStep& step, const model::StackTable& stacks) {
  return std::ranges::any_of(step.loop->beats, [&](model::BeatId id) {
    const model::Stack& stack = stacks[step.process->beat(id).stack];
    return stack.tensor_role == model::TensorRole::kOptimizer &&
           std::ranges::any_of(stack.frames, [](auto* frame) {
             return !frame->is_script && model::contains_any(frame->function, {"_sparse"});
           });
  });
}

// Assumes that kernel time and memory grow at most in proportion to the batch size, and that host
// time does not grow.
std::string advice_on_batch(const SlowStep& step) {
  constexpr double kMostTimes = 8;
  const auto& devices = step.process->devices;
  if (devices.size() != 1 || devices[0].memory_bytes == 0) return "";
  const double fits =
      0.9 * static_cast<double>(devices[0].memory_bytes) /
      static_cast<double>(std::max<uint64_t>(step.process->device_memory.peak_bytes, 1));
  const double times = std::floor(std::min({kMostTimes, fits, step.step_ns / step.busy_ns}));
  if (times < 2) return "";
  return fmt::format(
      " Or, if the work comes in batches, use larger ones: {} times the work fits in the GPU's "
      "memory, and the device could do it in the time that a step takes now.",
      times);
}

std::string fit_dispatch(const SlowStep& step, const model::StackTable& stacks) {
  const auto step_has = [&](model::Texts files) {
    return std::ranges::any_of(step.loop->beats, [&](model::BeatId id) {
      return has_file(stacks[step.process->beat(id).stack], files);
    });
  };
  const double model_ns = step.idle_ns_where(stacks, [](const model::Stack& stack) {
    return stack.starts_backward_pass || stack.tensor_role == model::TensorRole::kActivation;
  });
  const bool is_of_model = 3 * model_ns >= step.idle_ns;
  const auto& beats = step.loop->beats;
  const auto waiting = std::ranges::find_if(beats, [&](model::BeatId id) {
    const model::Beat& beat = step.process->beat(id);
    const model::Stack& stack = stacks[beat.stack];
    return beat.kind == model::BeatKind::kWait && 2 * beat.last.count >= step.loop->steps &&
           (stack.tensor_role == model::TensorRole::kActivation ||
            ((written_wait(stack) != nullptr || !is_of_model) &&
             stack.site_key() == stacks[step.spots.front().stack].site_key()));
  });
  const model::Stack* wait =
      waiting != beats.end() ? &stacks[step.process->beat(*waiting).stack] : nullptr;
  const char* compiled = is_of_model ? "model" : "function";
  const std::string compile = fmt::format("torch.compile({}, mode=\"reduce-overhead\")", compiled);
  std::string fix;
  if (std::ranges::any_of(step.process->work, [](const model::Work& work) {
        return terms_of(work.api).card_tools.torch_module == "torch.xpu";
      })) {
    fix = step_has({"/_inductor/", "/_aot_autograd/"})
              ? "The step is compiled already."
              : "torch.compile(model) fuses the operators.";
  } else if (step_has({"/_inductor/cudagraph_trees.py"})) {
    fix =
        "Part of the step already runs as CUDA graphs. Compile the rest with it, and see what "
        "TORCH_LOGS=graph_breaks,perf_hints says is left out.";
  } else if (wait != nullptr && written_wait(*wait) == nullptr) {
    fix = fmt::format(
        "torch.compile({0}) fuses the operators. A library waits for the device inside the {0}, "
        "so one CUDA graph cannot replay them all.",
        compiled);
  } else if (wait != nullptr) {
    fix = fmt::format(
        "The step waits for the device at {}, and a CUDA graph cannot hold a wait. Remove that "
        "first. Then {} can replay the operators at once.",
        line_text(*wait), compile);
  } else if (step_has({"/_inductor/", "/_aot_autograd/"})) {
    fix =
        "The step is compiled already. Pass mode=\"reduce-overhead\" to torch.compile, which "
        "replays it as a CUDA graph.";
  } else {
    fix = compile +
          " fuses the operators and replays them as a CUDA graph, if their shapes stay the same.";
  }
  fix += advice_on_batch(step);
  const double optimizer_ns = step.idle_ns_where(stacks, is_in_unfused_optimizer);
  if (8 * optimizer_ns < step.idle_ns || has_sparse_gradient(step, stacks)) return fix;
  return fmt::format(
      "Pass fused=True to the optimizer, which takes {} of that time. For the rest: {}",
      time_text(optimizer_ns), fix);
}

}  // namespace

const Library kPyTorch{
    .name = "PyTorch",
    .package = "torch",
    .meanings = kPyTorchFrames,
    .advice = kPyTorchAdvice,
    .errors = kPyTorchErrors,
    .assertions = kPyTorchAssertions,
    .debug_modes = kPyTorchDebugModes,
    .fit_dispatch = fit_dispatch,
    .fit_input = fit_loader,
    .role_of_kernel = role_in_pytorch,
    .on_unfused = "Wrap this function, or the model, in torch.compile, which fuses them.",
    .on_copies =
        "If torch.cat makes a tensor longer in each step, allocate it once and fill slices of it, "
        "or keep a list and join it once. If this is .clone(), .contiguous() or a change of type, "
        "do it once before the loop, or only for the part that changes.",
    .on_input =
        "Raise the DataLoader's num_workers, up to the number of free cores, and make the data "
        "set's __getitem__ and the loader's collate_fn cheaper.",
    .on_compiling =
        "A library under PyTorch, such as cuDNN, compiles kernels for each new size. Pad or bucket "
        "the inputs so that their sizes repeat.",
    .on_tuning =
        "Pad or bucket the inputs so that their sizes repeat. If they cannot, set "
        "torch.backends.cudnn.benchmark = False.",
    .on_precision =
        "Call torch.set_float32_matmul_precision(\"high\") at the start, and leave "
        "torch.backends.cudnn.allow_tf32 on. "
        "Or run the forward pass under torch.autocast(\"cuda\", torch.bfloat16), which is quicker "
        "still.",
    .trial_of_precision = "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1",
    .on_cpu_build =
        "Install a build for your GPU: pytorch-gpu with conda, or with pip uninstall torch and use "
        "the command that pytorch.org/get-started gives. torch.version.cuda is None in a build for "
        "the CPU.",
    .on_work_left_on_cpu =
        "PyTorch computes where its tensors are. Move the model and each batch with .to(\"cuda\"), "
        "or call torch.set_default_device(\"cuda\") at the start."};

}  // namespace gpuwhy::diagnose::libraries

namespace gpuwhy::diagnose {

namespace {

// In C++ an overload's name follows the operator's, as in mul_Tensor.
std::string_view without_overload(std::string_view name) {
  const size_t capital = name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (capital != std::string_view::npos && capital > 1 && name[capital - 1] == '_')
    name = name.substr(0, capital - 1);
  for (const std::string_view overload :
       {"_dtype_layout", "_dtype", "_device", "_dim", "_int", "_out"}) {
    if (name.ends_with(overload)) return name.substr(0, name.size() - overload.size());
  }
  return name;
}

}  // namespace

std::string operator_in(const model::Stack& stack) {
  std::string name;
  for (const model::Frame* frame : stack.frames) {
    const std::string_view function = frame->function;
    const auto between = [&](std::string_view start, std::string_view end) {
      const size_t at =
          function.starts_with(start) ? function.find(end, start.size()) : std::string_view::npos;
      return at != std::string_view::npos ? function.substr(start.size(), at - start.size()) : "";
    };
    if (frame->is_script && !name.empty()) break;
    if (const std::string_view node = between("torch::autograd::generated::", "::apply(");
        !node.empty())
      return std::string(node);
    if (const std::string_view called = between("at::_ops::", "::call("); !called.empty()) {
      name = "aten::" + std::string(without_overload(called));
    }
  }
  return name;
}

// Needs Python 3.11 or later, where a method's frame names its class.
std::string module_in(const model::Stack& stack) {
  const model::Frame* callee = nullptr;
  for (const model::Frame* frame : stack.frames) {
    if (!frame->is_script) continue;
    if (callee != nullptr && frame->function == "Module._call_impl" &&
        callee->function.ends_with(".forward"))
      return callee->function.substr(0, callee->function.rfind('.'));
    callee = frame;
  }
  return "";
}

}  // namespace gpuwhy::diagnose
