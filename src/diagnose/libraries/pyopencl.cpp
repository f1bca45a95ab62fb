#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kPyOpenClFrames = {
    FrameMeaning{Pursuit::kCompiling, "/pyopencl/__init__.py", "build"},
};

constexpr std::array kPyOpenClAdvice = {
    FrameAdvice{{Pursuit::kDispatch, "/pyopencl/__init__.py", "__getattr__"},
                "",
                "Each use of program.name makes a new kernel object. Keep it in a variable before "
                "the loop, and call that."},
};

}  // namespace

const Library kPyOpenCl{.name = "pyopencl",
                        .package = "pyopencl",
                        .meanings = kPyOpenClFrames,
                        .advice = kPyOpenClAdvice,
                        .runs_eagerly = true,
                        .on_dispatch =
                            "Work on larger arrays, or join the operations into one kernel with "
                            "pyopencl.elementwise.ElementwiseKernel."};

}  // namespace gpuwhy::diagnose::libraries
