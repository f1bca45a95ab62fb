#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::string_view kOnRows =
    "pandas is slow at taking one row or cell at a time. Convert the columns once with "
    ".to_numpy(), before the loop, and index that array.";

constexpr std::array kPandasAdvice = {
    FrameAdvice{{Pursuit::kHostCode, "/pandas/core/indexing.py", "__getitem__"}, "", kOnRows},
    FrameAdvice{{Pursuit::kHostCode, "/pandas/core/frame.py", "iterrows"}, "", kOnRows},
};

}  // namespace

const Library kPandas{.name = "pandas", .advice = kPandasAdvice};

}  // namespace gpuwhy::diagnose::libraries
