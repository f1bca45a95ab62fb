// What a user needs to know of each pool.
#pragma once

#include <string>

#include "model/process.hpp"

namespace gpuwhy::diagnose {

std::string_view library_of(model::Pool pool);  // PyTorch
// How to make it hold less, as a sentence.
std::string setting_of(model::Pool pool, model::Api api);
// The API from which its pools take their memory.
model::Api api_of_pools(const model::Process& process);

}  // namespace gpuwhy::diagnose
