#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "diagnose/host/hot_spots.hpp"
#include "diagnose/support/units.hpp"
#include "report/tables/tables.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::time_text;

// Smaller parts of a whole are within the noise of sampling.
constexpr uint64_t kLeastRowDivisor = 33;
constexpr uint64_t kLeastSampledNs = 100'000'000;

// Returns text such as " (imports 2.1 s, compilation 300 ms)".
std::string parts_text(const std::vector<PursuitRow>& rows, uint64_t whole_ns) {
  constexpr size_t kMostParts = 3;
  std::vector<std::string> parts;
  for (const PursuitRow& row : rows) {
    if (whole_ns >= kLeastSampledNs && 10 * row.ns >= whole_ns && parts.size() < kMostParts) {
      parts.push_back(
          fmt::format("{} {}", words_for(row.pursuit), time_text(std::min(row.ns, whole_ns))));
    }
  }
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

// The recording does not show where a library's call ends, so a loop inside the call cannot be
// distinguished from a loop around it.
std::string doubt_about(const model::Loop& loop, const model::Process& process,
                        const model::StackTable& stacks) {
  const model::Stack& clock = stacks[process.beat(loop.clock).stack];
  const std::string library = diagnose::library_call_in(clock);
  const bool is_all_inside = std::ranges::all_of(loop.beats, [&](model::BeatId id) {
    const model::Beat& beat = process.beat(id);
    return 2 * beat.last.count < loop.steps ||
           (stacks[beat.stack].source_hash == clock.source_hash &&
            diagnose::library_call_in(stacks[beat.stack]) == library);
  });
  // A call that makes only an allocation or two, as for one array, has no loop inside.
  const bool may_loop = loop.launches_kernels || loop.beats.size() > 2;
  if (library.empty() || !is_all_inside || !may_loop) return "";
  return fmt::format(" All of a step is inside {}, so one call of that may count as several steps.",
                     library);
}

// Lists the loops of only one process, since ranks and workers have the same loops.
void add_loops(Tables& tables, const Summary& summary) {
  const LoopRow& first = summary.main_loop();
  const model::Process& process = *first.process;
  std::vector<Table::Row> rows = {{summary.run.processes.size() == 1 ? "Loops"
                                   : process.rank ? fmt::format("Loops of rank {}", *process.rank)
                                                  : fmt::format("Loops of process {}", process.pid),
                                   "Time", "Steps", "Warm-up", "Median", "Device busy"}};
  uint64_t start_ns = first.step.start_up_ns;
  uint64_t end_ns = 0;
  uint64_t earlier_ns = 0;  // of loops that count as start-up
  for (const LoopRow& row : summary.loops) {
    const model::Loop& loop = *row.loop;
    if (row.process != &process) continue;
    rows.insert(&row == &first ? rows.begin() + 1 : rows.end(),
                {Cell(place_text(loop.site)).leading_to({place_text(loop.site), EventKind::kStep}),
                 time_cell(loop.total_ns), count_cell(loop.steps), count_cell(loop.warm_up_steps),
                 time_cell(loop.median_step_ns),
                 loop.device_busy > 0 ? share_cell(loop.device_busy) : Cell()});
    earlier_ns += loop.end_ns <= start_ns ? loop.total_ns : 0;
    end_ns = std::max({end_ns, loop.end_ns, loop.start_ns + loop.total_ns});
  }
  Table& table = tables.add("loops", rows);
  if (process.was_attached()) return;  // Its start-up was not seen.
  // A loop is seen only from its first command, but its first step began earlier.
  start_ns -= std::min(start_ns, end_ns - std::min(end_ns, process.duration_ns));
  const uint64_t warm_up_ns = first.loop->total_ns - first.loop->steady_ns;
  const uint64_t after_ns = process.duration_ns - std::min(process.duration_ns, end_ns);
  table.notes.push_back(fmt::format(
      "{} start-up{} came before{}{}.{}{}", start_ns > 0 ? time_text(start_ns) + " of" : "No",
      parts_text(first.step.start_up, start_ns),
      10 * earlier_ns > start_ns ? " the first of these, with any earlier loop in it" : "",
      // Where the last step ends is known only to within a step.
      after_ns > first.step.step_ns ? ", and " + time_text(after_ns) + " after" : "",
      first.loop->warm_up_steps > 0 ? fmt::format(" The warm-up took {}{}.", time_text(warm_up_ns),
                                                  parts_text(first.step.warm_up, warm_up_ns))
                                    : "",
      doubt_about(*first.loop, process, summary.run.stacks)));
}

}  // namespace

