#include "diagnose/memory/forecast.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {
namespace {

bool is_on_device(const Leak& leak) {
  return !leak.holding->is_on_host() && leak.holding->is_memory();
}

// Returns 0 if it is not known.
uint64_t bytes_left_for(const Leak& leak) {
  const model::Process& process = *leak.process;
  if (!is_on_device(leak)) return process.host_memory.available_bytes.value_or(0);
  const uint32_t device = leak.holding->device;
  const uint64_t bytes = device < process.devices.size() ? process.devices[device].memory_bytes : 0;
  // What the process held before gpuwhy attached is not known.
  return process.was_attached() ? 0 : bytes - std::min(bytes, process.device_memory.peak_bytes);
}

// Whether `other` uses up the same memory at the same time: in the same loop or, for host memory,
// in another process of the same machine.
bool drains_with(const Leak& other, const Leak& leak) {
  if (other.doubt != Doubt::kNone || is_on_device(other) != is_on_device(leak) ||
      (!other.holding->is_memory() && other.cost_per_step == 0))
    return false;
  if (other.process == leak.process) return other.loop == leak.loop;
  const uint64_t middle_ns = leak.process->start_unix_ns + leak.from_ns(0.5);
  const uint64_t start_ns = other.process->start_unix_ns;
  return !is_on_device(leak) && other.process->host == leak.process->host &&
         start_ns + other.from_ns() <= middle_ns && middle_ns <= start_ns + other.until_ns();
}

}  // namespace

// Leaks that exhaust a memory together share one forecast, which the largest one's finding states.
void add_forecast(const Leak& leak, const std::vector<Leak>& all, Finding& finding) {
  double rate = 0;
  double acceleration = 0;
  // Each of a process's leaks of handles has the cost of them all.
  std::map<const model::Process*, double> driver_rates;
  const Leak* largest = nullptr;
  size_t causes = 0;
  for (const Leak& each : all) {
    if (!drains_with(each, leak)) continue;
    const double steps = std::max(leak.step_ns, 1.0) / std::max(each.step_ns, 1.0);
    if (each.process == leak.process && causes++ == 0) largest = &each;
    double& driver_rate = driver_rates[each.process];
    if (each.holding->is_memory()) {
      rate += (each.per_step + each.cost_per_step) * steps;
      acceleration += each.acceleration * steps * steps;
    } else {
      driver_rate = std::max(driver_rate, each.cost_per_step * steps);
    }
  }
  for (const auto& entry : driver_rates) rate += entry.second;
  const auto bytes = static_cast<double>(bytes_left_for(leak));
  if (bytes == 0 || rate <= 0 || largest == nullptr || leak.doubt != Doubt::kNone) return;
  // bytes = rate × n + acceleration × n² / 2, in the form that is stable as acceleration nears 0
  const double steps = 2 * bytes / (rate + std::sqrt(rate * rate + 2 * acceleration * bytes));
  finding.evidence.push_back(
      {fact::iterations_until_exhausted, model::to_count(std::round(steps))});
  finding.evidence.push_back({fact::ns_until_exhausted, model::to_count(steps * leak.step_ns)});
  if (largest->holding != leak.holding) return;
  const std::string pace =
      driver_rates.size() > 1
          ? fmt::format("the rate of {} processes together,", driver_rates.size())
      : causes > 1 ? "the rate of this loop's leaks together,"
      : leak.holding->is_memory() && leak.cost_per_step > 0
          ? "that rate, plus what is kept with them,"
          : "that rate";
  // A count of steps means nothing unless the finding says which loop's they are.
  const bool has_named_steps =
      leak.clock != nullptr &&
      (leak.is_marked_step(*leak.clock) || (leak.loop != nullptr && leak.loop->site != nullptr));
  finding.forecast = fmt::format(
      " At {} the {} left on the {} would run out in {}{}.", pace, size_text(bytes),
      is_on_device(leak) ? "device" : "machine", time_text(steps * leak.step_ns),
      has_named_steps
          ? ", after " + count_text(steps * std::max(leak.loop_steps_each(), 1.0), "more step")
          : "");
}

}  // namespace gpuwhy::diagnose
