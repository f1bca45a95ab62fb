// gpuwhy(1), which the build saves.
#pragma once

#include "cli/usage.hpp"

namespace gpuwhy::cli {

std::string man_page(const CommandUsage& program);

}  // namespace gpuwhy::cli
