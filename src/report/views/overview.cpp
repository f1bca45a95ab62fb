#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/headline.hpp"
#include "report/tables/tables.hpp"
#include "report/text_finding.hpp"
#include "report/views/views.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using model::Process;

size_t faults_in(const Summary& summary) {
  return static_cast<size_t>(std::ranges::count(summary.findings, diagnose::Severity::kFault,
                                                &diagnose::Finding::severity));
}

std::string verdict_text(Verdict::Kind kind, const Summary& summary) {
  switch (kind) {
    case Verdict::kFaults: return count_text(faults_in(summary), "fault");
    case Verdict::kProgramFailed: return "Failed";
    case Verdict::kIncomplete: return "Incomplete";
    default: return "OK";
  }
}

Json banners_view(const Summary& summary) {
  std::vector<Banner> banners = banners_of(summary);
  if (summary.verdict.has_faults)
    banners.insert(banners.begin(),
                   {Verdict::kFaults, (faults_in(summary) > 1 ? "The first to fix: " : "") +
                                          summary.findings.front().title + "."});
  return array_of(banners, [&](const Banner& banner) {
    return Json{{"verdict", name_of(banner.kind)},
                {"label", verdict_text(banner.kind, summary)},
                {"text", banner.text}};
  });
}

bool is_live(const model::Run& run) {
  return std::ranges::count(run.processes, model::Ending::kRunning, &Process::ending) > 0;
}

// Of the process that has the most.
std::pair<uint64_t, uint64_t> host_and_device_peaks(const model::Run& run) {
  std::pair<uint64_t, uint64_t> peaks;
  for (const Process& process : run.processes) {
    peaks = {std::max(peaks.first, process.host_memory.peak_bytes),
             std::max(peaks.second, process.device_memory.peak_bytes)};
  }
  return peaks;
}

Json figures_view(const Summary& summary) {
  const model::Run& run = summary.run;
  Json figures = Json::array();
  const auto add = [&](const char* name, const Cell& cell, const std::string& scope = "") {
    figures.push_back({{"name", name}, {"text", cell.text}, {"scope", scope}});
  };
  if (!summary.loops.empty()) {
    const LoopRow& first = summary.main_loop();
    add("Steady step", time_cell(first.step.step_ns),
        "the mean, at " + place_text(first.loop->site));
  }
  if (const auto busy = device_busy_of(summary))
    add("Device busy", share_cell(busy->share),
        busy->scope.empty() ? "of the whole run" : busy->scope);
  if (const auto elapsed_ns = elapsed_ns_of(run))
    add("Elapsed", time_cell(*elapsed_ns), is_live(run) ? "so far" : "");
  const auto [host_bytes, device_bytes] = host_and_device_peaks(run);
  const char* each = gpu_users_text(run).empty() ? "" : "in one process";
  if (host_bytes > 0) add("Peak host memory", size_cell(host_bytes), each);
  if (device_bytes > 0)
    add("Peak device memory", size_cell(device_bytes),
        run.was_attached() ? "since attaching" : each);
  return figures;
}

// Why a table of work may be empty, though the program did such work. Empty if it cannot be.
std::string reason_for_empty_tables(const Summary& summary) {
  const auto was_paused = [](const Process& process) { return process.profile.paused_ns > 0; };
  if (std::ranges::any_of(summary.run.processes, was_paused))
    return "None was recorded while collection was on. What the program did while it was paused is "
           "left out.";
  if (is_live(summary.run)) return "None has been recorded so far.";
  if (summary.run.was_attached()) return "None was recorded while gpuwhy was attached.";
  return summary.verdict.is_complete ? "" : "None is in this result, which is incomplete.";
}

Json process_view(const Process& process, const model::Run& run) {
  const auto peak = [](const Cell& cell) {
    return Json{{"value", or_null(cell.value)}, {"text", cell.text}};
  };
  return {{"title", process_text(process)},
          {"rank", or_null(process.rank)},
          {"start_ns", run.start_ns_of(process)},
          {"elapsed_ns", process.duration_ns},
          {"detail_from_ns", process.detail_from_ns},
          {"kernel_launches", process.launches()},
          {"peaks",
           {{"host", peak(size_cell(process.host_memory.peak_bytes))},
            {"device", peak(size_cell(process.device_memory.peak_bytes))},
            {"pending", peak(count_cell(process.backlog.peak_pending))}}}};
}

}  // namespace

Json overview_of(const Summary& summary) {
  const model::Run& run = summary.run;
  std::set<std::string> devices;
  for (const Process& process : run.processes) {
    for (const model::Device& device : process.devices) devices.insert(device.name);
  }
  const Tables tables = tables_of(summary, true);
  return {
      {"path", run.results.front().path},
      {"command", run.results.front().manifest.command},
      {"headline", headline_of(summary)},
      {"devices", devices},
      {"is_live", is_live(run)},
      {"banners", banners_view(summary)},
      {"figures", figures_view(summary)},
      {"notes", summary.notes},
      {"findings", array_of(summary.findings, [&](const auto& f) { return view_of(f, run); })},
      {"processes", array_of(run.processes, [&](const auto& p) { return process_view(p, run); })},
      {"tables", view_of(tables.all)},
      {"short_tables", view_of(tables_of(summary, false).all)},
      {"sums", tables.sums},
      {"legend", tables.legend},
      {"why_empty", reason_for_empty_tables(summary)},
      {"flame", host_flame_of(run)}};
}

Json digest_of(const Summary& summary) {
  const model::Run& run = summary.run;
  const model::Manifest& manifest = run.results.front().manifest;
  const auto [host_bytes, device_bytes] = host_and_device_peaks(run);
  const auto elapsed_ns = elapsed_ns_of(run);
  const auto cell = [](const Cell& figure) {
    return Json{{"text", figure.text}, {"value", or_null(figure.value)}};
  };
  return {
      {"verdict", name_of(summary.verdict.kind())},
      {"label", verdict_text(summary.verdict.kind(), summary)},
      {"findings",
       array_of(summary.findings,
                [](const diagnose::Finding& f) {
                  return Json{{"id", f.id}, {"severity", name_of(f.severity)}, {"title", f.title}};
                })},
      {"ending", !summary.verdict.failure.empty() ? summary.verdict.failure
                 : is_live(run)                   ? "The program is running."
                 : manifest.attached_pid          ? "gpuwhy attached to it."
                                         : fmt::format("The program {}.", ending_text(manifest))},
      {"elapsed", cell(elapsed_ns ? time_cell(*elapsed_ns) : Cell())},
      {"host_peak", cell(host_bytes > 0 ? size_cell(host_bytes) : Cell())},
      {"device_peak", cell(device_bytes > 0 ? size_cell(device_bytes) : Cell())}};
}

}  // namespace gpuwhy::report
