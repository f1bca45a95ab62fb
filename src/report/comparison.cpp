#include "report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"
#include "report/comparison_grounds.hpp"

namespace gpuwhy::report {
namespace {

using Number = std::optional<uint64_t>;

// A kernel with less of the time than this is judged only as a part of the total.
constexpr double kNotableShare = 0.05;

// ---- Findings ----

std::vector<Json> unsuppressed(const Json& report, Suppressor& suppressor) {
  std::vector<Json> findings;
  for (const Json& finding : report.at("findings")) {
    std::vector<model::Frame> frames;
    for (const Json& frame : finding.at("stack")) frames.push_back(frame_from(frame));
    std::vector<const model::Frame*> stack;
    stack.reserve(frames.size());
    for (const model::Frame& frame : frames) stack.push_back(&frame);
    if (!suppressor.covers(finding.at("id"), stack)) findings.push_back(finding);
  }
  return findings;
}

// Identifies a finding's place across two builds, where its line may have moved, been edited, or be
// in another checkout.
struct Place {
  std::string kind;
  std::string file;
  std::string function;
  std::string source;
  uint32_t line;
  bool is_loose;  // which line of a loop it names is a matter of chance

  explicit Place(const Json& finding) {
    const model::Frame site = frame_from(finding.at("site"));
    kind = field_of<std::string>(finding, "id") + " " + field_of<std::string>(finding, "cause");
    file = model::file_name_of(site.line > 0 ? site.file : site.module);
    function = site.function;
    source = field_of<std::string>(finding["site"], "source");
    std::erase_if(source, [](unsigned char letter) { return isspace(letter) != 0; });
    line = site.line;
    const diagnose::Rule* rule = diagnose::rule_called(field_of<std::string>(finding, "id"));
    is_loose =
        finding.at("severity") == "hint" || (rule != nullptr && rule->has(diagnose::kOfAnyLine));
  }
};

// Scores how likely it is that two places are of the same finding. 0 means that they are not.
int likeness(const Place& a, const Place& b) {
  if (a.kind != b.kind) return 0;
  const bool same_text = !a.source.empty() && a.source == b.source;
  if (a.file != b.file) return same_text && a.function == b.function ? 2 : 0;
  if (a.function != b.function) return same_text && a.line == b.line ? 2 : 0;
  if (same_text) return a.line == b.line ? 5 : 4;
  if (a.line == b.line) return 3;
  return a.is_loose || a.source.empty() || b.source.empty() ? 1 : 0;
}

void pair_findings(std::vector<Json> before, std::vector<Json> after, Comparison& comparison) {
  constexpr int kSurest = 5;
  for (int wanted = kSurest; wanted > 0; --wanted) {
    std::erase_if(after, [&](const Json& finding) {
      const Place place(finding);
      const auto twin = std::find_if(before.begin(), before.end(), [&](const Json& earlier) {
        return likeness(Place(earlier), place) == wanted;
      });
      if (twin == before.end()) return false;
      comparison.kept_findings.emplace_back(*twin, finding);
      before.erase(twin);
      return true;
    });
  }
  comparison.gone_findings = std::move(before);
  comparison.new_findings = std::move(after);
}

// ---- Figures ----

Number largest_of(const Json& rows, const char* name) {
  Number largest;
  for (const Json& row : rows) {
    if (row.contains(name) && !row[name].is_null())
      largest = std::max(largest.value_or(0), row[name].get<uint64_t>());
  }
  return largest;
}

// Nothing if there was work, and none of it was timed.
Number time_of(const Json& rows) {
  return rows.empty() || field_total(rows, "timed_calls") > 0
             ? Number(field_total(rows, "total_ns"))
             : Number();
}

// In the order of kMeasures.
std::array<Number, kMeasures.size()> totals_of(const Json& report) {
  const Json& processes = report.at("processes");
  return {largest_of(report.at("results"), "elapsed_ns"),
          largest_of(processes, "peak_rss_bytes"),
          largest_of(processes, "peak_device_bytes"),
          largest_of(processes, "peak_pending"),
          time_of(report.at("kernels")),
          field_total(report.at("kernels"), "calls"),
          field_total(report.at("transfers"), "bytes"),
          time_of(report.at("transfers"))};
}

const Measure& measure_called(std::string_view id) {
  return *std::find_if(kMeasures.begin(), kMeasures.end(),
                       [&](const Measure& m) { return m.id == id; });
}

Change judged(Change change, const Limits& limits) {
  const auto limit = limits.find(change.measure->id);
  change.is_limited = limit != limits.end();
  if (!change.before || !change.after) return change;
  const Tolerance tolerance = change.is_limited ? limit->second : change.measure->usual;
  const auto less = static_cast<double>(std::min(*change.before, *change.after));
  const auto more = static_cast<double>(std::max(*change.before, *change.after));
  if (more - less > std::max(tolerance.amount, tolerance.share * less)) {
    change.verdict = *change.after > *change.before ? Change::kWorse : Change::kBetter;
  }
  return change;
}

double size_of(const Change& change) {
  return std::abs(static_cast<double>(change.after.value_or(0)) -
                  static_cast<double>(change.before.value_or(0)));
}

struct WorkList {
  const char* name;
  const char* key;
  const char* amount;
  const Measure& time_measure;
  const Measure& amount_measure;
};

std::vector<WorkChange> compare_rows(const Json& before, const Json& after, const WorkList& table) {
  std::map<std::string, std::pair<Json, Json>> rows;
  for (const Json& row : before.at(table.name)) rows[row.at(table.key)].first.push_back(row);
  for (const Json& row : after.at(table.name)) rows[row.at(table.key)].second.push_back(row);
  std::vector<WorkChange> changes;
  changes.reserve(rows.size());
  for (const auto& [name, sides] : rows) {
    const auto& [first, second] = sides;
    changes.push_back({{&table.time_measure, name, time_of(first), time_of(second)},
                       {&table.amount_measure, name, field_total(first, table.amount),
                        field_total(second, table.amount)}});
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](const auto& a, const auto& b) { return size_of(a.time) > size_of(b.time); });
  return changes;
}

// Judges kernels one by one, since one may slow down while another speeds up. A kernel in only one
// run is skipped, since it may just have been renamed.
void judge_kernels(std::vector<WorkChange>& kernels, uint64_t all_ns, const Limits& limits) {
  for (WorkChange& kernel : kernels) {
    const auto most_ns =
        static_cast<double>(std::max(kernel.time.before, kernel.time.after).value_or(0));
    if (kernel.amount.before > 0U && kernel.amount.after > 0U &&
        most_ns >= kNotableShare * static_cast<double>(all_ns)) {
      kernel.time = judged(kernel.time, limits);
    }
  }
}

// ---- Where the time goes ----

// A baseline from an earlier release lacks these lists.
Json list_in(const Json& report, const char* name) { return report.value(name, Json::array()); }

std::vector<Change> compare_steps(const Json& before, const Json& after) {
  const Measure* count = &measure_called("launches");
  std::vector<Change> changes = {
      {&measure_called("time"), "median step"}, {count, "device busy, %"}, {count, "steps"}};
  for (const auto& [report, side] :
       {std::pair(&before, &Change::before), {&after, &Change::after}}) {
    const Json loops = list_in(*report, "loops");
    if (loops.empty()) continue;
    const auto on_device =
        std::ranges::find_if(loops, [](const Json& each) { return each.at("device_busy") > 0; });
    const Json& loop = on_device != loops.end() ? *on_device : loops.front();
    const auto busy = loop.at("device_busy").get<double>();
    changes[0].*side = loop.at("median_step_ns").get<uint64_t>();
    if (busy > 0) changes[1].*side = model::to_count(100 * busy);
    changes[2].*side = loop.at("steps").get<uint64_t>();
  }
  std::erase_if(changes, [](const Change& change) { return !change.before && !change.after; });
  return changes;
}

// Lines move between two builds, so rows are added up by name. Rows with no name are left out.
std::vector<Change> compare_times(const Json& before, const Json& after, const char* list,
                                  const char* field, const auto& name_in) {
  std::map<std::string, Change> by_name;
  for (const auto& [report, side] :
       {std::pair(&before, &Change::before), {&after, &Change::after}}) {
    for (const Json& row : list_in(*report, list)) {
      const std::string name = name_in(row);
      const auto ns = field_of<uint64_t>(row, field);
      if (name.empty() || ns == 0) continue;
      Number& sum =
          by_name.try_emplace(name, Change{&measure_called("time"), name}).first->second.*side;
      sum = sum.value_or(0) + ns;
    }
  }
  std::vector<Change> changes;
  changes.reserve(by_name.size());
  for (const auto& entry : by_name) changes.push_back(entry.second);
  std::ranges::stable_sort(changes, [](auto& a, auto& b) { return size_of(a) > size_of(b); });
  return changes;
}

std::string operator_name_in(const Json& row) {
  return row.at("kind") == "operator" ? row.at("name").get<std::string>() : "";
}

std::string function_name_in(const Json& row) {
  const std::string file = model::file_name_of(field_of<std::string>(row, "file"));
  return field_of<std::string>(row, "function") + (file.empty() ? "" : " (" + file + ")");
}

// ---- How the runs ended ----

uint64_t unseen_launches_of(const Json& report) {
  return field_total(report.at("processes"), "launches_while_paused");
}

void note_doubts(const NamedReport& report, std::vector<std::string>& notes) {
  const Json& processes = report.json.at("processes");
  if (const uint64_t launches = unseen_launches_of(report.json); launches > 0) {
    notes.push_back(fmt::format("{} leaves out {}, while collection was paused.", report.name,
                                diagnose::count_text(launches, "kernel run")));
  }
  if (is_partial(report.json) || has_failed(report.json)) {
    notes.push_back(fmt::format(
        "{} {}, so it may lack findings and its totals may be low.", report.name,
        is_partial(report.json) ? "is not a whole run" : "is of a program that failed"));
  }
  const auto lacks_heap = [](const Json& process) { return !process.value("heap_recorded", true); };
  if (std::any_of(processes.begin(), processes.end(), lacks_heap)) {
    notes.push_back(
        fmt::format("{} was run with --heap off, so it can show no host-leak.", report.name));
  }
}

void set_doubtful_apart(const Json& before, const Json& after, Comparison& comparison) {
  for (Json& finding : std::exchange(comparison.gone_findings, {})) {
    std::string doubt = doubt_about_absence(finding, before, after);
    if (doubt.empty()) {
      comparison.gone_findings.push_back(std::move(finding));
    } else {
      comparison.unconfirmed_findings.push_back({std::move(finding), std::move(doubt)});
    }
  }
}

// Larger totals are not regressions if the second run does device work that the first never
// reached, and smaller ones are not improvements if it stops early. A limit that the user has set
// still applies.
void excuse_unlike_runs(const Json& before, const Json& after, Comparison& comparison) {
  const bool reaches_device = std::any_of(
      comparison.gone_findings.begin(), comparison.gone_findings.end(), [](const Json& f) {
        return f.at("id") == "offload-fallback" || f.at("id") == "empty-profile";
      });
  const bool goes_further = has_failed(before) && !has_failed(after);
  const bool stops_short = is_partial(after) || comparison.now_fails;
  bool has_excused = false;
  const auto excuse = [&](Change& change) {
    const bool is_expected = goes_further || (reaches_device && change.measure->id != "time");
    if (change.verdict == Change::kWorse && is_expected && !change.is_limited) {
      change.verdict = Change::kSame;
      has_excused = true;
    }
    if (change.verdict == Change::kBetter && stops_short) change.verdict = Change::kSame;
  };
  for (Change& change : comparison.totals) excuse(change);
  for (WorkChange& kernel : comparison.kernels) excuse(kernel.time);
  if (!has_excused) return;
  comparison.notes.push_back(
      fmt::format("{} {}, so its larger totals are no regression. Make it the new baseline.",
                  comparison.names[1],
                  goes_further ? "runs to its end, where the first run failed"
                               : "does work on a device that the first run did not"));
}

}  // namespace

