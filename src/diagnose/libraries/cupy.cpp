#include <array>

#include "diagnose/libraries/library.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kCuPyFrames = {
    FrameMeaning{Pursuit::kCompiling, "/cupy/cuda/compiler.py"},
};

constexpr std::array kCuPyCaches = {
    KnownLeak{"/cupy/cuda/cufft", "",
              "CuPy keeps the FFT plans of the last 16 sizes, each with its own work area. Pad the "
              "data to one size, or limit that cache: "
              "cupy.fft.config.get_plan_cache().set_size(1), or 0 to keep none."},
};

constexpr std::array kCuPyErrors = {
    KnownError{"Implicit conversion to a NumPy array is not allowed", "", "wrong-device",
               "A CuPy array was given to NumPy",
               "NumPy, and libraries that use it, can read only host memory.",
               "Pass x.get(), or use the function of the same name in cupy or cupyx.scipy."},
    KnownError{"Unsupported type <class 'numpy.ndarray'>", "", "wrong-device",
               "A NumPy array was given to CuPy", "CuPy computes only on its own arrays.",
               "Move it to the GPU with cupy.asarray, once before any loop."},
};

// A universal function's kernel has its types after two underscores, as in cupy_add__float32.
KernelRole role_in_cupy(std::string_view kernel, const model::Stack& /*launch*/) {
  if (model::starts_with_any(kernel, {"cupy_copy__", "cupy_concatenate"})) return KernelRole::kCopy;
  return kernel.starts_with("cupy_") && model::contains_any(kernel, {"__"})
             ? KernelRole::kElementwise
             : KernelRole::kOther;
}

}  // namespace

const Library kCuPy{
    .name = "CuPy",
    .package = "cupy",
    .meanings = kCuPyFrames,
    .device_caches = kCuPyCaches,
    .errors = kCuPyErrors,
    .runs_eagerly = true,
    .role_of_kernel = role_in_cupy,
    .on_unfused =
        "Put the formula in a function under @cupy.fuse(), or in a cupy.ElementwiseKernel.",
    .on_copies =
        "If a step's output is copied to be the next step's input, swap the two names instead. If "
        "an array grows in each step, allocate it once and fill slices of it.",
    .on_dispatch =
        "Work on larger arrays, or join the operations into one kernel with "
        "cupy.fuse or cupy.ElementwiseKernel.",
    .on_precision = "Run with CUPY_TF32=1, or compute in float16.",
    .trial_of_precision = "CUPY_TF32=1",
    .on_large_array = "Work through the data in parts, and drop the arrays that are finished with.",
    .on_full_pool = "Or raise the limit set by CUPY_GPU_MEMORY_LIMIT or the pool's set_limit().",
    .on_work_left_on_cpu =
        "CuPy computes only on its own arrays. Make them with cupy in place of numpy, or move them "
        "with cupy.asarray."};

}  // namespace gpuwhy::diagnose::libraries
