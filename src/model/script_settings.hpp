// Finds the lines of the user's scripts that may hold a setting which explains a finding. They are
// saved with the result, so the search is narrow, and keeps no lines around them.
#pragma once

#include "model/run.hpp"

namespace gpuwhy::model {

// Fills Run::script_settings.
void find_script_settings(Run& run);

}  // namespace gpuwhy::model
