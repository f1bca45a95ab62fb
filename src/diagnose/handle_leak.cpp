// handle-leak: events, kernels and other objects that one line keeps creating and nobody releases.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/leaks.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::handle_leak {
namespace {

using model::ObjectKind;

constexpr double kMinHandles = 64;
// A program may keep every event in order to read its times at the end. That is worth a word only
// when the commands behind them hold tens of megabytes.
constexpr double kMinHandlesIfReleased = 25'000;
constexpr double kMinCostIfReleasedBytes = 100e6;

std::string cause_of(const model::Holding& holding) {
  switch (holding.kind) {
    case ObjectKind::kEventPool:
    case ObjectKind::kFence:
    case ObjectKind::kEvent: return "event";
    case ObjectKind::kKernel: return "kernel";
    case ObjectKind::kProgram: return "program";
    case ObjectKind::kCommandList:
    case ObjectKind::kQueue: return "queue";
    case ObjectKind::kContext: return "context";
    case ObjectKind::kMapping: return "mapping";
    case ObjectKind::kGraph: return "graph";
    case ObjectKind::kModule: return "module";
    case ObjectKind::kSampler: return "sampler";
    case ObjectKind::kView: return "sub-buffer";
    default: return "";
  }
}

// Sub-buffers or mappings that each have a leaked buffer of their own are told with that leak.
bool keeps_leaked_buffers(const Leak& leak) {
  if (!leak.holding->viewed) return false;
  const auto& buffers =
      leak.process->history.holdings()[static_cast<size_t>(*leak.holding->viewed)];
  return buffers.peak_count >= kMinHandles && find_growth(*leak.process, {&buffers}).has_value();
}

// What the runtime's heap gained in each iteration. With several leaks, it is their cost together.
std::optional<double> driver_bytes_per_iteration(const Leak& leak) {
  constexpr double kMinMeasurableBytes = 1e6;
  Holdings driver;
  for (const model::Holding& holding : leak.process->history.holdings()) {
    if (holding.in_driver && holding.kind == ObjectKind::kNone) driver.push_back(&holding);
  }
  const Curve curve(*leak.process, driver);
  const Growth& growth = leak.growth;
  const size_t middle = growth.points.size() / 2;  // the later half, past any compiling
  const double gained_bytes =
      curve[growth.top_epoch].high - curve[growth.first_epoch + middle].last;
  const double iterations = growth.points.back().x - growth.points[middle].x;
  if (gained_bytes < kMinMeasurableBytes || iterations <= 0 ||
      backlog_explains(leak, gained_bytes)) {
    return std::nullopt;
  }
  return gained_bytes / iterations;
}

// Some drivers keep a hundred times as much for an event as others. What they take for buffers is
// not the handles' doing.
bool is_costly(const Leak& leak) {
  const auto& epochs = leak.process->history.epochs();
  const double cost_bytes = driver_bytes_per_iteration(leak).value_or(0) * leak.growth.iterations;
  const auto device_gain = static_cast<double>(epochs[leak.growth.top_epoch - 1].device_bytes) -
                           static_cast<double>(epochs[leak.growth.first_epoch].device_bytes);
  return cost_bytes >= kMinCostIfReleasedBytes && device_gain < cost_bytes / 4 &&
         leak.growth.follows_device_work;
}

bool matters(const Leak& leak) {
  const Growth& growth = leak.growth;
  if (growth.amount < kMinHandles || growth.gained < kMinHandles / 2) return false;
  return !keeps_leaked_buffers(leak) &&
         (!growth.released || growth.amount >= kMinHandlesIfReleased || is_costly(leak));
}

std::string fix_for(const Leak& leak, const model::Stack& stack) {
  if (is_script_object(stack, *leak.holding)) return advice_on_references(*leak.holding);
  if (std::string advice = advice_on_owners(stack, *leak.holding); !advice.empty()) return advice;
  const ObjectKind kind = leak.holding->kind;
  const std::string release = fmt::format("Call {} on each one", release_function(*leak.holding));
  if (kind == ObjectKind::kMapping) return release + " when you have used its pointer.";
  if (kind != ObjectKind::kEvent) {
    return fmt::format(
        "{1} when you are done with it. Better, create the {0} once, before the loop, and reuse "
        "it.",
        noun_for(*leak.holding, leak.cause), release);
  }
  const bool from_command = leak.holding->function.find("Enqueue") != std::string::npos;
  return release + "; waiting for an event does not release it." +
         (from_command ? " If you do not need the event, pass NULL for it." : "");
}

void add_driver_cost(const Leak& leak, Finding& finding) {
  const auto bytes_per_iteration = driver_bytes_per_iteration(leak);
  if (!bytes_per_iteration) return;
  Growth cost = leak.growth;
  cost.per_iteration = *bytes_per_iteration;
  cost.acceleration = 0;
  finding.detail +=
      fmt::format(" That costs about {} an iteration.", size_text(cost.per_iteration));
  finding.evidence.emplace_back("bytes_per_iteration", model::to_count(cost.per_iteration));
  if (const auto& room_bytes = leak.process->available_bytes) {
    add_forecast(cost, static_cast<double>(*room_bytes), "on the machine", finding);
  }
}

Finding describe(const Leak& leak, const model::StackTable& stacks) {
  const Growth& growth = leak.growth;
  const std::string_view noun = noun_for(*leak.holding, leak.cause);
  Finding finding = describe_growth(leak, fmt::format("live {}s", noun));
  finding.plots.push_back(plot_host_memory(*leak.process));
  finding.title = fmt::format("{} are {}", count_text(growth.amount, noun),
                              growth.released ? "kept until the loop ends" : "never released");
  finding.detail = fmt::format("They come from {}", leak.holding->function);
  if (growth.has_loop()) {
    finding.detail += fmt::format(", {:.3g} an iteration{}{}", growth.per_iteration,
                                  growth.quadratic ? " by the end, and ever more" : "",
                                  what_an_iteration_is(growth));
  }
  finding.detail += leak.holding->function.starts_with("clEnqueue")
                        ? ". The driver keeps each one, and its whole command, in host memory."
                        : ". The driver keeps each one, and all that it refers to, in memory.";
  finding.evidence.emplace_back("live", model::to_count(growth.amount));
  finding.evidence.emplace_back("handles_per_iteration",
                                std::round(growth.per_iteration * 1000) / 1000);
  finding.evidence.emplace_back("owner", owner_of(stacks[finding.stack], *leak.holding));
  add_driver_cost(leak, finding);
  finding.fix = fix_for(leak, stacks[finding.stack]);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  return find_leaks(run, {cause_of, kMinHandles, matters,
                          [&](const Leak& leak) { return describe(leak, run.stacks); }});
}

}  // namespace gpuwhy::diagnose::handle_leak