bool add_step_tables(Tables& tables, const Summary& summary) {
  if (summary.loops.empty()) return false;
  add_loops(tables, summary);
  const auto& [process, loop, step] = summary.main_loop();
  if (step.busy_ns == 0 || process->samples.all.empty() || loop->steady_ns < kLeastSampledNs)
    return false;
  std::vector<Table::Row> rows = {
      {fmt::format("A mean steady step of the first, {}", time_text(step.step_ns)), "Time", "%"},
      {"device busy", time_cell(step.busy_ns), percent_cell(step.busy_ns, step.step_ns)}};
  for (const PursuitRow& row : step.idle) {
    if (!tables.has_everything && kLeastRowDivisor * row.ns < step.step_ns) continue;
    const model::Stack& stack = summary.run.stacks[row.stack];
    rows.push_back(
        {fmt::format("device idle, {}{}", words_for(row.pursuit),
                     stack.site != nullptr ? ": mostly " + diagnose::spot_text(stack) : ""),
         time_cell(row.ns), percent_cell(row.ns, step.step_ns)});
  }
  tables.add("step", rows);
  return true;
}

void add_ranks_and_cards(Tables& tables, const Summary& summary) {
  std::vector<Table::Row> rows = {
      {"A mean steady step", "Time", "Compute", "Communication", "Waiting"}};
  for (const diagnose::RankSteps& rank : summary.ranks) {
    const auto each = [&](double ns) { return time_cell(ns / std::max(rank.steps, 1.0)); };
    rows.push_back({fmt::format("rank {}", *rank.process->rank), each(rank.steps_ns),
                    each(rank.compute_ns), each(rank.communication_ns), each(rank.waiting_ns)});
  }
  tables.add("ranks", rows);
  rows = {{"Devices", "Launches", "Transfers", "Kernel time", "Busy %"}};
  for (const model::Process& process : summary.run.processes) {
    for (size_t index = 0;
         process.devices.size() > 1 && process.launches() > 0 && index < process.devices.size();
         ++index) {
      const model::Device& device = process.devices[index];
      const auto load = process.load_of(index);
      rows.push_back(
          {fmt::format("{}{}: {}", process.rank ? fmt::format("rank {}, ", *process.rank) : "",
                       device.number.value_or(index), device.name),
           count_cell(load.launches), count_cell(load.transfers), time_cell(load.kernel_ns),
           percent_cell(load.kernel_ns,
                        std::max({load.kernel_ns, process.profile.working_ns, uint64_t{1}}))});
    }
  }
  tables.add("devices", rows);
}

void add_host_functions(Tables& tables, const Summary& summary) {
  const bool everything = tables.has_everything;
  const HostProfile& host = summary.host;
  if (host.total_ns < kLeastSampledNs && !everything) return;
  const bool has_device = summary.split.has_value();
  std::vector<Table::Row> rows = {
      {"Host functions, sampled", "Own time", "%", "With calls", "Blocked", "Device idle"}};
  const auto time = [](uint64_t ns) { return ns > 0 ? time_cell(ns) : Cell(); };
  std::multimap<uint64_t, Table::Row, std::greater<>> by_time;
  const auto add = [&](uint64_t own_ns, const std::string& name, const HostFunction& row) {
    if (own_ns == 0 || (!everything && kLeastRowDivisor * own_ns < host.total_ns)) return;
    by_time.emplace(own_ns,
                    Table::Row{name, time_cell(own_ns), percent_cell(own_ns, host.total_ns),
                               time(row.total_ns), time(row.blocked_ns), time(row.device_idle_ns)});
  };
  // Imports share one row, since they are spread over many of Python's own functions.
  if (!everything) add(host.importing_ns, "imports of libraries", {});
  for (const HostFunction& row : host.functions) {
    const model::Frame& frame = *row.frame;
    const std::string name = short_name(diagnose::function_name(frame));
    const bool is_of_package =
        frame.is_script && frame.module.find("-packages/") != std::string::npos;
    const std::string file = (is_of_package ? diagnose::package_of(frame) + "'s " : "") +
                             model::file_name_of(frame.file);
    add(row.self_ns - (everything ? 0 : row.importing_ns),
        frame.is_on_path() ? fmt::format("{}:{} in {}", file, frame.line, name) : name, row);
  }
  for (const auto& entry : by_time) rows.push_back(entry.second);
  for (Table::Row& row : rows) row.resize(row.size() - (has_device ? 0 : 1));
  tables.add("host-functions", rows);
}

}  // namespace gpuwhy::report
