#pragma once

#include <string>

#include "diagnose/offload/inspection.hpp"
#include "report/terminal.hpp"

namespace gpuwhy::report {

// The text leaves out the errors, which go to stderr.
std::string to_text(const diagnose::Inspection& inspection, const Terminal& terminal,
                    bool everything);
std::string to_json(const diagnose::Inspection& inspection);

}  // namespace gpuwhy::report
