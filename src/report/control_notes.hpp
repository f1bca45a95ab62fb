#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::report {

// What --fix, --memory-limit and --keep did to a run, as sentences.
std::vector<std::string> notes_on_controls(const model::Run& run,
                                           const std::vector<diagnose::Finding>& findings);

}  // namespace gpuwhy::report
