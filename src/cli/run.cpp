#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "format/system.hpp"
#include "launch/launch.hpp"
#include "report/formats.hpp"
#include "report/page.hpp"

namespace gpuwhy::cli {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

launch::Outcome record(const RunOptions& options, model::ResultFolder& folder) {
  try {
    const auto outcome = launch::run_traced(
        options.command, folder.processes_path(), options.settings,
        [] { tell("waiting for the children that the command left working; Ctrl-C reports now"); });
    model::Manifest manifest = folder.manifest();
    manifest.elapsed_ns = outcome.elapsed_ns;
    if (outcome.exit.signal != 0) {
      manifest.signal = outcome.exit.signal;
    } else {
      manifest.exit_status = outcome.exit.status;
    }
    folder.update(manifest);  // On a full disk, the summary below is still worth having.
    return outcome;
  } catch (const Error&) {
    folder.discard();
    throw;
  }
}

void print_summary(const report::Summary& summary, const model::ResultFolder& folder) {
  const auto terminal = report::Terminal::of(STDERR_FILENO);
  std::string next = "Show it again: gpuwhy report " + folder.path().string();
  if (!summary.findings.empty()) {
    next = "More on the first finding: gpuwhy explain " + summary.findings[0].id;
  }
  report::Page footer(terminal);
  footer.paragraph(0, {}, {fmt::format("Saved in {}. {}", folder.path().string(), next)});
  const std::string text =
      fmt::format("\n{}\n{}", report::to_text(summary, {terminal}), footer.text());
  fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

int run(const RunOptions& options) {
  auto folder = model::ResultFolder::create(
      options.output, {options.command, host_name(), format::clock_ns(CLOCK_REALTIME)});
  const format::Exit exit = record(options, folder).exit;
  const int status = static_cast<int>(exit.signal != 0 ? 128 + exit.signal : exit.status);

  const model::Run traced = load_with_progress({folder});
  const report::Summary summary = report::summarize(traced);
  if (!options.quiet) print_summary(summary, folder);
  return status == 0 && should_fail(options.fail_on, summary.findings) ? kFindingStatus : status;
}

}  // namespace gpuwhy::cli
