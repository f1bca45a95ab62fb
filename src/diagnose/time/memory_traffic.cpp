// memory-traffic: the device is busy, but mostly with reading and writing whole arrays that the
// same result would not need.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::memory_traffic {
namespace {

using model::CommandSite;
using model::TensorRole;
using Sites = std::vector<const CommandSite*>;

constexpr uint64_t kMinEachNs = 20'000;  // a shorter command is limited by its launch
constexpr uint64_t kMinCalls = 10;
constexpr double kLeastShare = 0.4;  // of the steady steps
constexpr double kLeastChain = 4;
constexpr double kMostBytesPerNs = 5000;  // about the speed of the quickest memory
// A fused kernel may read more arrays than each of the kernels that it replaces.
constexpr double kCostOfFused = 1.5;

struct Case {
  const model::Process* process;
  const char* cause;
  model::StackId stack{};
  double time_ns = 0;
  double saving_ns = 0;
  uint64_t calls = 0;
  uint64_t bytes = 0;  // of one copy, or 0 if that is not known
  double chain = 0;    // the elementwise kernels for each call of the function

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    time_ns += other.time_ns;
    saving_ns += other.saving_ns;
    calls += other.calls;
  }
};

Case total_of(const char* cause, const Sites& sites, const model::Process& process,
              const model::StackTable& stacks) {
  Case found{&process, cause};
  HotSpots lines;
  for (const CommandSite* site : sites) {
    const double ns = static_cast<double>(site->device_ns) / process.profile.overlap;
    found.absorb({.time_ns = ns, .calls = site->calls});
    found.bytes += site->bytes;
    lines.add(site->stack, ns);
  }
  if (found.calls == 0) return found;
  found.stack = lines.ranked(stacks).front().stack;
  found.bytes /= found.calls;
  return found;
}

// `others` counts the function's other long kernels, each of which may end a chain.
Case chain_in(const Sites& sites, double others, const model::Process& process,
              const model::StackTable& stacks) {
  Case found = total_of("unfused", sites, process, stacks);
  uint64_t runs = found.calls;
  for (const CommandSite* site : sites) {
    if (50 * static_cast<double>(site->device_ns) >= found.time_ns)
      runs = std::min(runs, site->calls);
  }
  const auto calls = static_cast<double>(found.calls);
  found.chain = std::round(calls / static_cast<double>(runs));
  const double fused = static_cast<double>(runs) + others;
  if (calls >= kLeastChain * fused)
    found.saving_ns = found.time_ns * (1 - kCostOfFused * fused / calls);
  return found;
}

// The gradient is zeroed in full and then written in the batch's rows, so the times of those two
// show how little of it is used. The optimizer's time is shared out by size.
Case dense_gradient_in(const model::Process& process, const model::StackTable& stacks) {
  const auto is_of_embedding = [&](model::StackId id) {
    return model::starts_with_any(operator_in(stacks[id]), {"EmbeddingBackward0"});
  };
  Sites fills;
  Sites lookups;
  double rows_ns = 0;
  double optimizer_ns = 0;
  for (const CommandSite& site : process.profile.sites) {
    const model::Work& work = process.work[site.work];
    const auto ns = static_cast<double>(site.device_ns) / process.profile.overlap;
    optimizer_ns += stacks[site.stack].tensor_role == TensorRole::kOptimizer ? ns : 0;
    if (stacks[site.stack].tensor_role == TensorRole::kActivation &&
        operator_in(stacks[site.stack]) == "aten::embedding")
      lookups.push_back(&site);
    if (stacks[site.stack].tensor_role != TensorRole::kGradient || !is_of_embedding(site.stack))
      continue;
    if (work.kind == model::CommandKind::kFill || model::contains_any(work.name, {"FillFunctor"}))
      fills.push_back(&site);
    else
      rows_ns += ns;
  }
  Case found = total_of("dense-gradient", fills, process, stacks);
  if (found.calls < kMinCalls || found.time_ns < rows_ns) return {&process};
  // The table is no larger than the parameters of one stack, or than the fill could have written.
  double table_bytes = 0;
  double parameter_bytes = 0;
  for (const model::Holding& each : process.history.holdings) {
    if (each.pool != model::Pool::kPyTorch || each.is_reserve ||
        stacks[each.stack].tensor_role != TensorRole::kParameter)
      continue;
    parameter_bytes += static_cast<double>(each.peak);
    table_bytes = std::max(table_bytes, static_cast<double>(each.peak));
  }
  table_bytes =
      std::min(table_bytes, kMostBytesPerNs * found.time_ns / static_cast<double>(found.calls));
  if (!lookups.empty()) found.stack = total_of("", lookups, process, stacks).stack;
  found.time_ns += optimizer_ns * std::min(1.0, table_bytes / std::max(parameter_bytes, 1.0));
  found.saving_ns = found.time_ns;
  return found;
}

