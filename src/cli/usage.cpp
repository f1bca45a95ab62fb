#include "cli/usage.hpp"

#include <algorithm>

namespace gpuwhy::cli {

const OptionUsage* CommandUsage::option(std::string_view word) const {
  for (const OptionUsage& known : options) {
    if (std::count(known.names.begin(), known.names.end(), word) > 0) return &known;
  }
  return nullptr;
}

const CommandUsage* CommandUsage::subcommand(std::string_view word) const {
  for (const CommandUsage& known : subcommands) {
    if (known.name == word) return &known;
  }
  return nullptr;
}

bool CommandUsage::takes_value(std::string_view word) const {
  const OptionUsage* known = option(word);
  // In a group such as -qo, the first option that takes a value takes the rest of the word.
  if (known == nullptr && word.size() > 2 && word[0] == '-' && word[1] != '-') {
    return !takes_value(word.substr(0, 2)) && takes_value("-" + std::string(word.substr(2)));
  }
  return known != nullptr && !known->value.empty();
}

void spell_out_run(const CommandUsage& program, Arguments& arguments) {
  if (program.subcommand(arguments[0]) == nullptr && program.option(arguments[0]) == nullptr) {
    arguments.insert(arguments.begin(), "run");
  }
}

size_t end_of_options(const CommandUsage& command, const Arguments& arguments) {
  size_t at = 1;
  while (at < arguments.size() && arguments[at].starts_with('-') && arguments[at] != "--") {
    at += command.takes_value(arguments[at]) ? 2 : 1;
  }
  return at;
}

}  // namespace gpuwhy::cli
