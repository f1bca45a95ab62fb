// device-leak: buffers that one line keeps creating and the program does not release.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/failures.hpp"
#include "diagnose/support/leaks.hpp"
#include "diagnose/support/pools.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::device_leak {
namespace {

using model::ObjectKind;
using model::Pool;

constexpr double kMinBytes = 4e6;
// So many leak whatever their size, since each is a handle and takes at least a page. It is also
// what tells a leak from loading where no commands run.
constexpr double kManyBuffers = 64;

std::string cause_of(const model::Holding& holding) {
  if (holding.in_driver) return "";
  if (holding.kind != ObjectKind::kBuffer && holding.kind != ObjectKind::kSharedMemory) return "";
  return holding.pool == Pool::kNone || holding.pool == Pool::kStreamOrdered ? "driver" : "pool";
}

// Where the tensors in a pool can be seen, they speak for it.
bool is_told_by_its_tensors(const Leak& leak) {
  const auto& pools = leak.process->pools;
  return leak.holding->is_reserve && std::any_of(pools.begin(), pools.end(), [&](const auto& use) {
           return use.pool == leak.holding->pool && use.used_bytes;
         });
}

// Loading a model, and one pass through its layers, both pile up tensors at a steady pace. The one
// runs no kernel, and the other keeps coming to weights that it has not yet used.
bool is_one_pass(const Leak& leak) {
  constexpr double kMinAwakenings = 4;
  constexpr double kMostBlocksPerWeight = 32;
  const auto& epochs = leak.process->history.epochs();
  const model::Epoch& first = epochs[leak.growth.first_epoch];
  const model::Epoch& top = epochs[leak.growth.top_epoch];
  const auto middle = std::partition_point(
      epochs.begin(), epochs.end() - 1,
      [&](const auto& epoch) { return 2 * epoch.commands < first.commands + top.commands; });
  const bool only_uploads = top.launches == first.launches && top.commands > first.commands;
  if (leak.cause == "driver") return only_uploads && ran_out_of_memory(*leak.process);
  return only_uploads ||
         static_cast<double>(top.awakenings - std::min(top.awakenings, middle->awakenings)) >=
             std::max(kMinAwakenings, leak.growth.count / kMostBlocksPerWeight);
}

std::string title_of(const Leak& leak) {
  const model::Holding& holding = *leak.holding;
  const std::string amount = size_text(leak.growth.amount);
  if (holding.is_reserve) {
    return fmt::format("{}'s pool keeps growing for this line, to {} of device memory",
                       library_of(holding.pool), amount);
  }
  const auto noun = holding.pool == Pool::kPyTorch                  ? "tensor"
                    : holding.function == model::kEnterDataFunction ? "mapped array"
                                                                    : noun_for(holding, "buffer");
  return fmt::format("{} leak {} of device memory", count_text(leak.growth.count, noun), amount);
}

std::string fix_for(const model::Holding& holding, const model::Stack& stack,
                    const model::Process& process) {
  if (holding.function == model::kEnterDataFunction) {
    return "Give each `target enter data` a `target exit data` with map(delete: ...) or map(from: "
           "...) for the same "
           "array, before the host's copy is freed. A `release` undoes only one `enter`. Better, "
           "map one array "
           "before the loop and refresh it with `target update`.";
  }
  if (std::any_of(stack.frames.begin(), stack.frames.end(),
                  [](auto* frame) { return frame->function == "omp_target_alloc"; })) {
    return "Call omp_target_free on each block from this omp_target_alloc when you are done with "
           "it.";
  }
  if (is_script_object(stack, holding)) return advice_on_references(holding);
  if (holding.pool != Pool::kNone && holding.pool != Pool::kStreamOrdered) {
    return "The program keeps the arrays that are made here. Keep only those that it still needs.";
  }
  if (std::string advice = advice_on_owners(stack, holding); !advice.empty()) return advice;
  if (holding.kind == ObjectKind::kBuffer) {
    return fmt::format(
        "Call {} on each buffer from this {} when you are done with it, once more for each retain, "
        "and on its sub-buffers. Better, create it once before the loop and reuse it.",
        release_function(holding), holding.function);
  }
  model::Stack from_caller = stack;
  from_caller.caller = api_caller_of(stack);
  const std::string library_advice = advice_on_library_leak(from_caller, process);
  return !library_advice.empty() ? library_advice
                                 : fmt::format(
                                       "Call {} on each block from this {} when you are done with "
                                       "it. Better, allocate it once before the loop and reuse it.",
                                       release_function(holding), holding.function);
}

bool matters(const Leak& leak) {
  const Growth& growth = leak.growth;
  if (is_told_by_its_tensors(leak) || is_one_pass(leak)) return false;
  // A list of losses is a log: a tensor is no handle, and may take half a kilobyte.
  if (growth.count >= kManyBuffers && !growth.released && leak.cause == "driver") return true;
  return growth.follows_device_work && has_enough_blocks(leak) && growth.gained >= kMinBytes;
}

Finding describe(const Leak& leak, const model::StackTable& stacks) {
  const model::Process& process = *leak.process;
  const model::Device device = leak.holding->device < process.devices.size()
                                   ? process.devices[leak.holding->device]
                                   : model::Device{};
  std::optional<double> room_bytes;
  const uint64_t held_bytes = process.history.epochs()[leak.growth.top_epoch].device_bytes;
  if (device.memory_bytes > held_bytes && !ran_out_of_memory(process))
    room_bytes = static_cast<double>(device.memory_bytes - held_bytes);
  Finding finding = describe_memory_leak(leak, room_bytes, "on the device");
  finding.title = title_of(leak);
  if (device.uses_host_memory) finding.detail += " This device's memory is host memory.";
  if (leak.holding->is_reserve) {
    finding.detail += fmt::format(
        " What is inside the pool cannot be seen, so what is kept may come from another line of "
        "the loop. {}",
        setting_of(leak.holding->pool));
  }
  finding.fix = fix_for(*leak.holding, stacks[finding.stack], process);
  const auto& holdings = process.history.holdings();
  for (const model::Holding& views : holdings) {
    const bool keeps_them =
        views.viewed && &holdings[static_cast<size_t>(*views.viewed)] == leak.holding &&
        views.live_count >= leak.holding->live_count / 2 && views.live_count > 0;
    if (keeps_them) {
      finding.mentions.push_back(
          {fmt::format("kept alive by {}",
                       count_text(views.live_count,
                                  views.kind == ObjectKind::kView ? "sub-buffer" : "mapping")),
           views.stack});
    }
  }
  finding.evidence.emplace_back("owner", owner_of(stacks[finding.stack], *leak.holding));
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  return find_leaks(run, {cause_of, kManyBuffers, matters,
                          [&](const Leak& leak) { return describe(leak, run.stacks); }});
}

}  // namespace gpuwhy::diagnose::device_leak
