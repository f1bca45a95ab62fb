#include "report/suppressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/units.hpp"
#include "format/error.hpp"

namespace gpuwhy::report {
namespace {

constexpr std::string_view kSpaces = " \t";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// A name may hold a #, as Julia's and a lambda's do, but not after a space.
std::string_view without_comment(std::string_view line) {
  for (size_t at = 0; (at = line.find('#', at)) != std::string_view::npos; ++at) {
    if (at == 0 || kSpaces.find(line[at - 1]) != std::string_view::npos) return line.substr(0, at);
  }
  return line;
}

// Not fnmatch, to which the brackets of `operator[]` are special.
bool matches(std::string_view pattern, std::string_view text) {
  const size_t first = pattern.find('*');
  if (first == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  pattern.remove_prefix(first + 1);
  for (size_t star = 0; (star = pattern.find('*')) != std::string_view::npos;) {
    const size_t at = text.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  return text.ends_with(pattern);
}

bool matches_path(const std::string& pattern, const std::string& path) {
  return !path.empty() && (matches(pattern, path) || matches("*/" + pattern, path));
}

bool matches(const Suppression& rule, const model::Frame& frame) {
  const std::string& name = frame.function;
  switch (rule.field) {
    case Suppression::kModule:  // A library's file has its version after the name that is linked.
      return matches_path(rule.pattern, frame.module) ||
             (rule.pattern.find(".so") != std::string::npos &&
              matches_path(rule.pattern + ".*", frame.module));
    case Suppression::kFunction:
      return !name.empty() && (matches(rule.pattern, name) || matches(rule.pattern + "(*", name));
    default:
      return matches_path(rule.pattern, frame.file) &&
             (rule.source_line == 0 || rule.source_line == frame.line);
  }
}

void take_source_line(Suppression& rule) {
  const size_t colon = rule.pattern.rfind(':');
  if (colon == std::string::npos) return;
  const char* end = rule.pattern.data() + rule.pattern.size();
  if (std::from_chars(&rule.pattern[colon + 1], end, rule.source_line).ptr != end ||
      rule.source_line == 0) {
    throw Error(fmt::format("\"{}\" is not a line number", rule.pattern.substr(colon + 1)));
  }
  rule.pattern.erase(colon);
}

Suppression parse_rule(std::string_view line) {
  Suppression rule{std::string(line.substr(0, line.find_first_of(kSpaces)))};
  const auto is_named = [&](const diagnose::Rule& known) { return known.id == rule.id; };
  if (rule.id != "*" && std::none_of(diagnose::kRules.begin(), diagnose::kRules.end(), is_named)) {
    throw Error(
        fmt::format("no finding is called \"{}\"; a rule is like \"host-leak "
                    "module:libvendor.so\", and gpuwhy explain lists the findings",
                    rule.id));
  }
  const std::string_view where = trimmed(line.substr(rule.id.size()));
  if (where.empty() && rule.id == "*")
    throw Error("this would suppress everything; add where, such as module:libvendor.so");
  if (where.empty()) return rule;

  const std::map<std::string_view, Suppression::Field> fields = {
      {"module", Suppression::kModule},
      {"function", Suppression::kFunction},
      {"file", Suppression::kFile}};
  const size_t colon = where.find(':');
  const auto field = fields.find(trimmed(where.substr(0, colon)));
  if (colon == std::string_view::npos || field == fields.end()) {
    throw Error(fmt::format("\"{}\" must start with module:, function: or file:", where));
  }
  rule.field = field->second;
  std::string_view pattern = trimmed(where.substr(colon + 1));
  if (pattern.size() > 1 && pattern.starts_with('"') && pattern.ends_with('"')) {
    pattern = pattern.substr(1, pattern.size() - 2);
  }
  rule.pattern = pattern;
  for (const auto& other : fields) {
    if (matches(fmt::format("* {}:*", other.first), pattern)) {
      throw Error("a rule names one place; put each on a line of its own");
    }
  }
  if (rule.field == Suppression::kFile) take_source_line(rule);
  if (rule.pattern.empty()) throw Error(fmt::format("a name must follow {}:", field->first));
  return rule;
}

}  // namespace

Suppressions Suppressions::parse(std::string path, std::string_view text) {
  Suppressions parsed{std::move(path)};
  if (text.find('\0') != std::string_view::npos) {
    throw Error(fmt::format("{} is UTF-16 or is not text; save it as UTF-8", parsed.path));
  }
  for (size_t number = 1; !text.empty(); ++number) {
    // Files that were joined have one each.
    while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(without_comment(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    try {
      if (!line.empty()) parsed.rules.emplace_back(parse_rule(line)).line = number;
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", parsed.path, number, error.what()));
    }
  }
  return parsed;
}

bool Suppressor::covers(const std::string& id, const std::vector<const model::Frame*>& stack) {
  bool is_covered = false;
  for (const Suppression& rule : suppressions_.rules) {
    const auto is_there = [&](const model::Frame* frame) { return matches(rule, *frame); };
    if ((rule.id == id || rule.id == "*") && (rule.field == Suppression::kAnywhere ||
                                              std::any_of(stack.begin(), stack.end(), is_there))) {
      used_lines_.insert(rule.line);
      is_covered = true;
    }
  }
  if (is_covered) ++covered_[id];
  return is_covered;
}

void Suppressor::add_notes(std::vector<std::string>& notes) const {
  std::vector<std::string> counts;
  counts.reserve(covered_.size());
  for (const auto& [id, count] : covered_) counts.push_back(fmt::format("{} {}", count, id));
  if (!counts.empty()) {
    notes.push_back(
        fmt::format("Suppressed by {}: {}.", suppressions_.path, diagnose::list_text(counts)));
  }
  std::vector<std::string> idle;
  for (const Suppression& rule : suppressions_.rules) {
    if (!used_lines_.contains(rule.line)) idle.push_back(std::to_string(rule.line));
  }
  if (!idle.empty()) {
    notes.push_back(fmt::format("Nothing matched line{} {} of {}.", idle.size() > 1 ? "s" : "",
                                diagnose::list_text(idle), suppressions_.path));
  }
}

}  // namespace gpuwhy::report
