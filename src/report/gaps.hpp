// What a result lacks. With any of it, finding no fault is no reason to think that there is none.
#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

namespace gpuwhy::report {

// As sentences. That a run has not ended is left to the headline.
std::vector<std::string> gaps_in(const model::Run& run);
// Whether a process used a GPU API that could not be traced. Its notice says why.
bool has_untraced_api(const model::Run& run);

// gpuwhy attached to it, and it may be doing its work through an API that cannot be seen that way.
bool is_beyond_attaching(const model::Process& process);

}  // namespace gpuwhy::report
