#include "model/symbols/stack_traits.hpp"

#include <algorithm>
#include <span>

#include "format/cuda_names.hpp"
#include "format/script_files.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

bool any_frame(const Stack& stack, const auto& test) {
  return std::ranges::any_of(stack.frames, [&](const Frame* frame) { return test(*frame); });
}

// Only the frames within the site's call count.
bool site_calls(const Stack& stack, const auto& test) {
  const auto site = std::ranges::find_if(stack.frames, [&](const Frame* frame) {
    return frame == stack.site && frame->owner == CodeOwner::kUser;
  });
  return std::any_of(stack.frames.begin(), site, test);
}

// Judged by the module that called the runtime, since a framework's libraries, such as cuBLAS,
// allocate outside its pool.
Pool pool_of(const Stack& stack) {
  if (any_frame(stack,
                [](const Frame& frame) { return contains_any(frame.module, {"/libc10_xpu"}); }))
    return Pool::kPyTorch;  // by way of SYCL
  const auto caller = std::ranges::find_if(stack.frames, [](const Frame* frame) {
    return frame->owner != CodeOwner::kRuntime && frame->owner != CodeOwner::kSystem;
  });
  if (caller == stack.frames.end()) return Pool::kNone;
  const std::string& module = (*caller)->module;
  if (contains_any(module, {"/libc10_cuda"})) return Pool::kPyTorch;
  if (contains_any(module, {"/jax_plugins/", "/jaxlib/"})) return Pool::kJax;
  if (contains_any(module, {"/libtensorflow", "/_pywrap_tensorflow"})) return Pool::kTensorFlow;
  if (any_frame(stack, [](const Frame& frame) {
        return contains_any(frame.function, {"rmm::mr::pool_memory_resource", "rmm::mr::arena_"});
      })) {
    return Pool::kRmm;
  }
  return contains_any(module, {"/cupy"}) &&
                 any_frame(
                     stack,
                     [](const Frame& f) { return contains_any(f.module, {"/cupy/cuda/memory"}); })
             ? Pool::kCuPy
             : Pool::kNone;
}

ContainerCall container_call_of(const Stack& stack) {
  ContainerCall call = ContainerCall::kNone;
  for (const Frame* frame : stack.frames) {
    if (frame->is_script || frame->in_interpreter ||
        !contains_any(frame->function, {"vector_base<", "device_vector<", "rmm::device_buffer",
                                        "rmm::device_uvector<", "std::vector<"})) {
      continue;
    }
    if (contains_any(frame->function,
                     {"::append(", "::fill_insert(", "::copy_insert<", "::reserve(", "::resize(",
                      "::push_back(", "::insert(", "::_M_realloc_", "::_M_default_append("})) {
      return ContainerCall::kGrows;
    }
    if (frame->owner != CodeOwner::kUser) call = ContainerCall::kOther;
  }
  return call;
}

// An optimizer may be given the whole training step to call, as under Lightning and with L-BFGS.
bool is_in_closure(const Stack& stack) {
  bool has_left_torch = false;
  for (const Frame* frame : stack.frames) {
    if (!frame->is_script) continue;
    if (contains_any(frame->file, {"/torch/optim/"}))
      return has_left_torch && frame->function.ends_with("step");
    if (contains_any(frame->function, {"closure"})) return true;
    has_left_torch |= !contains_any(frame->file, {"/torch/"}) && !frame->file.starts_with('<');
  }
  return false;
}

bool loads_parameters(const Frame& frame) {
  return contains_any(frame.file,
                      {"/transformers/core_model_loading.py", "/accelerate/utils/modeling.py"}) ||
         (contains_any(frame.file, {"/transformers/", "/diffusers/"}) &&
          frame.function.ends_with("from_pretrained"));
}

// A hook or a checkpointed layer may run a module within a backward pass, so the innermost
// recognised frame decides.
TensorRole tensor_role_of(const Stack& stack) {
  bool is_copy = false;
  for (const Frame* frame : stack.frames) {
    if (frame->function.starts_with("torch::autograd::Engine::")) return TensorRole::kGradient;
    if (!frame->is_script) {
      if (frame->function.starts_with("at::") &&
          contains_any(frame->function, {"Workspace(", "getCurrentCUDABlasHandle(",
                                         "::run_single_conv(", "::run_conv_plan("}))
        return TensorRole::kWorkspace;
      is_copy |= starts_with_any(frame->function, {"torch::autograd::THPVariable_to(",
                                                   "torch::autograd::THPVariable_cuda("});
      continue;
    }
    if (contains_any(frame->file, {"/transformers/cache_utils.py"})) return TensorRole::kCache;
    if (loads_parameters(*frame)) return TensorRole::kParameter;
    if (contains_any(frame->file, {"/torch/optim/"})) {
      if (is_in_closure(stack)) break;
      return TensorRole::kOptimizer;
    }
    if (!contains_any(frame->file, {"/torch/nn/modules/"})) continue;
    if (frame->function.ends_with("_call_impl")) return TensorRole::kActivation;
    if (frame->function.ends_with("__init__") || frame->function == "_apply" ||
        frame->function == "Module._apply" || frame->function.ends_with("_get_clones"))
      return TensorRole::kParameter;
  }
  return is_copy ? TensorRole::kInput : TensorRole::kOther;
}

