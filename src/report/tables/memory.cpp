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
#include "report/tables/tables.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::size_text;
using model::Process;
using Processes = std::vector<const Process*>;

// Unlike the tables of time, each of these tables covers one process.
std::string heading_for(const char* table, const Process& process, const Processes& all) {
  if (all.size() == 1) return table;
  return process.rank ? fmt::format("{} of rank {}", table, *process.rank)
                      : fmt::format("{} of process {}", table, process.pid);
}

void add_host_memory(Tables& tables, const Processes& processes) {
  if (processes[0]->host_memory.split.rss_bytes == 0) return;
  const Process& process = *processes[0];
  const model::HostSplit& split = process.host_memory.split;
  std::vector<Table::Row> rows = {{heading_for("Host memory", process, processes), "Size", "%"}};
  const auto add = [&](const char* name, uint64_t bytes) {
    if (bytes > 0) rows.push_back({name, size_cell(bytes), percent_cell(bytes, split.rss_bytes)});
  };
  if (process.heap != format::HeapMode::kOff) {
    add("the program's own", split.program_bytes);
    add("the driver's", split.driver_bytes);
    add("freed, kept by the allocator", split.allocator_bytes);
  }
  // Linux counts these as mappings of the driver's files.
  const bool maps_memory = std::ranges::any_of(process.device_memory.lines, [&](auto& line) {
    return (line.on_host || line.migrations.launches > 0) &&
           10 * line.peak_bytes > split.file_bytes;
  });
  add(maps_memory ? "code, files, pinned and managed memory" : "code and mapped files",
      split.file_bytes);
  add("gpuwhy's", split.gpuwhy_bytes);
  add(process.was_attached() ? "from before, or unexplained" : "unexplained",
      split.unexplained_bytes);
  tables.all.push_back({.id = "host-memory",
                        .rows = rows,
                        .notes = {fmt::format("estimated, at {}", size_text(split.rss_bytes))},
                        .trend = diagnose::plot_host_memory(process).values});
}

// The most that the holdings are known to have held at once. Peaks are not simply added, since two
// in one epoch may not have been simultaneous.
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

// Whether this is an import that no line of the user's code asked for.
bool is_import(const model::Stack& stack) {
  return stack.site != nullptr && format::is_import_machinery(stack.site->file);
}

// These are the lines to look at if memory is short, whether or not a rule reported them.
void add_largest_holders(Tables& tables, const model::StackTable& stacks,
                         const Processes& processes) {
  const Process& process = *processes[0];
  std::map<std::string, diagnose::Holdings> lines;
  for (const model::Holding& holding : process.history.holdings) {
    if (holding.is_on_host() && !holding.in_driver && !holding.is_remainder)
      lines[is_import(stacks[holding.stack]) ? "import" : stacks[holding.stack].site_key()]
          .push_back(&holding);
  }
  std::multimap<double, Table::Row, std::greater<>> by_size;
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
        Table::Row{line == "import" ? "other imports" : place_text(stacks[holdings[0]->stack].site),
                   size_cell(peak), count_cell(std::max(1.0, blocks * peak / bytes))});
  }
  std::vector<Table::Row> rows = {
      {heading_for("Largest host allocations", process, processes), "Peak", "Blocks"}};
  for (const auto& entry : by_size) rows.push_back(entry.second);
  Table& table = tables.add("host-lines", rows);
  const model::HostUse& use = process.host_memory;
  if (!by_size.empty() &&
      by_size.begin()->first > 1.1 * static_cast<double>(use.split.program_bytes)) {
    table.notes.emplace_back("These are the sizes asked for. Less of them may be resident.");
  }
}

void add_tensor_roles(Tables& tables, const model::StackTable& stacks, const Process& process,
                      const Processes& processes) {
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
  std::multimap<uint64_t, Table::Row, std::greater<>> by_size;
  for (const auto& [role, held] : roles) {
    by_size.emplace(held.first, Table::Row{fmt::format("{}{}{}", diagnose::name_of(role),
                                                       held.second.empty() ? "" : ": ",
                                                       fmt::join(held.second, ", ")),
                                           size_cell(held.first), percent_cell(held.first, total)});
  }
  std::vector<Table::Row> rows = {
      {heading_for("Tensors at the peak", process, processes), "Size", "%"}};
  for (const auto& entry : by_size) rows.push_back(entry.second);
  tables.add("tensors", rows);
}

