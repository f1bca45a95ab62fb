#include "cli/completion.hpp"

#include <fmt/format.h>

#include <cctype>

#include "diagnose/diagnose.hpp"
#include "model/symbols/texts.hpp"
#include "report/comparison.hpp"

namespace gpuwhy::cli {
namespace {

class Offers {
 public:
  explicit Offers(std::string typed) : typed_(std::move(typed)) {}

  void add(std::string_view word, std::string_view meaning = "") {
    if (word.starts_with(typed_)) lines_ += fmt::format("{}\t{}\n", word, meaning);
  }

  void add_options(const CommandUsage& command) {
    for (const OptionUsage& option : command.options) {
      for (const std::string& name : option.names) add(name, option.help);
    }
  }

  // `kinds` is what --help shows for the value.
  void add_values(std::string_view kinds, std::string_view prefix = "") {
    for (const std::string_view kind : model::split(kinds, '|')) {
      if (kind == "DIR") {
        by_shell_ = "folders";
      } else if (kind == "FILE" || kind == "BEFORE" || kind == "AFTER") {
        by_shell_ = "files";
      } else if (kind == "ID") {
        for (const auto& rule : diagnose::kRules) {
          add(fmt::format("{}{}", prefix, rule.id), rule.looks_for);
        }
      } else if (kind.starts_with("MEASURE")) {
        for (const auto& measure : report::kMeasures) add(fmt::format("{}{}=", prefix, measure.id));
      } else if (std::islower(kind.front()) != 0) {
        add(fmt::format("{}{}", prefix, kind.substr(0, kind.find('['))));
      }
    }
  }

  void add_command(size_t words) { by_shell_ = fmt::format("command {}", words); }

  [[nodiscard]] std::string text() const { return by_shell_ + "\n" + lines_; }

 private:
  std::string typed_;
  std::string by_shell_ = "nothing";
  std::string lines_;
};

// Zero if the word after these is not yet a part of it.
size_t words_of_traced_command(const CommandUsage& run_usage, const Arguments& before) {
  const size_t at = end_of_options(run_usage, before);
  return at >= before.size() ? 0 : before.size() - at + (before[at] == "--" ? 0 : 1);
}

}  // namespace

std::string completions(const CommandUsage& program, Arguments words) {
  const std::string typed = words.back();
  words.pop_back();
  Offers offers(typed);
  if (words.empty() || words == Arguments{"help"}) {
    for (const CommandUsage& command : program.subcommands) offers.add(command.name, command.help);
    if (!words.empty() || typed.empty()) return offers.text();
    if (typed.starts_with("--v")) offers.add_options(program);
    words = {"run"};
  }
  spell_out_run(program, words);
  const CommandUsage* command = program.subcommand(words.front());
  if (command == nullptr) return offers.text();

  const bool is_run = command->name == "run";
  const std::string flag = typed.substr(0, typed.find('='));
  if (const size_t traced = is_run ? words_of_traced_command(*command, words) : 0; traced > 0) {
    offers.add_command(traced);
  } else if (command->takes_value(words.back())) {
    offers.add_values(command->option(words.back())->value);
  } else if (flag != typed && command->takes_value(flag)) {
    offers.add_values(command->option(flag)->value, flag + "=");
  } else if (typed.starts_with('-') || (!is_run && command->operands.empty())) {
    offers.add_options(*command);
  } else if (is_run) {
    offers.add_command(1);
  } else {
    offers.add_values(command->operands.front().value);
  }
  return offers.text();
}

}  // namespace gpuwhy::cli
