#include "model/binary/directives.hpp"

#include <cctype>
#include <utility>

#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

constexpr size_t kLongestCondition = 200;

// In lower case and without blanks, as fixed-form Fortran allows.
std::string squeezed(std::string_view line) {
  std::string text;
  for (const unsigned char letter : line) {
    if (std::isspace(letter) == 0) text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

// What follows the directive's sentinel. Empty for any other line.
std::string_view directive_in(std::string_view text) {
  for (const std::string_view sentinel : {"#pragma", "!$", "c$", "*$"}) {
    if (text.starts_with(sentinel)) return text.substr(sentinel.size());
  }
  return {};
}

bool ends_in_comment(std::string_view text, bool in_comment) {
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    if (!in_comment && text.substr(at, 2) == "//") break;
    if (text.substr(at, 2) != (in_comment ? "*/" : "/*")) continue;
    in_comment = !in_comment;
    ++at;
  }
  return in_comment;
}

}  // namespace

std::optional<Directive> first_offload_directive(const std::vector<std::string>& lines) {
  struct Condition {
    const std::string* line;
    bool is_certain;
  };
  std::vector<Condition> open;
  std::optional<Directive> conditional;
  bool in_comment = false;
  for (uint32_t number = 0; const std::string& line : lines) {
    ++number;
    const std::string text = squeezed(line);
    if (std::exchange(in_comment, ends_in_comment(text, in_comment))) continue;
    if (text.starts_with("#if")) {
      open.push_back({&line, starts_with_any(text, {"#ifdef_openmp", "#ifdef_openacc"}) ||
                                 text == "#ifdefined(_openmp)" || text == "#ifdefined(_openacc)"});
    } else if (text.starts_with("#el") && !open.empty()) {
      open.back() = {text.starts_with("#elif") ? &line : open.back().line, false};
    } else if (text.starts_with("#endif") && !open.empty()) {
      open.pop_back();
    }
    const std::string_view directive = directive_in(text);
    if (!starts_with_any(directive, {"omptarget", "accparallel", "acckernels", "accserial"}))
      continue;
    Directive found{number, directive.starts_with("acc")};
    for (const Condition& each : open) {
      if (!each.is_certain) found.condition = each.line->substr(0, kLongestCondition);
    }
    if (found.condition.empty()) return found;
    if (!conditional && squeezed(found.condition) != "#if0") conditional = found;
  }
  return conditional;
}

}  // namespace gpuwhy::model