void add_device_lines(Tables& tables, const model::StackTable& stacks, const Processes& processes) {
  const Process& process = **std::max_element(
      processes.begin(), processes.end(),
      [](auto* a, auto* b) { return a->device_memory.peak_bytes < b->device_memory.peak_bytes; });
  add_tensor_roles(tables, stacks, process, processes);
  std::vector<Table::Row> rows = {{heading_for("Device memory by line", process, processes),
                                   "Own peak", "At the peak", "Blocks", "Pool"}};
  for (const model::DeviceLine& line : process.device_memory.lines) {
    if (line.on_host) continue;
    rows.push_back({place_text(stacks[line.stack].site), size_cell(line.peak_bytes),
                    size_cell(line.bytes_at_peak), count_cell(line.peak_blocks),
                    std::string(diagnose::library_of(line.pool))});
  }
  if (process.device_memory.pools.empty()) {
    for (Table::Row& row : rows) row.pop_back();
  }
  Table& table = tables.add("device-lines", rows);
  if (process.was_attached()) return;  // Most of what its pools reserved was not seen.
  for (const model::PoolUse& pool : process.device_memory.pools) {
    const auto library = diagnose::library_of(pool.pool);
    table.notes.push_back(
        pool.used_bytes
            ? fmt::format("{} reserved up to {}, for at most {} of tensors.", library,
                          size_text(pool.reserved_bytes), size_text(*pool.used_bytes))
            : fmt::format("{} holds up to {} in a pool that gpuwhy cannot see into; its lines "
                          "are where the pool grew. {}",
                          library, size_text(pool.reserved_bytes),
                          diagnose::setting_of(pool.pool, diagnose::api_of_pools(process))));
  }
}

// By default, leaves out processes that make no API calls, such as the compilers and linkers that
// runtimes start.
void add_processes(Tables& tables, const Processes& processes) {
  std::vector<Table::Row> rows = {
      {"Processes", "Pid", "Host memory", "API calls", "Launches", "Time"}};
  for (const Process* process : processes) {
    if (!tables.has_everything && process->functions.empty() && process != processes[0]) continue;
    rows.push_back({(process->rank ? fmt::format("rank {}: ", *process->rank) : "") +
                        command_text(process->command),
                    {std::to_string(process->pid), process->pid},
                    size_cell(process->host_memory.peak_bytes),
                    count_cell(sum_of(process->functions, &model::ApiFunction::calls)),
                    count_cell(process->launches()),
                    time_cell(process->duration_ns)});
  }
  if (rows.size() > 2) tables.add("processes", rows);
}

}  // namespace

void add_memory_tables(Tables& tables, const model::Run& run) {
  Processes processes;
  for (const Process& process : run.processes) processes.push_back(&process);
  if (processes.empty()) return;
  std::stable_sort(processes.begin(), processes.end(), [](auto* a, auto* b) {
    return a->host_memory.peak_bytes > b->host_memory.peak_bytes;
  });
  add_host_memory(tables, processes);
  add_largest_holders(tables, run.stacks, processes);
  add_device_lines(tables, run.stacks, processes);
  add_processes(tables, processes);
}

Table card_table(const std::vector<diagnose::Account>& accounts, const model::StackTable& stacks) {
  Table table{"card", {{"The GPU at that moment", "Size", "Blocks", "Age", "Last use"}}};
  for (const diagnose::Account& account : accounts) {
    Table::Row& row = table.rows.emplace_back(
        Table::Row{account.label, size_cell(account.bytes, account.estimated), "", "", ""});
    if (!account.stack) continue;
    row[0].text += (account.label.empty() ? "" : ", ") + place_text(stacks[*account.stack].site);
    row[2] = count_cell(account.blocks);
    row[3] = time_cell(account.age_ns);
    row[4] = account.last_use_ns
                 ? Cell(diagnose::time_text(*account.last_use_ns) + " ago", *account.last_use_ns)
             : account.never_used ? "never"
                                  : "unknown";
  }
  return table;
}

}  // namespace gpuwhy::report
