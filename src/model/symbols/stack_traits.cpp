#include "model/symbols/stack_traits.hpp"

#include <algorithm>

#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

bool any_frame(const Stack& stack, const auto& test) {
  return std::any_of(stack.frames.begin(), stack.frames.end(),
                     [&](const Frame* frame) { return test(*frame); });
}

// Only the frames within the site's call count.
bool site_calls(const Stack& stack, const auto& test) {
  const auto site = std::find(stack.frames.begin(), stack.frames.end(), stack.site);
  return std::any_of(stack.frames.begin(), site, test);
}

// By who called the runtime: a framework's libraries, such as cuBLAS, allocate for themselves.
Pool pool_of(const Stack& stack) {
  const auto caller =
      std::find_if(stack.frames.begin(), stack.frames.end(), [](const Frame* frame) {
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

}  // namespace

void recognise_libraries(Stack& stack) {
  stack.in_import = site_calls(
      stack, [](const Frame* frame) { return frame->file.starts_with("<frozen importlib"); });
  stack.in_cpp_owner = site_calls(stack, [](const Frame* frame) {
    return frame->function.starts_with("cl::") || is_opencl_cpp_header(frame->file) ||
           contains_any(frame->function, {"::detail::vector_base<"});  // Thrust's
  });
  stack.in_pyopencl_array = site_calls(stack, [](const Frame* frame) {
    return frame->is_script && frame->file.ends_with("/pyopencl/array.py");
  });
  stack.pool = pool_of(stack);
  stack.container = container_call_of(stack);
  stack.starts_backward_pass = any_frame(stack, [](const Frame& frame) {
    return frame.is_script && frame.file.ends_with("/torch/autograd/__init__.py");
  });
  stack.serves_backward_pass =
      !stack.starts_backward_pass && any_frame(stack, [](const Frame& frame) {
        return frame.function.starts_with("torch::autograd::Engine::thread_main(");
      });
}

// The wrapper may have left by a jump, so the stub's caller must also have the kernel's name.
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
