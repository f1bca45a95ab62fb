// Every subcommand and option. --help, the man page and the shells' completion all come from here.
#pragma once

#include "cli/usage.hpp"

namespace gpuwhy::cli {

CommandUsage program_usage();

// Does what the arguments say, and gives the exit status. If it throws, that is `failure_status`.
int obey(Arguments arguments, int& failure_status);

}  // namespace gpuwhy::cli
