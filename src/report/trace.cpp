#include "report/trace.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "diagnose/support/units.hpp"
#include "report/headline.hpp"
#include "report/json_parts.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

using model::TracedCommand;

constexpr size_t kPrintBytes = size_t{64} * 1024;

const model::Work& work_of(const TracedCommand& command) {
  return command.process.work[command.work];
}

const char* kind_of(const TracedCommand& command) {
  const model::CommandKind kind = work_of(command).kind;
  const char* direction = direction_of(kind);
  return kind == model::CommandKind::kKernel ? "kernel"
         : direction != nullptr              ? direction
                                             : "other";
}

std::string json_row(const TracedCommand& command) {
  const model::Frame* site = command.stacks[command.stack].site;
  const bool has_line = site != nullptr && site->line > 0;
  const Json row = {{"pid", command.process.pid},
                    {"rank", or_null(command.process.rank)},
                    {"thread", command.thread},
                    {"queue", command.queue},
                    {"kind", kind_of(command)},
                    {"name", or_null(work_of(command).name)},
                    {"bytes", command.bytes},
                    {"enqueue_ns", command.enqueue_ns},
                    {"start_ns", command.span ? Json(command.span->start_ns) : Json()},
                    {"duration_ns", command.span ? Json(command.span->duration_ns) : Json()},
                    {"file", has_line ? Json(site->file) : Json()},
                    {"line", has_line ? Json(site->line) : Json()},
                    {"ranges", command.ranges}};
  return row.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string csv_row(const TracedCommand& command) {
  const model::Frame* site = command.stacks[command.stack].site;
  const auto& rank = command.process.rank;
  return fmt::format(
      "{},{},{},{},{},{},{},{},{},{},{}\r\n", command.process.pid,
      rank ? std::to_string(*rank) : "", command.thread, command.queue, kind_of(command),
      csv_field(work_of(command).name), command.bytes, command.enqueue_ns,
      command.span ? fmt::format("{},{}", command.span->start_ns, command.span->duration_ns) : ",",
      site != nullptr && site->line > 0 ? fmt::format("{},{}", csv_field(site->file), site->line)
                                        : ",",
      csv_field(fmt::format("{}", fmt::join(command.ranges, " > "))));
}

}  // namespace

TraceWriter::TraceWriter(Format format, std::function<void(std::string_view)> print)
    : format_(format), print_(std::move(print)) {
  if (format == Format::kJson)
    unprinted_ = fmt::format("{{\"schema\": {}, \"commands\": [", kSchema);
  if (format == Format::kCsv) {
    unprinted_ =
        "pid,rank,thread,queue,kind,name,bytes,enqueue_ns,start_ns,duration_ns,file,line,"
        "ranges\r\n";
  }
}

// Times are in fixed units, so that the columns can be sorted.
void TraceWriter::add_text(const TracedCommand& command) {
  constexpr std::string_view kRow = "{:>14} {:>12} {:>12} {:>6}  {}\n";
  const model::Process& process = command.process;
  if (std::exchange(process_start_ns_, process.start_unix_ns) != process.start_unix_ns ||
      rows_ == 0) {
    unprinted_ += fmt::format("{}Process {}{}: {}\n", rows_ > 0 ? "\n" : "", process.pid,
                              process.rank ? fmt::format(", rank {}", *process.rank) : "",
                              command_text(process.command));
    unprinted_ += fmt::format(kRow, "Enqueued, ms", "Waited, us", "Ran, us", "Queue", "Command");
  }
  const auto thousands = [](uint64_t ns) {
    return fmt::format("{:.3f}", static_cast<double>(ns) / 1e3);
  };
  const model::Work& work = work_of(command);
  std::string what = work.name.empty() ? kind_of(command) : short_name(work.name);
  if (command.bytes > 0) what += ", " + diagnose::size_text(command.bytes);
  what += "  at " + place_text(command.stacks[command.stack].site);
  if (!command.ranges.empty()) what += fmt::format("  [{}]", fmt::join(command.ranges, " > "));
  if (const auto name = process.profile.thread_names.find(command.thread);
      name != process.profile.thread_names.end()) {
    what += "  on " + name->second;
  }
  unprinted_ += fmt::format(
      kRow, thousands(command.enqueue_ns / 1000),
      command.span ? thousands(command.span->start_ns - command.enqueue_ns) : "-",
      command.span ? thousands(command.span->duration_ns) : "-", command.queue, printable(what));
}

void TraceWriter::add(const TracedCommand& command) {
  switch (format_) {
    case Format::kText: add_text(command); break;
    case Format::kJson: unprinted_ += (rows_ > 0 ? ",\n" : "\n") + json_row(command); break;
    default: unprinted_ += csv_row(command); break;
  }
  ++rows_;
  if (unprinted_.size() >= kPrintBytes) print_(std::exchange(unprinted_, {}));
}

void TraceWriter::finish() {
  if (format_ == Format::kJson) unprinted_ += "\n]}\n";
  if (format_ == Format::kText && rows_ == 0)
    unprinted_ = "There is no command to list: gpuwhy report says why.\n";
  print_(unprinted_);
}

}  // namespace gpuwhy::report
