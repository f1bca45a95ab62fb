// docs/json.md is the reference. Programs rely on these fields: add, but never rename or remove.
#include <nlohmann/json.hpp>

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

Json finding_json(const diagnose::Finding& finding, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[finding.stack];
  Json site = frame_json(stack.site);
  if (stack.site != nullptr) {
    site["source"] = or_null(stacks.symbols().source_line(stack.site->file, stack.site->line));
  }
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
          {"site", site},
          {"stack", array_of(stack.frames, frame_json)},
          {"evidence", evidence},
          {"related", array_of(finding.mentions, mention_json)},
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

Json process_json(const model::Process& process) {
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
  return with_times({{"name", row.name}, {"api", row.api}, {"calls", row.calls}}, row);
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
      {"processes", array_of(summary.run.processes, process_json)},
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
