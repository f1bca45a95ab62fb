#include "cli/ending.hpp"

#include <fmt/format.h>

#include "cli/console.hpp"
#include "report/formats.hpp"
#include "report/page.hpp"

namespace gpuwhy::cli {

model::Manifest manifest_after(const launch::Outcome& outcome, const model::ResultFolder& folder) {
  model::Manifest manifest = folder.manifest();
  manifest.elapsed_ns = outcome.elapsed_ns;
  manifest.stopped_at_bytes = outcome.stopped_at_bytes;
  manifest.peak_disk_bytes = outcome.peak_disk_bytes;
  manifest.waited_for_room_ns = outcome.waited_for_room_ns;
  manifest.inventory = outcome.inventory;
  if (!outcome.failure.empty()) tell(outcome.failure);
  return manifest;
}

void print_summary(const report::Summary& summary, const model::ResultFolder& folder,
                   FILE* stream) {
  const auto terminal = report::Terminal::of(fileno(stream));
  std::string next = "Show it again: gpuwhy report " + folder.path().string();
  if (!summary.findings.empty()) {
    next = "More on the first finding: gpuwhy explain " + summary.findings[0].id;
  }
  report::Page footer(terminal);
  footer.paragraph(0, {}, {fmt::format("Saved in {}. {}", folder.path().string(), next)});
  footer.paragraph(0, {}, {"Timeline: gpuwhy serve"});
  const std::string text =
      fmt::format("\n{}\n{}", report::to_text(summary, {terminal}), footer.text());
  fwrite(text.data(), 1, text.size(), stream);
}

}  // namespace gpuwhy::cli
