// What the rules need to know of an API's own terms.
#pragma once

#include <string>
#include <string_view>

#include "model/run.hpp"

namespace gpuwhy::diagnose {

// The function that gives back one of its objects.
std::string_view release_function(const model::Holding& holding);

// What the API calls an object of that kind.
std::string_view noun_for(const model::Holding& holding, std::string_view usual);

// What the error means and what to do, as sentences.
std::string_view advice_on_error(const model::Failure& failure);

// Python frees it when the last reference goes: an array, a tensor, a wrapped handle.
bool is_script_object(const model::Stack& stack, const model::Holding& holding);
// What to do about those, if a loop keeps them.
std::string advice_on_references(const model::Holding& holding);
// If a C++ object of a library owns it, and releases it when destroyed: what to do about those.
// Otherwise empty.
std::string advice_on_owners(const model::Stack& stack, const model::Holding& holding);

// If the memory or handle was acquired inside a library that the user did not write: the advice for
// that, since they cannot simply add the missing release. Otherwise empty.
std::string advice_on_library_leak(const model::Stack& stack, const model::Process& process);

}  // namespace gpuwhy::diagnose