std::vector<Case> cases_of(const model::Process& process, const model::StackTable& stacks) {
  std::map<std::string, Sites> copies_by_line;
  std::map<std::string, std::pair<Sites, double>> by_function;
  for (const CommandSite& site : process.profile.sites) {
    const model::Stack& stack = stacks[site.stack];
    const model::Work& work = process.work[site.work];
    if (site.calls < kMinCalls || site.device_ns < kMinEachNs * site.calls ||
        stack.site == nullptr || stack.site->owner != model::CodeOwner::kUser ||
        stack.tensor_role == TensorRole::kOptimizer)
      continue;
    const Library* library = library_with(&Library::role_of_kernel, stack);
    const KernelRole role =
        library != nullptr ? library->role_of_kernel(work.name, stack) : KernelRole{};
    auto& [elementwise, others] = by_function[stack.site->file + " " + stack.site->function];
    if (work.kind == model::CommandKind::kDeviceToDevice || role == KernelRole::kCopy)
      copies_by_line[stack.site_key()].push_back(&site);
    else if (role == KernelRole::kElementwise)
      elementwise.push_back(&site);
    else if (work.kind == model::CommandKind::kKernel)
      others += static_cast<double>(site.calls);
  }
  std::vector<Case> cases = {dense_gradient_in(process, stacks)};
  for (const auto& [line, sites] : copies_by_line) {
    Case& found = cases.emplace_back(total_of("copy", sites, process, stacks));
    found.saving_ns = found.time_ns;
  }
  for (const auto& [function, kernels] : by_function) {
    if (!kernels.first.empty())
      cases.push_back(chain_in(kernels.first, kernels.second, process, stacks));
  }
  return cases;
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const Library* library = library_with(&Library::role_of_kernel, stacks[found.stack]);
  Finding finding{
      .cause = found.cause, .stack = found.stack, .evidence = {{fact::calls, found.calls}}};
  if (finding.cause == "unfused") {
    finding.title = fmt::format("Elementwise operations take {}, each in a kernel of its own",
                                time_text(found.time_ns));
    finding.detail = fmt::format(
        "This code runs about {} of them in a row. Each reads and writes whole arrays, so its "
        "speed is that of the memory. Fused, they would take about {}.",
        found.chain, time_text(found.time_ns - found.saving_ns));
    finding.fix = library->on_unfused;
  } else if (finding.cause == "copy") {
    finding.title = fmt::format("Copying within the device takes {}", time_text(found.time_ns));
    finding.detail =
        fmt::format("This line makes {} copies{}, which take {} each.", count_text(found.calls),
                    found.bytes > 0 ? " of about " + size_text(found.bytes) : "",
                    time_text(found.time_ns / static_cast<double>(found.calls)));
    finding.fix = library != nullptr
                      ? library->on_copies
                      : "If a step's output is copied to be the next step's input, swap the two "
                        "pointers instead. If only a part changes, copy only that part.";
  } else {
    finding.title = fmt::format("An embedding's dense gradient costs {}", time_text(found.time_ns));
    finding.detail =
        "Each step zeroes a gradient for the whole table, and the optimizer goes through all of "
        "it, although a batch uses only some rows.";
    finding.fix =
        "Pass sparse=True to nn.Embedding, and give its weight an optimizer of its own: "
        "torch.optim.SGD or torch.optim.SparseAdam, with no weight decay. This does not work if "
        "another layer shares that weight.";
  }
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const Case& found : cases_of(process, run.stacks)) {
      if (found.time_ns >= kLeastShare * steady_ns_of(process) &&
          is_worth_saving(process, found.saving_ns))
        merger.add(run.stacks[found.stack].site_key() + found.cause, found);
    }
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::memory_traffic
