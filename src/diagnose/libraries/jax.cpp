#include <array>

#include "diagnose/libraries/slow_step.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kJaxFrames = {
    FrameMeaning{Pursuit::kCompiling, "/jax/_src/compiler.py"},
    FrameMeaning{Pursuit::kCompiling, "/jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module"},
    FrameMeaning{Pursuit::kCompiling, "/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr"},
    FrameMeaning{Pursuit::kTuning, "", "xla::gpu::GpuProfiler::"},
};

constexpr std::array kJaxAdvice = {
    FrameAdvice{{Pursuit::kDeviceWait, "/jax/_src/array.py", "_value"},
                "Reading an array, as in float(), print or `if`,",
                "Keep the arrays in a list and read them after the loop, or only every few steps. "
                "Under jax.jit, jnp.where and jax.lax.cond choose with no wait."},
    FrameAdvice{{Pursuit::kApiCall, "", "xla::gpu::WhileThunk::"},
                "",
                "These are the rounds of a loop inside the compiled function, which XLA runs from "
                "the host. Give each round more work, by solving many problems at once under "
                "jax.vmap. If the number of rounds can be fixed, use jax.lax.scan with unroll."},
};

constexpr std::array kJaxErrors = {
    KnownError{
        "Array has been deleted", "", "donated-array", "An array was used after it was deleted",
        "An array is deleted by its delete method, or by a jitted function that it is donated to.",
        "If it was donated, use the array that the function returns, as in state = step(state), or "
        "leave that argument out of donate_argnums."},
};

constexpr std::array kJaxDebugModes = {
    KnownDebugMode{"/jax/_src/api.py", "_nan_check_posthook", "nan-checks",
                   "JAX's check for NaN or infinity",
                   "Each call waits for its results, and copies them to the host to check them.",
                   "Turn off jax_debug_nans and jax_debug_infs, and unset JAX_DEBUG_NANS and "
                   "JAX_DEBUG_INFS, once the bad value has been found.",
                   "jax_debug_"},
};

// XLA calls a kernel "wrapped" if it has one operation. Outside jax.jit, an operator with a scalar
// is a "loop" of two, which jax.numpy launches.
KernelRole role_in_jax(std::string_view kernel, const model::Stack& launch) {
  if (model::starts_with_any(kernel, {"wrapped_copy", "wrapped_concatenate"}))
    return KernelRole::kCopy;
  const bool is_eager = std::ranges::any_of(frames_within_site(launch), [](auto* frame) {
    return model::contains_any(frame->file, {"/jax/_src/numpy/"});
  });
  return (kernel.starts_with("wrapped_") || (is_eager && kernel.starts_with("loop_"))) &&
                 !model::contains_any(kernel, {"reduce", "transpose", "gather", "scatter", "slice"})
             ? KernelRole::kElementwise
             : KernelRole::kOther;
}

std::string fit_jax_dispatch(const SlowStep& step, const model::StackTable& /*stacks*/) {
  if (step.loop->commands_per_step > 2) return "";
  return "The step is one compiled call already. Run several steps in each call, with "
         "jax.lax.scan or jax.lax.fori_loop under jax.jit.";
}

}  // namespace

const Library kJax{
    .name = "JAX",
    .package = "jax",
    .meanings = kJaxFrames,
    .advice = kJaxAdvice,
    .errors = kJaxErrors,
    .debug_modes = kJaxDebugModes,
    .fit_dispatch = fit_jax_dispatch,
    .role_of_kernel = role_in_jax,
    .on_unfused = "Put this function under jax.jit, which fuses them.",
    .on_copies =
        "JAX copies an array to change a part of it, as with .at[].set(), unless it may reuse the "
        "old one. Do the update under jax.jit, with that array in donate_argnums, and use only the "
        "result afterwards.",
    .on_dispatch = "Put the whole step under one jax.jit, and several steps under jax.lax.scan.",
    .on_compiling =
        "Call jax.jit once, outside the loop, and keep shapes and static arguments the same from "
        "step to step. JAX_LOG_COMPILES=1 lists what is compiled.",
    .on_precision =
        "Drop the precision \"highest\" or \"float32\" where it is not needed, or compute in "
        "bfloat16.",
    .on_large_array =
        "Work through the data in parts: divide the input with jnp.split, apply the function or "
        "its jax.vmap to each part, and join the results with jnp.concatenate.",
    .on_full_pool = "Or raise XLA_PYTHON_CLIENT_MEM_FRACTION, since the GPU has room.",
    .on_cpu_build =
        "Install its plugin for your GPU: pip install \"jax[cuda12]\", or \"jaxlib=*=*cuda*\" with "
        "conda.",
    .on_work_left_on_cpu =
        "Run it with JAX_PLATFORMS=cuda, and JAX will say why it cannot start the GPU. If it can, "
        "look for jax.default_device or jax.device_put with a CPU device."};

}  // namespace gpuwhy::diagnose::libraries
