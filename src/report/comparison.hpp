// What changed between two runs. It reads their JSON reports, so that a baseline can be a small
// file.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "report/json_parts.hpp"
#include "report/suppressions.hpp"
#include "report/tables/table.hpp"
#include "report/terminal.hpp"

namespace gpuwhy::report {

enum class Unit : uint8_t { kNs, kBytes, kCount };

// A change exceeds the tolerance if it is larger than both `share` and `amount`.
struct Tolerance {
  double share = 0;
  double amount = 0;
};

struct Measure {
  std::string_view id;
  std::string_view label;
  Unit unit;
  Tolerance usual;  // wider than the variation between runs of one program on a shared machine
};

inline constexpr std::array kMeasures = {
    Measure{"time", "elapsed time", Unit::kNs, {1, 2e9}},
    Measure{"host-memory", "peak host memory", Unit::kBytes, {0.25, 32e6}},
    Measure{"device-memory", "peak device memory", Unit::kBytes, {0.1, 16e6}},
    Measure{"pending", "peak pending commands", Unit::kCount, {1, 10'000}},
    Measure{"kernel-time", "kernel time", Unit::kNs, {0.5, 250e6}},
    Measure{"launches", "kernel launches", Unit::kCount, {0.1, 10}},
    Measure{"transfer-bytes", "transferred", Unit::kBytes, {0.1, 1e6}},
    Measure{"transfer-time", "transfer time", Unit::kNs, {1, 250e6}},
};

using Limits = std::map<std::string, Tolerance, std::less<>>;  // by measure

struct Change {
  enum Verdict : uint8_t { kSame, kBetter, kWorse };
  const Measure* measure = nullptr;
  std::string name;  // of a kernel or a direction; empty for the whole run
  std::optional<uint64_t> before;
  std::optional<uint64_t> after;
  Verdict verdict = kSame;
  bool is_limited = false;  // the user set a limit on this measure
};

// A kernel, or the transfers in one direction.
struct WorkChange {
  Change time;
  Change amount;  // launches, or bytes
};

struct Comparison {
  std::array<std::string, 2> names;
  std::vector<Json> new_findings;
  std::vector<Json> gone_findings;
  // Findings that only the first run has, and that the second run could not have shown.
  struct Unconfirmed {
    Json finding;
    std::string reason;
  };
  std::vector<Unconfirmed> unconfirmed_findings;
  std::vector<std::pair<Json, Json>> kept_findings;
  std::vector<Change> totals;
  std::vector<WorkChange> kernels;  // both lists have the greatest change in time first
  std::vector<WorkChange> transfers;
  // These three show where the time went, and get no verdict.
  std::vector<Change> step;  // of each run's longest loop with device time, if it has one
  std::vector<Change> operators;
  std::vector<Change> host_functions;  // by self time
  bool now_fails = false;   // the program ended badly in the second run, and not in the first
  bool is_complete = true;  // both runs are complete
  bool are_alike = true;    // both are complete, and neither or both left out work while paused
  std::vector<std::string> notes;

  [[nodiscard]] std::vector<const Change*> regressions() const;
  // Whether a limit was exceeded, or cannot be judged.
  [[nodiscard]] bool breaks_limits() const;
};

struct NamedReport {
  std::string name;
  Json json;
};

// Throws nlohmann::json::exception if either input is not a report.
Comparison compare(const NamedReport& before, const NamedReport& after, const Limits& limits,
                   const Suppressions& suppressions);

std::string headline_of(const Comparison& comparison);
// Some of the tables may have no rows.
std::vector<Table> tables_of(const Comparison& comparison, bool everything);
const char* name_of(Change::Verdict verdict);

std::string to_text(const Comparison& comparison, const Terminal& terminal, bool everything);
std::string to_markdown(const Comparison& comparison, bool everything);
std::string to_json(const Comparison& comparison);

// Reads a frame from a JSON report. Any of its fields may be null.
model::Frame frame_from(const Json& json);

}  // namespace gpuwhy::report
