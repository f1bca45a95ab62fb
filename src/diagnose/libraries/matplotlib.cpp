#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::string_view kOnFigures =
    "pyplot keeps every figure until it is closed. Call plt.close(fig) once it is saved, and then "
    "gc.collect(), since only Python's cycle collector can free a figure. If you draw on one "
    "figure "
    "again, call ax.clear() first. If it still grows, look for a list that collects the images.";

constexpr std::array kMatplotlibLeaks = {
    KnownLeak{"/matplotlib/figure.py", "", kOnFigures},
    KnownLeak{"/matplotlib/axes/", "", kOnFigures},
};

constexpr std::array kMatplotlibAdvice = {
    FrameAdvice{{Pursuit::kHostCode, "/matplotlib/"},
                "",
                "Keep the numbers and draw them after the loop, or draw only every so many steps."},
};

}  // namespace

const Library kMatplotlib{
    .name = "Matplotlib", .advice = kMatplotlibAdvice, .leaks = kMatplotlibLeaks};

}  // namespace gpuwhy::diagnose::libraries
