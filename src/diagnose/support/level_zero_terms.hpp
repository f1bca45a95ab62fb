#pragma once

#include <string_view>

#include "model/history.hpp"

namespace gpuwhy::diagnose {

inline bool is_level_zero(std::string_view function) { return function.starts_with("ze"); }

std::string_view level_zero_release_function(const model::Holding& holding);
// Empty if there is nothing particular to say.
std::string_view advice_on_level_zero_error(std::string_view error);

}  // namespace gpuwhy::diagnose
