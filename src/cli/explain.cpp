#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "diagnose/diagnose.hpp"
#include "format/error.hpp"
#include "report/manual.hpp"

namespace gpuwhy::cli {

int explain(const std::string& id) {
  if (id.empty()) {
    for (const auto& rule : diagnose::kRules) {
      print(fmt::format("{:<20}{}\n", rule.id, rule.looks_for));
    }
    return 0;
  }
  const auto page = report::manual_page(id, report::Terminal::of(STDOUT_FILENO));
  if (!page) {
    std::vector<std::string_view> ids;
    ids.reserve(diagnose::kRules.size());
    for (const auto& rule : diagnose::kRules) ids.push_back(rule.id);
    throw Error(fmt::format("no finding is called {}; they are {}", id, fmt::join(ids, ", ")));
  }
  print(*page);
  return 0;
}

}  // namespace gpuwhy::cli
