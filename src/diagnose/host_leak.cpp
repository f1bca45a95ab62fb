// host-leak: host memory that one line keeps adding to, for as long as its loop runs.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/leaks.hpp"
#include "diagnose/support/rise.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"

namespace gpuwhy::diagnose::host_leak {
namespace {

using model::Holding;
using model::ObjectKind;

// Less than this is a log or a list of timings. It is 120 samples, if the blocks are small.
constexpr double kMinBytes = model::kMinNotableBytes;
// With no loop of device commands to go by, a leak is harder to tell from loading.
constexpr double kMinBytesWithoutDeviceWork = 8e6;
// A runtime's caches of compiled kernels reach tens of megabytes.
constexpr double kMinDriverBytes = 32e6;
// Julia allocates tens of megabytes before it first collects.
constexpr double kMinJuliaBytes = 200e6;
constexpr double kSameRateShare = 0.1;
// A ready-made tool with no device work, such as awk in a wrapper script, keeps what it reads.
// Python is no such tool: it runs the user's program.
constexpr double kMinToolGrowthNs = 60e9;

std::string cause_of(const Holding& holding) {
  if (holding.kind == ObjectKind::kPinnedBuffer) return "pinned";
  // Blocks that are left pinned are told at the call that pins them.
  const bool left_pinned =
      2 * static_cast<double>(holding.blocks_pinned) > std::max(holding.live_count, 1.0);
  if (holding.kind != ObjectKind::kNone || left_pinned) return "";
  return holding.receives_device_data() ? "readback" : "host-code";
}

// A container that each read-back is appended to has blocks of no telling size, and grows at their
// rate.
void refine_cause(Leak& leak) {
  const Growth& growth = leak.growth;
  if (leak.cause != "host-code" || leak.holding->in_driver || growth.quadratic ||
      !growth.has_loop() || leak.holding->is_sent_to_device()) {
    return;
  }
  const auto& epochs = leak.process->history.epochs();
  const auto read_bytes = static_cast<double>(epochs[growth.top_epoch].readback_bytes -
                                              epochs[growth.first_epoch].readback_bytes);
  if (std::abs(read_bytes / growth.iterations / growth.per_iteration - 1) <= kSameRateShare) {
    leak.cause = "readback";
  }
}

// A runtime's memory follows the commands, buffers and handles that the program has it keep.
bool is_kept_for_the_program(const Leak& leak) {
  constexpr double kManyMore = 16;
  const Growth& growth = leak.growth;
  const auto& epochs = leak.process->history.epochs();
  const auto device_gain = static_cast<double>(epochs[growth.top_epoch - 1].device_bytes) -
                           static_cast<double>(epochs[growth.first_epoch].device_bytes);
  double objects_gained = 0;
  double bytes_gained = 0;
  for (const Holding& holding : leak.process->history.holdings()) {
    if (holding.kind == ObjectKind::kNone || holding.in_driver || holding.peak == 0) continue;
    const Curve curve(*leak.process, {&holding});
    // What another line released meanwhile takes nothing from this one's memory.
    const double gained =
        std::max(curve[growth.top_epoch].high - curve[growth.first_epoch].last, 0.0);
    if (holding.is_memory()) bytes_gained += gained;
    objects_gained += holding.peak_count * gained / static_cast<double>(holding.peak);
  }
  return std::max(device_gain, bytes_gained) >= growth.gained / 4 ||
         backlog_explains(leak, growth.gained) || objects_gained >= kManyMore;
}

bool works_for_gpu_program(const model::Run& run, const model::Process& helper) {
  const model::Process* child = &helper;
  for (size_t generation = 0; generation < run.processes.size(); ++generation) {
    if (!child->parent) break;
    child = &run.processes[*child->parent];
    if (!child->functions.empty()) return true;
  }
  return false;
}

// It came with the system, or it is the compiler that a framework has started.
bool is_tool(const Leak& leak, const model::Run& run) {
  const model::Process& process = *leak.process;
  const model::Frame* site = run.stacks[leak.holding->stack].site;
  if (!process.functions.empty() || (site != nullptr && site->owner == model::CodeOwner::kUser))
    return false;
  return (model::is_installed_program(process.executable) &&
          !model::is_python_interpreter(process.executable)) ||
         works_for_gpu_program(run, process);
}

// Julia's collector or compiler allocated it.
bool is_julias(const model::Stack& stack) {
  const auto first =
      std::find_if(stack.frames.begin(), stack.frames.end(), [](const model::Frame* frame) {
        return model::file_name_of(frame->module).starts_with("libjulia") ||
               frame->owner != model::CodeOwner::kSystem;
      });
  return first != stack.frames.end() &&
         (model::file_name_of((*first)->module).starts_with("libjulia") ||
          (*first)->module.find("/lib/julia/") != std::string::npos);
}

// Whether the host reads a block again cannot be seen, so what one phase leaves may be for another.
// That doubt goes to libraries, which build caches as they warm up, and to data for the device.
bool may_serve_another_phase(const Leak& leak, const model::Stack& stack) {
  const Holding& holding = *leak.holding;
  if (!leak.growth.is_one_phase_of_several || holding.kind != ObjectKind::kNone) return false;
  if (holding.receives_device_data()) return false;
  const bool is_own_code = stack.site != nullptr && stack.site->owner == model::CodeOwner::kUser &&
                           !stack.site->is_script && stack.caller != nullptr &&
                           stack.caller->module == stack.site->module;
  return !is_own_code || holding.in_driver || holding.is_sent_to_device();
}

bool matters(const Leak& leak, const model::Run& run) {
  const Growth& growth = leak.growth;
  if (may_serve_another_phase(leak, run.stacks[leak.holding->stack])) return false;
  if (is_tool(leak, run) && growth.iterations * growth.iteration_ns < kMinToolGrowthNs)
    return false;
  if (leak.holding->in_driver) {  // With no commands running, a runtime is starting or compiling.
    return growth.follows_device_work && growth.gained >= kMinDriverBytes &&
           !is_kept_for_the_program(leak);
  }
  if (is_julias(run.stacks[leak.holding->stack])) return growth.gained >= kMinJuliaBytes;
  if (leak.cause == "pinned") {
    return has_enough_blocks(leak) && growth.gained >= kMinBytes;
  }
  return growth.gained >= (growth.follows_device_work ? kMinBytes : kMinBytesWithoutDeviceWork);
}

std::string fix_for(const Leak& leak, const model::Stack& stack) {
  if (is_julias(stack)) {
    return "The script still refers to these arrays, so Julia cannot collect them. Find the vector "
           "or "
           "dictionary that they are put in, and keep only what you need.";
  }
  if (is_script_object(stack, *leak.holding)) {
    if (leak.cause == "pinned" || leak.growth.count > kMostBlocksOfContainer) {
      return advice_on_references(*leak.holding);
    }
    return "This line keeps replacing one array, list or string with a longer one. Keep only the "
           "part that you need, or write each new part to a file as you go.";
  }
  if (std::string advice = advice_on_owners(stack, *leak.holding); !advice.empty()) return advice;
  if (leak.cause == "pinned") {
    return fmt::format(
        "Create the staging buffer once and reuse it, or {}call {} on each one. Pinned memory "
        "cannot be swapped out.",
        leak.holding->function.starts_with("cl") ? "unmap it and " : "",
        release_function(*leak.holding));
  }
  if (leak.cause == "readback") {
    return "Allocate one buffer before the loop and read into it each time, or free each copy when "
           "you have used it. If you need them all, write them to a file as you go.";
  }
  const std::string fix =
      leak.growth.quadratic
          ? "Each iteration keeps more than the last. If it copies a history to extend it, free "
            "the old copy, or append in place."
          : "Free each block when you are done with it, or limit what the loop keeps.";
  return leak.process->work.empty()
             ? fix
             : fix + " No data from the device was seen to go into these blocks.";
}

Finding describe(const Leak& leak, const model::StackTable& stacks) {
  const auto& available = leak.process->available_bytes;
  Finding finding = describe_memory_leak(
      leak, available ? std::optional(static_cast<double>(*available)) : std::nullopt,
      "on the machine");
  const model::Stack& stack = stacks[finding.stack];
  const bool pinned = leak.cause == "pinned";
  const bool referenced = is_script_object(stack, *leak.holding);
  const std::string library_advice =
      pinned || referenced || is_julias(stack) ? "" : advice_on_library_leak(stack, *leak.process);
  finding.title = fmt::format("{} leak {} of host memory{}",
                              pinned                     ? "Pinned buffers"
                              : leak.cause == "readback" ? "Copies of device data"
                                                         : "Allocations",
                              size_text(leak.growth.amount),
                              library_advice.empty() ? "" : " in " + stack.owner());
  finding.fix = library_advice.empty() ? fix_for(leak, stack) : library_advice;
  finding.evidence.emplace_back("owner", owner_of(stack, *leak.holding));
  finding.evidence.emplace_back("sent_to_device", leak.holding->is_sent_to_device());
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  return find_leaks(run,
                    {cause_of, kMinBytes, [&](const Leak& leak) { return matters(leak, run); },
                     [&](const Leak& leak) { return describe(leak, run.stacks); }, refine_cause});
}

}  // namespace gpuwhy::diagnose::host_leak
