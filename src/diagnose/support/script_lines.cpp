#include "diagnose/support/script_lines.hpp"

#include <regex>

#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

constexpr uint32_t kMostLines = 30;

std::string code_at(const std::string& file, uint32_t number, const model::StackTable& stacks) {
  return model::code_in(stacks.symbols().source_line(file, number));
}

}  // namespace

std::string code_at(const model::Frame& frame, const model::StackTable& stacks) {
  return code_at(frame.file, frame.line, stacks);
}

model::StackId script_line_like(const std::string& pattern, const model::Run& run) {
  const std::regex setting(pattern);
  for (const model::StackId id : run.script_settings) {
    if (std::regex_search(code_at(*run.stacks[id].site, run.stacks), setting)) return id;
  }
  return model::StackId::kEmpty;
}

bool is_reset_above(const std::string& name, const model::Frame& frame,
                    const model::StackTable& stacks) {
  for (uint32_t number = frame.line - 1; number > 0 && number + kMostLines > frame.line; --number) {
    const std::string code = code_at(frame.file, number, stacks);
    if (model::contains_any(code, {"def "})) break;
    if (model::contains_any(code, {name + " = ", name + "="}) &&
        code.find(name) == code.rfind(name))
      return true;
  }
  return false;
}

uint32_t loop_around(const model::Frame& frame, const model::StackTable& stacks) {
  size_t depth = code_at(frame, stacks).find_first_not_of(" \t");
  if (depth == std::string::npos) return 0;
  for (uint32_t number = frame.line - 1, blanks = 0;
       number > 0 && number + kMostLines > frame.line && blanks < 2; --number) {
    const std::string code = code_at(frame.file, number, stacks);
    const size_t indent = code.find_first_not_of(" \t");
    blanks = indent == std::string::npos ? blanks + 1 : 0;
    if (indent >= depth) continue;
    const std::string_view statement = std::string_view(code).substr(indent);
    if (model::starts_with_any(statement, {"for ", "while "})) return number;
    if (statement.starts_with("def ")) break;
    depth = indent;
  }
  return 0;
}

}  // namespace gpuwhy::diagnose
