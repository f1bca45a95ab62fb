#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::string_view kOnPlanning =
    "cuFFT does this for each new plan. Pad the data to a few sizes, and keep the plan for each. "
    "CuPy and PyTorch keep recent plans by themselves, unless their plan cache is turned off.";

constexpr std::array kCuFftAdvice = {
    FrameAdvice{{Pursuit::kCompiling, "/libcufft"}, "", kOnPlanning},
};

}  // namespace

const Library kCuFft{.name = "cuFFT", .advice = kCuFftAdvice};

}  // namespace gpuwhy::diagnose::libraries
