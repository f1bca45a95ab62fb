// The tables of a comparison.
#include <fmt/format.h>

#include <cmath>

#include "report/comparison.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

constexpr size_t kChangesShown = 8;
// A smaller change in a function's or an operator's time is within the noise of sampling.
constexpr double kLeastShownChangeNs = 50e6;

Cell amount_cell(Unit unit, std::optional<uint64_t> amount) {
  if (!amount) return "-";
  return unit == Unit::kNs      ? time_cell(*amount)
         : unit == Unit::kBytes ? size_cell(*amount)
                                : count_cell(*amount);
}

double difference_of(const Change& change) {
  return static_cast<double>(change.after.value_or(0)) -
         static_cast<double>(change.before.value_or(0));
}

std::string change_text(const Change& change) {
  if (!change.before || !change.after || change.before == change.after) return "";
  if (*change.before == 0 || *change.after == 0) return *change.before == 0 ? "new" : "gone";
  const double ratio = static_cast<double>(*change.after) / static_cast<double>(*change.before);
  return ratio >= 3 ? fmt::format("{:.1f}x", ratio) : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

Table::Row row_of(const Change& change, const std::string& label) {
  const Unit unit = change.measure->unit;
  const bool is_over = change.verdict == Change::kWorse && change.is_limited;
  return {label,
          amount_cell(unit, change.before),
          amount_cell(unit, change.after),
          {change_text(change), difference_of(change)},
          is_over                           ? "OVER"
          : change.verdict != Change::kSame ? name_of(change.verdict)
                                            : ""};
}

Table table_headed(std::string_view id, const char* title) {
  return {id, {{title, "Before", "After", "Change", ""}}};
}

Table with_work(Table table, const char* amount_title, const std::vector<WorkChange>& changes,
                bool everything) {
  table.rows[0].emplace_back(amount_title);
  for (const auto& [time, amount] : changes) {
    if (!everything && table.rows.size() > kChangesShown && time.verdict != Change::kWorse) {
      ++table.hidden_rows;
      continue;
    }
    const Unit unit = amount.measure->unit;
    Cell both = amount_cell(unit, amount.after);
    if (amount.before != amount.after)
      both.text.insert(0, amount_cell(unit, amount.before).text + " to ");
    table.rows.emplace_back(row_of(time, short_name(time.name))).push_back(both);
  }
  return table;
}

Table with_times(Table table, const std::vector<Change>& changes, bool everything) {
  for (const Change& change : changes) {
    if (everything || (table.rows.size() <= kChangesShown &&
                       std::abs(difference_of(change)) >= kLeastShownChangeNs))
      table.rows.push_back(row_of(change, short_name(change.name)));
  }
  table.hidden_rows = table.has_rows() ? changes.size() + 1 - table.rows.size() : 0;
  return table;
}

}  // namespace

const char* name_of(Change::Verdict verdict) {
  return verdict == Change::kWorse ? "worse" : verdict == Change::kBetter ? "better" : "same";
}

std::vector<Table> tables_of(const Comparison& comparison, bool everything) {
  Table totals = table_headed("totals", "Totals");
  for (const Change& change : comparison.totals) {
    if (change.before > 0U || change.after > 0U)
      totals.rows.push_back(row_of(change, std::string(change.measure->label)));
  }
  return {
      totals,
      with_times(table_headed("step", "The main loop"), comparison.step, true),
      with_work(table_headed("kernels", "Kernels"), "Calls", comparison.kernels, everything),
      with_work(table_headed("transfers", "Transfers"), "Size", comparison.transfers, everything),
      with_times(table_headed("operators", "Operators, on device"), comparison.operators,
                 everything),
      with_times(table_headed("host-functions", "Host functions, own time"),
                 comparison.host_functions, everything)};
}

}  // namespace gpuwhy::report
