// What the rules need to know of an API's own terms.
#pragma once

#include <string>
#include <string_view>

#include "model/run.hpp"

namespace gpuwhy::diagnose {

// The function that gives back an object of that kind.
std::string_view release_function(model::ObjectKind kind);

// What the error means and what to do, as sentences.
std::string_view advice_on_error(std::string_view error);

// If the memory or handle was acquired inside a library that the user did not write: the advice for
// that, since they cannot simply add the missing release. Otherwise empty.
std::string advice_on_library_leak(const model::Stack& stack, const model::Process& process);

}  // namespace gpuwhy::diagnose
