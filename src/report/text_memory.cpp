#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnose/libraries/tensor_roles.hpp"
#include "diagnose/memory/curve.hpp"
#include "diagnose/support/plots.hpp"
#include "diagnose/support/pools.hpp"
#include "diagnose/support/units.hpp"
#include "format/script_files.hpp"
#include "report/headline.hpp"
#include "report/text_finding.hpp"
#include "report/text_tables.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using diagnose::percent_text;
using diagnose::size_text;
using diagnose::time_text;
using model::Process;
using Processes = std::vector<const Process*>;

// Unlike those of time, these tables are of one process each.
std::string heading_for(const char* table, const Process& process, const Processes& all) {
  if (all.size() == 1) return table;
  return process.rank ? fmt::format("{} of rank {}", table, *process.rank)
                      : fmt::format("{} of process {}", table, process.pid);
}

void write_host_memory(Page& page, const Processes& processes) {
  if (processes[0]->host_memory.split.rss_bytes == 0) return;
  const Process& process = *processes[0];
  const model::HostSplit& split = process.host_memory.split;
  std::vector<Page::Row> rows = {{heading_for("Host memory", process, processes), "Size", "%"}};
  const auto add = [&](const char* name, uint64_t bytes) {
    if (bytes > 0) rows.push_back({name, size_text(bytes), percent_text(bytes, split.rss_bytes)});
  };
  if (process.heap != format::HeapMode::kOff) {
    add("the program's own", split.program_bytes);
    add("the driver's", split.driver_bytes);
    add("freed, kept by the allocator", split.allocator_bytes);
  }
  add("code and mapped files", split.file_bytes);
  add("gpuwhy's", split.gpuwhy_bytes);
  add(process.was_attached() ? "from before, or unexplained" : "unexplained",
      split.unexplained_bytes);
  page.blank_line();
  page.table(rows);
  page.line(2, {{fmt::format("estimated, at {}  ", size_text(split.rss_bytes)), Style::kDim},
                {sparkline(diagnose::plot_host_memory(process).values, page.terminal().unicode)}});
}

// The most that they are known to have held at once. Two that peak in one epoch may take turns.
double peak_together(const Process& process, const diagnose::Holdings& holdings) {
  const diagnose::Curve all(process, holdings);
  double peak = 0;
  for (const model::Holding* holding : holdings) {
    peak = std::max(peak, static_cast<double>(holding->peak));
    for (const model::Level& level : holding->levels) {
      const auto& sum = all[level.epoch];
      peak = std::max({peak, sum.last, sum.low + static_cast<double>(level.high - level.low)});
    }
  }
  return peak;
}

// One that no line of the user's has asked for.
bool is_import(const model::Stack& stack) {
  return stack.site != nullptr && format::is_import_machinery(stack.site->file);
}

// Whatever the rules made of them, these are the lines to look at if memory is short.
void write_largest_holders(Page& page, const model::StackTable& stacks, const Processes& processes,
                           bool everything) {
  const Process& process = *processes[0];
  std::map<std::string, diagnose::Holdings> lines;
  for (const model::Holding& holding : process.history.holdings) {
    if (holding.is_on_host() && !holding.in_driver && !holding.is_remainder)
      lines[is_import(stacks[holding.stack]) ? "import" : stacks[holding.stack].site_key()]
          .push_back(&holding);
  }
  std::multimap<double, Page::Row, std::greater<>> by_size;
  for (const auto& [line, holdings] : lines) {
    double bytes = 0;
    double blocks = 0;
    for (const model::Holding* holding : holdings) {
      bytes += static_cast<double>(holding->peak);
      blocks += holding->peak_count;
    }
    const double peak = bytes < model::kMinNotableBytes ? 0 : peak_together(process, holdings);
    if (peak < model::kMinNotableBytes) continue;
    by_size.emplace(
        peak,
        Page::Row{line == "import" ? "other imports" : place_text(stacks[holdings[0]->stack].site),
                  size_text(peak), count_text(std::max(1.0, blocks * peak / bytes))});
  }
  std::vector<Page::Row> rows = {
      {heading_for("Largest host allocations", process, processes), "Peak", "Blocks"}};
  for (const auto& entry : by_size) rows.push_back(entry.second);
  write_table(page, rows, everything);
  if (!by_size.empty() &&
      by_size.begin()->first > static_cast<double>(process.host_memory.peak_bytes)) {
    page.paragraph(
        2, {},
        {"These are the sizes asked for. A page takes memory only once it is used.", Style::kDim});
  }
}

