#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cstring>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "report/exports.hpp"
#include "report/gaps.hpp"

namespace gpuwhy::cli {

int export_run(const ExportOptions& options) {
  namespace fs = std::filesystem;
  const auto folders = open_folders(options.folders);
  const auto refusal = [&](const char* reason) {
    return Error(fmt::format("cannot write {}: {}", options.output, reason));
  };
  std::error_code ignored;
  if (const fs::file_status status = fs::symlink_status(options.output, ignored);
      fs::exists(status)) {
    if (!fs::is_regular_file(status)) throw refusal("it exists, and is not a plain file");
    if (!options.force) throw refusal("it exists; --force replaces it");
  }
  format::AtomicFile file(options.output);
  if (file.error() != 0) throw refusal(strerror(file.error()));
  const auto write =
      std::array{report::write_perfetto, report::write_sqlite, report::write_folded}.at(
          options.target);
  std::vector<std::string> gaps;
  with_progress([&](const model::ProgressCallback& progress) {
    gaps = report::gaps_in(write(folders, file, progress));
  });
  if (!file.commit()) throw refusal(strerror(errno));
  if (!gaps.empty()) tell(fmt::format("the export is incomplete. {}", fmt::join(gaps, " ")));
  return 0;
}

}  // namespace gpuwhy::cli
