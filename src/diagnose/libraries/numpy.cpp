#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kNumPyFrames = {
    FrameMeaning{Pursuit::kLoading, "/numpy/lib/npyio.py", "load"},
    FrameMeaning{Pursuit::kLoading, "/numpy/lib/_npyio_impl.py", "load"},
    FrameMeaning{Pursuit::kLoading, "npyio", "genfromtxt"},
    FrameMeaning{Pursuit::kOutput, "/numpy/lib/npyio.py", "save"},
    FrameMeaning{Pursuit::kOutput, "/numpy/lib/_npyio_impl.py", "save"},
};

constexpr std::string_view kOnParsing =
    "Convert the text once with numpy.save, and read that with numpy.load. Parsing holds Python's "
    "global interpreter lock, so more threads would not help.";
constexpr std::array kNumPyAdvice = {
    FrameAdvice{{Pursuit::kInput, "npyio", "loadtxt"}, "", kOnParsing},
    FrameAdvice{{Pursuit::kInput, "npyio", "genfromtxt"}, "", kOnParsing},
    FrameAdvice{
        {Pursuit::kOutput, "npyio", "savetxt"},
        "",
        "Write a binary file with numpy.save, or write less often. Formatting holds Python's "
        "global interpreter lock, so another thread would not help."},
};

}  // namespace

const Library kNumPy{
    .name = "NumPy", .package = "numpy", .meanings = kNumPyFrames, .advice = kNumPyAdvice};

}  // namespace gpuwhy::diagnose::libraries