void write_tensor_roles(Page& page, const model::StackTable& stacks, const Process& process,
                        const Processes& processes, bool everything) {
  const auto groups = diagnose::groups_of(process.device_memory.tensors_at_peak, stacks);
  std::map<model::TensorRole, std::pair<uint64_t, std::vector<std::string>>> roles;
  uint64_t total = 0;
  for (const diagnose::TensorGroup& group : groups) {
    auto& [bytes, modules] = roles[group.role];
    total += group.bytes;
    bytes += group.bytes;
    if (!group.module.empty() && modules.size() < 2)
      modules.push_back(fmt::format("{} {}", group.module, size_text(group.bytes)));
  }
  if (roles.size() < 2) return;
  std::multimap<uint64_t, Page::Row, std::greater<>> by_size;
  for (const auto& [role, held] : roles) {
    by_size.emplace(
        held.first,
        Page::Row{fmt::format("{}{}{}", diagnose::name_of(role), held.second.empty() ? "" : ": ",
                              fmt::join(held.second, ", ")),
                  size_text(held.first),
                  fmt::format("{:.1f}",
                              100 * static_cast<double>(held.first) / static_cast<double>(total))});
  }
  std::vector<Page::Row> rows = {
      {heading_for("Tensors at the peak", process, processes), "Size", "%"}};
  for (const auto& entry : by_size) rows.push_back(entry.second);
  write_table(page, rows, everything);
}

void write_device_lines(Page& page, const model::StackTable& stacks, const Processes& processes,
                        bool everything) {
  const Process& process = **std::max_element(
      processes.begin(), processes.end(),
      [](auto* a, auto* b) { return a->device_memory.peak_bytes < b->device_memory.peak_bytes; });
  write_tensor_roles(page, stacks, process, processes, everything);
  std::vector<Page::Row> rows = {{heading_for("Device memory by line", process, processes),
                                  "Own peak", "At the peak", "Blocks", "Pool"}};
  for (const model::DeviceLine& line : process.device_memory.lines) {
    if (line.on_host) continue;
    rows.push_back({place_text(stacks[line.stack].site), size_text(line.peak_bytes),
                    size_text(line.bytes_at_peak), count_text(line.peak_blocks),
                    std::string(diagnose::library_of(line.pool))});
  }
  if (process.device_memory.pools.empty()) {
    for (Page::Row& row : rows) row.pop_back();
  }
  write_table(page, rows, everything);
  if (process.was_attached()) return;  // so most of what its pools reserved was not seen
  for (const model::PoolUse& pool : process.device_memory.pools) {
    const auto library = diagnose::library_of(pool.pool);
    page.paragraph(
        2, {},
        {pool.used_bytes
             ? fmt::format("{} reserved up to {}, for at most {} of tensors.", library,
                           size_text(pool.reserved_bytes), size_text(*pool.used_bytes))
             : fmt::format("{} holds up to {} in a pool that gpuwhy cannot see into; its lines "
                           "are where the pool grew. {}",
                           library, size_text(pool.reserved_bytes),
                           diagnose::setting_of(pool.pool, diagnose::api_of_pools(process))),
         Style::kDim});
  }
}

// Runtimes start compilers and linkers, which would only be noise.
void write_processes(Page& page, const Processes& processes, bool everything) {
  std::vector<Page::Row> rows = {
      {"Processes", "Pid", "Host memory", "API calls", "Launches", "Time"}};
  for (const Process* process : processes) {
    if (!everything && process->functions.empty() && process != processes[0]) continue;
    rows.push_back({(process->rank ? fmt::format("rank {}: ", *process->rank) : "") +
                        command_text(process->command),
                    std::to_string(process->pid), size_text(process->host_memory.peak_bytes),
                    count_text(sum_of(process->functions, &model::ApiFunction::calls)),
                    count_text(process->launches()), time_text(process->duration_ns)});
  }
  if (rows.size() > 2) write_table(page, rows, everything);
}

}  // namespace

void write_memory_tables(Page& page, const model::Run& run, bool everything) {
  Processes processes;
  for (const Process& process : run.processes) processes.push_back(&process);
  if (processes.empty()) return;
  std::stable_sort(processes.begin(), processes.end(), [](auto* a, auto* b) {
    return a->host_memory.peak_bytes > b->host_memory.peak_bytes;
  });
  write_host_memory(page, processes);
  write_largest_holders(page, run.stacks, processes, everything);
  write_device_lines(page, run.stacks, processes, everything);
  write_processes(page, processes, everything);
}

}  // namespace gpuwhy::report
