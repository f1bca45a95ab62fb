// Answers the scripts in packaging/completion, which know nothing of the command line themselves.
#pragma once

#include "cli/usage.hpp"

namespace gpuwhy::cli {

// `words` are those after the program's name, and the last is being typed. The first line of the
// answer says what the shell should offer by itself:
//
//   nothing, files, folders
//   command N    the last N words are a command of their own
//
// Each other line is a word to offer as well, a tab, and what it means.
std::string completions(const CommandUsage& program, Arguments words);

}  // namespace gpuwhy::cli
