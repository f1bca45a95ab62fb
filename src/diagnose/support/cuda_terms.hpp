// CUDA's own names and errors, for the advice.
#pragma once

#include <string_view>

#include "model/process.hpp"

namespace gpuwhy::diagnose {

inline bool is_cuda(std::string_view function) { return function.starts_with("cu"); }

// The function that gives back what that one made.
std::string_view cuda_release_function(std::string_view maker);
// Empty if there is nothing particular to say.
std::string_view advice_on_cuda_error(const model::Failure& failure);

}  // namespace gpuwhy::diagnose
