// A run's findings and totals, in the order in which every format shows them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::report {

// A kernel, or the transfers in one direction.
struct WorkRow {
  std::string name;
  std::string api;
  uint64_t calls = 0;
  uint64_t finished = 0;  // those that `total_ns` stands for
  uint64_t timed = 0;
  uint64_t bytes = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = 0;
  uint64_t max_ns = 0;
  std::optional<model::Launch> largest_launch;

  [[nodiscard]] bool is_estimated() const { return timed < calls; }
};

// The runs of one target construct that had one outcome, from any stack and process.
struct ConstructRow {
  model::ConstructRuns total;
  std::set<int32_t> devices;
  std::set<std::string> kernels;
};

struct Summary {
  const model::Run& run;
  std::vector<diagnose::Finding> findings;
  std::vector<WorkRow> kernels;  // each table has the most time first
  std::vector<WorkRow> transfers;
  std::vector<model::ApiFunction> api_calls;
  std::vector<ConstructRow> constructs;
  std::vector<std::string> notes;  // what limits this report, as sentences
};

Summary summarize(const model::Run& run);

std::vector<uint32_t> ranks_of(const diagnose::Finding& finding);

const char* name_of(diagnose::Severity severity);
const char* name_of(model::Construct construct);
const char* name_of(model::Placement placement);

}  // namespace gpuwhy::report
