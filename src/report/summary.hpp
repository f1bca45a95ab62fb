// A run's findings and totals, in the order in which every format shows them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/host/rank_steps.hpp"
#include "model/run.hpp"
#include "report/host_profile.hpp"
#include "report/operators.hpp"
#include "report/suppressions.hpp"
#include "report/verdict.hpp"

namespace gpuwhy::report {

// A kernel, or the transfers in one direction.
struct WorkRow {
  std::string name;
  model::Api api;
  uint64_t calls = 0;
  uint64_t finished = 0;  // the commands that `total_ns` covers
  double finished_bytes = 0;
  uint64_t timed = 0;
  uint64_t bytes = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = 0;
  uint64_t max_ns = 0;
  uint64_t latency_ns = 0;  // summed over those that were timed
  std::optional<model::Launch> largest_launch;
  model::KernelCounters counters;

  [[nodiscard]] bool is_estimated() const { return timed < calls; }
  [[nodiscard]] std::optional<uint64_t> mean_latency_ns() const;
  [[nodiscard]] std::optional<uint64_t> bytes_per_second() const;
};

// The runs of one target construct that had one outcome, from any stack and process.
struct ConstructRow {
  model::ConstructRuns total;
  std::set<int32_t> devices;
  std::set<std::string> kernels;
};

struct LoopRow {
  const model::Process* process;
  const model::Loop* loop;
  StepProfile step;  // filled in only for the first few loops
};

struct Summary {
  const model::Run& run;
  std::vector<diagnose::Finding> findings;
  std::vector<WorkRow> kernels;  // each table has the most time first
  std::vector<WorkRow> transfers;
  std::vector<model::ApiFunction> api_calls;
  std::vector<ConstructRow> constructs;
  std::vector<model::Range> ranges;  // includes marks
  std::vector<LoopRow> loops;
  std::vector<diagnose::RankSteps> ranks;
  HostProfile host;
  std::vector<OperatorRow> operators;
  // Summed over the processes that gave a device work. Absent if nothing was timed.
  std::optional<model::TimeSplit> split;
  uint64_t all_wait_ns = 0;
  uint64_t working_ns = 0;
  uint64_t busy_while_working_ns = 0;
  size_t split_processes = 0;
  std::vector<std::string> notes;  // what limits this report, as sentences
  std::vector<diagnose::Finding> suppressed;
  Verdict verdict;

  // The longest loop, or the longest with kernels if that one gives the device no work. There must
  // be a loop.
  [[nodiscard]] const LoopRow& main_loop() const;
};

Summary summarize(const model::Run& run, const Suppressions& suppressions = {});

// Null for a marker or a barrier.
const char* direction_of(model::CommandKind kind);
// Empty if some process has a range called `given`. Otherwise, a message that says so and lists the
// ranges that exist.
std::string complaint_about_range(const model::Run& run, const std::string& given);

std::vector<uint32_t> ranks_of(const diagnose::Finding& finding);

const char* name_of(diagnose::Severity severity);
const char* name_of(model::Construct construct);
const char* name_of(model::Placement placement);

}  // namespace gpuwhy::report