model::Frame frame_from(const Json& json) {
  return {{field_of<std::string>(json, "function"), field_of<std::string>(json, "file"),
           field_of<uint32_t>(json, "line")},
          field_of<std::string>(json, "module"),
          field_of<uint64_t>(json, "offset")};
}

std::vector<const Change*> Comparison::regressions() const {
  std::vector<const Change*> worse;
  for (const Change& change : totals) {
    if (change.verdict == Change::kWorse) worse.push_back(&change);
  }
  for (const WorkChange& kernel : kernels) {
    if (kernel.time.verdict == Change::kWorse) worse.push_back(&kernel.time);
  }
  return worse;
}

bool Comparison::breaks_limits() const {
  const auto worse = regressions();
  return std::any_of(worse.begin(), worse.end(), [](auto* change) { return change->is_limited; }) ||
         std::any_of(totals.begin(), totals.end(), [&](const Change& change) {
           return change.is_limited && (now_fails || !are_alike || !change.before || !change.after);
         });
}

Comparison compare(const NamedReport& before, const NamedReport& after, const Limits& limits,
                   const Suppressions& suppressions) {
  Comparison comparison{{before.name, after.name}};
  Suppressor earlier(suppressions);
  Suppressor later(suppressions);
  pair_findings(unsuppressed(before.json, earlier), unsuppressed(after.json, later), comparison);
  set_doubtful_apart(before.json, after.json, comparison);
  comparison.is_complete = !is_partial(before.json) && !is_partial(after.json);
  comparison.now_fails = has_failed(after.json) && !has_failed(before.json);
  comparison.are_alike = comparison.is_complete && (unseen_launches_of(before.json) > 0) ==
                                                       (unseen_launches_of(after.json) > 0);
  note_doubts(before, comparison.notes);
  note_doubts(after, comparison.notes);
  if (!limits.empty() && (comparison.now_fails || !comparison.are_alike)) {
    comparison.notes.emplace_back("So the limits cannot be judged, and fail.");
  }
  later.add_notes(comparison.notes);

  const auto first = totals_of(before.json);
  const auto second = totals_of(after.json);
  for (size_t i = 0; i < kMeasures.size(); ++i) {
    const Change& change =
        comparison.totals.emplace_back(judged({&kMeasures[i], "", first[i], second[i]}, limits));
    if (change.is_limited && (!change.before || !change.after)) {
      comparison.notes.push_back(fmt::format(
          "The limit on {} cannot be judged, and so fails: {} does not have that figure.",
          kMeasures[i].id, change.before ? after.name : before.name));
    }
  }
  comparison.kernels = compare_rows(
      before.json, after.json,
      {"kernels", "name", "calls", measure_called("kernel-time"), measure_called("launches")});
  comparison.transfers =
      compare_rows(before.json, after.json,
                   {"transfers", "direction", "bytes", measure_called("transfer-time"),
                    measure_called("transfer-bytes")});
  comparison.step = compare_steps(before.json, after.json);
  comparison.operators =
      compare_times(before.json, after.json, "operators", "device_ns", operator_name_in);
  comparison.host_functions =
      compare_times(before.json, after.json, "host_functions", "self_ns", function_name_in);
  judge_kernels(comparison.kernels, field_total(after.json["kernels"], "total_ns"), limits);
  excuse_unlike_runs(before.json, after.json, comparison);
  return comparison;
}

}  // namespace gpuwhy::report
