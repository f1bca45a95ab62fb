#include "diagnose/support/savings.hpp"

#include <algorithm>

#include "model/count.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

constexpr double kMinSavingNs = 10e6;
constexpr double kMinShareOfWork = 0.1;
constexpr double kMinShareOfRun = 0.01;

}  // namespace

double steady_ns_of(const model::Process& process) {
  const model::Profile& profile = process.profile;
  uint64_t loops_ns = 0;
  for (const model::Loop& loop : process.loops)
    loops_ns += loop.commands_per_step > 0 ? loop.steady_ns : 0;
  if (profile.working_ns == 0) return static_cast<double>(profile.split.elapsed_ns());
  return static_cast<double>(
      loops_ns == 0 ? profile.working_ns
                    : std::clamp(loops_ns, profile.busy_while_working_ns(), profile.working_ns));
}

bool is_worth_saving(const model::Process& process, double saving_ns) {
  const double elapsed_ns = static_cast<double>(process.profile.split.elapsed_ns()) -
                            static_cast<double>(process.set_up_ns);
  return !process.is_slowed_by_counters() &&
         saving_ns >= std::max({kMinSavingNs, kMinShareOfWork * steady_ns_of(process),
                                kMinShareOfRun * elapsed_ns});
}

double usual_link_speed_of(const model::Process& process) {
  const auto has_pcie_5 = [](const model::Device& device) {
    return model::contains_any(device.name, {" H100", " H800", "H200", "B200", "B300"});
  };
  return std::ranges::any_of(process.devices, has_pcie_5) ? 50 : 25;
}

uint64_t churn_ns_of(const model::DeviceLine& line) {
  constexpr uint64_t kLeastFrees = 100;
  constexpr uint64_t kLeastUsesOfEachBlock = 8;  // fewer means a structure is built and torn down
  constexpr uint64_t kLeastChurnNs = 10'000'000;
  constexpr uint64_t kLoopShareDivisor = 10;
  if (line.allocations == 0 ||
      line.frees < std::max(kLeastFrees, kLeastUsesOfEachBlock * line.peak_blocks))
    return 0;
  // Counts every free at the time of the quickest one, because a free also waits for the device,
  // and that time would be spent anyway.
  const uint64_t ns = line.frees * (line.allocate_ns / line.allocations + line.least_free_ns);
  return ns >= std::max(kLeastChurnNs, line.active_ns / kLoopShareDivisor) ? ns : 0;
}

std::vector<const model::DeviceLine*> churning_lines_of(const model::Process& process) {
  std::vector<const model::DeviceLine*> lines;
  for (const model::DeviceLine& line : process.device_memory.lines) {
    if (!line.is_reserve && churn_ns_of(line) > 0) lines.push_back(&line);
  }
  for (const model::DeviceLine& pool : process.device_memory.refills) {
    if (churn_ns_of(pool) > 0) lines.push_back(&pool);
  }
  return lines;
}

void set_saving(Finding& finding, double saving_ns) {
  finding.evidence.insert(finding.evidence.begin(),
                          {{fact::saving_ns, model::to_count(saving_ns)}, {fact::estimated, true}});
}

uint64_t saving_ns_of(const Finding& finding) {
  return find_in(finding.evidence, fact::saving_ns).value_or(0);
}

}  // namespace gpuwhy::diagnose
