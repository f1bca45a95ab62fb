// The command line as plain data, and the rules by which its words are told apart.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::cli {

using Arguments = std::vector<std::string>;

struct OptionUsage {
  std::vector<std::string> names;  // with their dashes; an operand has none
  std::string value;               // such as FILE or text|json; a flag has none
  std::string help;
  bool is_required = false;
  bool takes_many = false;
};

struct CommandUsage {
  std::string name;
  std::string help;
  std::string remarks;
  std::vector<OptionUsage> options;
  std::vector<OptionUsage> operands;
  std::vector<CommandUsage> subcommands;

  // These give null if there is none.
  [[nodiscard]] const OptionUsage* option(std::string_view word) const;
  [[nodiscard]] const CommandUsage* subcommand(std::string_view word) const;

  [[nodiscard]] bool takes_value(std::string_view word) const;
};

// `gpuwhy [options] CMD...` is short for `gpuwhy run [options] CMD...`. There must be an argument.
void spell_out_run(const CommandUsage& program, Arguments& arguments);

// The place of the first operand or "--" after the subcommand's name. If the last option still
// lacks its value, that is one more than the number of arguments.
size_t end_of_options(const CommandUsage& command, const Arguments& arguments);

}  // namespace gpuwhy::cli
