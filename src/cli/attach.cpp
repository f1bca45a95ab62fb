#include "launch/attach/attach.hpp"

#include <fmt/format.h>

#include <csignal>

#include "cli/console.hpp"
#include "cli/ending.hpp"
#include "diagnose/support/units.hpp"
#include "launch/attach/outside_view.hpp"
#include "launch/attach/target.hpp"
#include "launch/probe.hpp"
#include "report/headline.hpp"
#include "report/page.hpp"

namespace gpuwhy::cli {
namespace {

using diagnose::size_text;

std::string growth_text(uint64_t before, uint64_t after) {
  return before == after  ? "none"
         : before < after ? "+" + size_text(after - before)
                          : "-" + size_text(before - after);
}

void show_from_outside(const AttachOptions& options) {
  constexpr uint64_t kUsualNs = 2'000'000'000;
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
  const launch::OutsideView first = launch::look_from_outside(options.pid);
  if (first.processes.empty()) return;
  const uint64_t start_ns = format::now_ns();
  const uint64_t wanted_ns = options.duration_ns.value_or(kUsualNs);
  const timespec wait{static_cast<time_t>(wanted_ns / 1'000'000'000),
                      static_cast<long>(wanted_ns % 1'000'000'000)};
  sigtimedwait(&interrupt, nullptr, &wait);
  const launch::OutsideView last = launch::look_from_outside(options.pid);
  const uint64_t elapsed_ns = format::now_ns() - start_ns;

  std::vector<report::Page::Row> rows = {{"From outside, over " + diagnose::time_text(elapsed_ns),
                                          "Host memory", "Growth", "CPU", "Threads", "GPU memory",
                                          "Growth"}};
  for (const launch::OutsideLook& now : last.processes) {
    const auto then = std::ranges::find(first.processes, now.pid, &launch::OutsideLook::pid);
    if (then == first.processes.end()) continue;
    rows.push_back(
        {fmt::format("{}: {}", now.pid, report::command_text(now.command)),
         size_text(now.rss_bytes), growth_text(then->rss_bytes, now.rss_bytes),
         fmt::format("{}%", 100 * (now.cpu_ns - then->cpu_ns) / elapsed_ns),
         diagnose::count_text(now.threads), now.device_bytes ? size_text(*now.device_bytes) : "-",
         now.device_bytes ? growth_text(then->device_bytes.value_or(0), *now.device_bytes) : "-"});
  }
  report::Page page(report::Terminal::of(STDERR_FILENO));
  page.table(rows);
  for (const launch::CardLook& card : last.cards) {
    page.paragraph(
        0, {},
        {fmt::format("{} is {}% busy, and has {} of {} in use, by all its processes.", card.name,
                     card.busy_percent, size_text(card.used_bytes), size_text(card.total_bytes))});
  }
  fprintf(stderr, "\n%s", page.text().c_str());
}

int record_and_sum_up(const AttachOptions& options, launch::Attachment attachment, FILE* stream) {
  const auto suppressions = read_suppressions(options.suppressions);
  model::Manifest manifest{launch::command_of(options.pid), launch::host_name(),
                           format::clock_ns(CLOCK_REALTIME)};
  manifest.attached_pid = attachment.pid = options.pid;
  manifest.keep_bytes = options.keep_bytes;
  attachment.duration_ns = options.duration_ns;
  auto folder = model::ResultFolder::create(options.output, manifest);
  launch::HeldCode code;
  code.look_for_notebooks_in(folder.path());
  try {
    folder.update(manifest_after(launch::record_attached(attachment, folder, code), folder));
  } catch (const Error&) {
    folder.discard();
    throw;
  }
  const model::Run traced = load_with_progress({folder}, {}, code.earlier_files());
  const report::Summary summary = report::summarize(traced, suppressions);
  if (!options.quiet) print_summary(summary, folder, stream);
  return should_fail(options.fail_on, summary) ? kFindingStatus : 0;
}

}  // namespace

int attach(const AttachOptions& options) {
  const uint64_t group = format::number_after(launch::proc_text(options.pid, "status"), "Tgid:");
  if (group == 0) throw Error(fmt::format("there is no process {}", options.pid));
  if (group != options.pid)
    throw Error(fmt::format("{} is a thread of process {}; give that number", options.pid, group));
  const auto announce = [&] {
    if (options.quiet) return;
    tell(fmt::format(
        "attached to process {}{}; Ctrl-C reports now, and leaves it running", options.pid,
        options.duration_ns ? " for " + diagnose::time_text(*options.duration_ns) : ""));
  };
  try {
    return record_and_sum_up(options, {.on_attached = announce}, stderr);
  } catch (const launch::CannotAttach& error) {
    tell(fmt::format("cannot attach to process {}: {}", options.pid, error.what()));
    show_from_outside(options);
    return kUsageStatus;
  }
}

int record_caller(const std::optional<std::filesystem::path>& output) {
  const auto invite = [](const std::string& library, const std::string& request) {
    print(library + '\0' + request);
  };
  return record_and_sum_up({.pid = static_cast<uint32_t>(getppid()), .output = output},
                           {.invite = invite}, stdout);
}

}  // namespace gpuwhy::cli
