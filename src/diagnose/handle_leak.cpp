// handle-leak: events, kernels and other objects that one line keeps creating and nobody releases.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/leaks.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::handle_leak {
namespace {

using model::ObjectKind;

constexpr double kMinHandles = 64;
// A program may keep every event in order to read its times at the end. That is worth a word only
// when the commands behind them hold tens of megabytes.
constexpr double kMinHandlesIfReleased = 25'000;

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

bool matters(const Leak& leak) {
  const Growth& growth = leak.growth;
  if (keeps_leaked_buffers(leak)) return false;
  return growth.amount >= (growth.released ? kMinHandlesIfReleased : kMinHandles) &&
         growth.gained >= kMinHandles / 2;
}

std::string fix_for(const Leak& leak) {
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

// What the runtime's heap gained meanwhile. With several leaks, it is their cost together.
void add_driver_cost(const Leak& leak, Finding& finding) {
  constexpr double kMinMeasurableBytes = 1e6;
  Holdings driver;
  for (const model::Holding& holding : leak.process->history.holdings()) {
    if (holding.in_driver) driver.push_back(&holding);
  }
  const Curve curve(*leak.process, driver);
  Growth cost = leak.growth;
  const size_t middle = cost.points.size() / 2;  // the later half, past any compiling
  const double gained_bytes = curve[cost.top_epoch].high - curve[cost.first_epoch + middle].last;
  const double iterations = cost.points.back().x - cost.points[middle].x;
  if (gained_bytes < kMinMeasurableBytes || iterations <= 0 ||
      backlog_explains(leak, gained_bytes)) {
    return;
  }
  cost.per_iteration = gained_bytes / iterations;
  cost.acceleration = 0;
  finding.detail +=
      fmt::format(" That costs about {} an iteration.", size_text(cost.per_iteration));
  finding.evidence.emplace_back("bytes_per_iteration", static_cast<uint64_t>(cost.per_iteration));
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
    finding.detail += fmt::format(", {:.3g} an iteration{}", growth.per_iteration,
                                  growth.quadratic ? " by the end, and ever more" : "");
  }
  finding.detail += leak.holding->function.starts_with("clEnqueue")
                        ? ". The driver keeps each one, and its whole command, in host memory."
                        : ". The driver keeps each one, and all that it refers to, in memory.";
  finding.evidence.emplace_back("live", static_cast<uint64_t>(growth.amount));
  finding.evidence.emplace_back("handles_per_iteration",
                                std::round(growth.per_iteration * 1000) / 1000);
  finding.evidence.emplace_back("owner", owner_of(stacks[finding.stack], *leak.holding));
  add_driver_cost(leak, finding);
  finding.fix = is_script_object(stacks[finding.stack], *leak.holding)
                    ? advice_on_references(*leak.holding)
                    : fix_for(leak);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  return find_leaks(run, {cause_of, kMinHandles, matters,
                          [&](const Leak& leak) { return describe(leak, run.stacks); }});
}

}  // namespace gpuwhy::diagnose::handle_leak
