#include <unistd.h>

#include <set>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "report/formats.hpp"

namespace gpuwhy::cli {
namespace {

// A folder that is named twice counts once.
std::vector<model::ResultFolder> open_folders(const std::vector<std::string>& paths) {
  if (paths.empty()) return {model::ResultFolder::open_newest_in(".")};
  std::vector<model::ResultFolder> folders;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    auto folder = model::ResultFolder::open(path);
    if (seen.insert(std::filesystem::canonical(path)).second) folders.push_back(std::move(folder));
  }
  return folders;
}

}  // namespace

int show_report(const ReportOptions& options) {
  const model::Run traced = load_with_progress(open_folders(options.folders));
  const report::Summary summary = report::summarize(traced);
  switch (options.format) {
    case Format::kText:
      print(report::to_text(summary, {report::Terminal::of(STDOUT_FILENO), options.all}));
      break;
    case Format::kJson: print(report::to_json(summary)); break;
    case Format::kCsv: print(report::to_csv(summary)); break;
  }
  return should_fail(options.fail_on, summary.findings) ? kFindingStatus : 0;
}

}  // namespace gpuwhy::cli
