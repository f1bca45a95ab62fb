// The pages of docs/findings, built into the program.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "report/terminal.hpp"

namespace gpuwhy::report {

// Nothing if no finding has that id.
std::optional<std::string> manual_page(std::string_view id, const Terminal& terminal);

}  // namespace gpuwhy::report