// The runtime's function is a C function, with at most a few of the runtime's internal frames
// between it and the driver.
std::string_view runtime_function_of(const Stack& stack) {
  constexpr size_t kDeepest = 12;
  for (const Frame* frame :
       std::span(stack.frames).first(std::min(stack.frames.size(), kDeepest))) {
    if (frame->is_on_path()) break;
    const std::string_view name = format::plain_cuda_name(frame->function);
    if (name.starts_with("cuda") && name.size() > 4 && name[4] < 'a' &&
        !contains_any(frame->function, {"(", "<"})) {
      return format::role_in_cuda(name, "cuda") ? name : "";
    }
  }
  return {};
}

}  // namespace

bool is_data_loader(const Frame& frame) {
  return frame.is_script && contains_any(frame.file, {"/torch/utils/data/"});
}

bool is_of_tuning(const Stack& stack) {
  return any_frame(stack, [](const Frame& frame) {
    return contains_any(
        frame.function,
        {"xla::gpu::GpuProfiler::", "::RedzoneAllocator::", "::Autotuner",
         "Autotuner::", "cudnn_frontend::time_sorted_plan", "Autotuner._bench", "Autotuner.bench"});
  });
}

void recognise_libraries(Stack& stack) {
  stack.is_called_by_loader =
      std::any_of(std::find(stack.frames.begin(), stack.frames.end(), stack.site),
                  stack.frames.end(), [](const Frame* frame) { return is_data_loader(*frame); });
  stack.runtime_function = runtime_function_of(stack);
  stack.is_made_once = site_calls(stack, [](const Frame* frame) {
    return format::is_import_machinery(frame->file) ||
           (frame->function.ends_with("_init_group") &&
            contains_any(frame->file, {"/torch/optim/"}));
  });
  stack.in_cpp_owner = site_calls(stack, [](const Frame* frame) {
    return frame->function.starts_with("cl::") || is_opencl_cpp_header(frame->file) ||
           contains_any(frame->function, {"::detail::vector_base<"});  // Thrust's
  });
  stack.in_pyopencl_array = site_calls(stack, [](const Frame* frame) {
    return frame->is_script && frame->file.ends_with("/pyopencl/array.py");
  });
  stack.in_compiled_loop = any_frame(stack, [](const Frame& frame) {
    return frame.function.starts_with("xla::gpu::WhileThunk::");
  });
  stack.tensor_role = tensor_role_of(stack);
  stack.pool = pool_of(stack);
  stack.container = container_call_of(stack);
  // One pass may run another, as checkpointing does, so the outermost frame decides.
  const auto is_engine = [](const Frame* frame) {
    return frame->function.starts_with("torch::autograd::Engine::thread_main(");
  };
  const auto pass = std::find_if(stack.frames.rbegin(), stack.frames.rend(), [&](auto* frame) {
    return is_engine(frame) ||
           (frame->is_script && frame->file.ends_with("/torch/autograd/__init__.py"));
  });
  stack.serves_backward_pass = pass != stack.frames.rend() && is_engine(*pass);
  stack.starts_backward_pass = pass != stack.frames.rend() && !is_engine(*pass);
  const auto is_operator = [](const Frame& frame) {
    return contains_any(frame.function, {"torch::autograd::VariableType::"});
  };
  stack.makes_graph_node =
      stack.caller != nullptr &&
      (is_operator(*stack.caller) ||
       contains_any(stack.caller->function, {"collect_next_edges", "Backward0", "Backward1"}));
  stack.in_autograd_operator = stack.makes_graph_node || any_frame(stack, is_operator);
}

// A tail call may have removed the wrapper's frame, so the stub's caller must also have the
// kernel's name.
bool is_launch_wrapper(const Frame& frame, const Frame& callee) {
  if (!contains_any(callee.function, {"__device_stub_"})) return false;
  std::string name = frame.function;
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  for (size_t at = 0; (at = name.find(kAnonymous)) != std::string::npos;) {
    name.erase(at, kAnonymous.size());
  }
  name.resize(std::min(name.find_first_of("<("), name.size()));
  name.erase(0, name.find_last_of(": ") + 1);
  return !name.empty() && contains_any(callee.function, {std::to_string(name.size()) + name,
                                                         "__device_stub_" + name + "<",
                                                         "__device_stub__" + name + "("});
}

}  // namespace gpuwhy::model
