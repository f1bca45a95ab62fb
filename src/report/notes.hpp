#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::report {

// Everything that makes the report less than the whole truth: lost records, missing symbols.
std::vector<std::string> notes_on(const model::Run& run,
                                  const std::vector<diagnose::Finding>& findings);

}  // namespace gpuwhy::report
