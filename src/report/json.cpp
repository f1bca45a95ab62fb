// docs/json.md is the reference. Programs rely on these fields: add, but never rename or remove.
#include <nlohmann/json.hpp>

#include "diagnose/support/pools.hpp"
#include "report/formats.hpp"

namespace gpuwhy::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

template <class Items>
Json array_of(const Items& items, const auto& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json frame_json(const model::Frame* frame) {
  if (frame == nullptr) return nullptr;
  return {{"file", or_null(frame->file)},
          {"line", frame->line > 0 ? Json(frame->line) : Json()},
          {"function", or_null(frame->function)},
          {"module", or_null(frame->module)},
          {"offset", frame->offset}};
}

Json site_json(model::StackId id, const model::StackTable& stacks) {
  const model::Frame* site = stacks[id].site;
  Json json = frame_json(site);
  if (site != nullptr)
    json["source"] = or_null(stacks.symbols().source_line(site->file, site->line));
  return json;
}

Json account_json(const diagnose::Account& account, const model::StackTable& stacks) {
  Json json = {{"kind", account.kind},
               {"label", or_null(account.label)},
               {"bytes", account.bytes},
               {"estimated", account.estimated}};
  if (!account.stack) return json;
  json.update({{"site", site_json(*account.stack, stacks)},
               {"blocks", account.blocks},
               {"age_ns", account.age_ns},
               {"last_use_ns", or_null(account.last_use_ns)},
               {"never_used", account.never_used}});
  return json;
}

Json remedy_json(const diagnose::Remedy& remedy, const model::StackTable& stacks) {
  return {{"kind", remedy.kind},
          {"text", remedy.text},
          {"site", site_json(remedy.stack, stacks)},
          {"peak_bytes", remedy.peak_bytes}};
}

Json finding_json(const diagnose::Finding& finding, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[finding.stack];
  Json evidence = Json::object();
  for (const auto& [name, value] : finding.evidence) {
    evidence[name] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  const auto mention_json = [&](const diagnose::Mention& mention) {
    return Json{{"text", mention.text}, {"site", frame_json(stacks[mention.stack].site)}};
  };
  return {{"id", finding.id},
          {"severity", name_of(finding.severity)},
          {"cause", finding.cause},
          {"title", finding.title},
          {"detail", finding.detail},
          {"fix", finding.fix},
          {"site", site_json(finding.stack, stacks)},
          {"stack", array_of(stack.frames, frame_json)},
          {"evidence", evidence},
          {"related", array_of(finding.mentions, mention_json)},
          {"accounts",
           array_of(finding.accounts, [&](const auto& a) { return account_json(a, stacks); })},
          {"remedies",
           array_of(finding.remedies, [&](const auto& r) { return remedy_json(r, stacks); })},
          {"pids", finding.pids}};
}

const char* name_of(model::Ending ending) {
  switch (ending) {
    case model::Ending::kExited: return "exit";
    case model::Ending::kSignalled: return "signal";
    case model::Ending::kReplaced: return "exec";
    case model::Ending::kRunning: return "running";
    default: return "unknown";
  }
}

Json pool_json(const model::PoolUse& use) {
  return {{"library", diagnose::library_of(use.pool)},
          {"peak_reserved_bytes", use.reserved_bytes},
          {"peak_used_bytes", or_null(use.used_bytes)},
          {"setting", diagnose::setting_of(use.pool)}};
}

Json device_lines_json(const model::Process& process, const model::StackTable& stacks) {
  Json lines = Json::array();
  for (const model::DeviceLine& line : process.device_lines) {
    if (line.on_host) continue;
    lines.push_back({{"site", frame_json(stacks[line.stack].site)},
                     {"peak_bytes", line.peak_bytes},
                     {"bytes_at_peak", line.bytes_at_peak},
                     {"peak_blocks", line.peak_blocks},
                     {"allocations", line.allocations},
                     {"pool", or_null(std::string(diagnose::library_of(line.pool)))}});
  }
  return lines;
}

Json process_json(const model::Process& process, const model::StackTable& stacks) {
  const model::HostSplit& split = process.split;
  const auto device_json = [](const model::Device& device) {
    return Json{{"name", device.name}, {"memory_bytes", device.memory_bytes}};
  };
  return {{"pid", process.pid},
          {"host", process.host},
          {"rank", nullptr},
          {"command", process.command},
          {"peak_rss_bytes", process.peak_rss_bytes},
          {"complete", process.is_complete()},
          {"dropped_records", process.dropped_records},
          {"truncated", process.cut},
          {"parent_pid", process.parent_pid},
          {"ended_by", name_of(process.ending)},
          {"elapsed_ns", process.duration_ns},
          {"peak_device_bytes", process.peak_device_bytes},
          {"peak_pending", process.backlog.peak_pending},
          {"devices", array_of(process.devices, device_json)},
          {"device_memory", device_lines_json(process, stacks)},
          {"pools", array_of(process.pools, pool_json)},
          {"host_memory",
           {{"rss_bytes", split.rss_bytes},
            {"program_bytes", split.program_bytes},
            {"driver_bytes", split.driver_bytes},
            {"allocator_bytes", split.allocator_bytes},
            {"file_bytes", split.file_bytes},
            {"gpuwhy_bytes", split.gpuwhy_bytes},
            {"unexplained_bytes", split.unexplained_bytes}}}};
}

Json with_times(Json json, const WorkRow& row) {
  json.update({{"total_ns", row.total_ns},
               {"estimated", row.is_estimated()},
               {"timed_calls", row.timed},
               {"min_ns", row.timed > 0 ? Json(row.min_ns) : Json()},
               {"max_ns", row.timed > 0 ? Json(row.max_ns) : Json()}});
  return json;
}

Json kernel_json(const WorkRow& row) {
  Json json = with_times({{"name", row.name}, {"api", row.api}, {"calls", row.calls}}, row);
  if (const auto& launch = row.largest_launch) {
    const bool known = launch->registers > 0;
    json.update({{"grid", launch->grid},
                 {"block", launch->block},
                 {"registers", known ? Json(launch->registers) : Json()},
                 {"local_bytes", known ? Json(launch->local_bytes) : Json()},
                 {"shared_bytes", launch->shared_bytes}});
  }
  return json;
}

Json transfer_json(const WorkRow& row) {
  return with_times({{"direction", row.name}, {"calls", row.calls}, {"bytes", row.bytes}}, row);
}

Json api_call_json(const model::ApiFunction& row) {
  return {{"name", row.name},
          {"api", row.api},
          {"calls", row.calls},
          {"failed", row.failed},
          {"total_ns", row.total_ns}};
}

Json result_json(const model::Run::Result& result) {
  const model::Manifest& manifest = result.manifest;
  return {{"path", result.path},
          {"command", manifest.command},
          {"elapsed_ns", or_null(manifest.elapsed_ns)},
          {"exit_status", or_null(manifest.exit_status)},
          {"signal", or_null(manifest.signal)}};
}

}  // namespace

std::string to_json(const Summary& summary) {
  const Json json = {
      {"schema", kSchema},
      {"results", array_of(summary.run.results, result_json)},
      {"processes", array_of(summary.run.processes,
                             [&](const auto& p) { return process_json(p, summary.run.stacks); })},
      {"kernels", array_of(summary.kernels, kernel_json)},
      {"transfers", array_of(summary.transfers, transfer_json)},
      {"api_calls", array_of(summary.api_calls, api_call_json)},
      {"ranges", Json::array()},
      {"findings", array_of(summary.findings,
                            [&](const auto& f) { return finding_json(f, summary.run.stacks); })},
      {"notes", summary.notes}};
  // Escaping all but ASCII keeps a terminal's control codes out; bytes that are no UTF-8 become
  // U+FFFD.
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace gpuwhy::report
