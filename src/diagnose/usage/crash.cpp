// crash: a segmentation fault, or an exception that nothing caught, whose cause lies in the use of
// a GPU. Other crashes get no finding, since gpuwhy could not say what to change.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/libraries/torch_modules.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/usage/kernel_crash.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::crash {
namespace {

// An address below this is a null pointer, with an index or a field's offset added.
constexpr uint64_t kNullBytes = uint64_t{64} * 1024;

struct Case {
  const model::Process* process;
  Finding finding;

  [[nodiscard]] static double weight() { return 0; }
  static void absorb(const Case& /*other*/) {}
};

Finding describe_device_pointer(const model::HostFault& fault, const model::StackTable& stacks) {
  const auto meaning = meaning_of(stacks[fault.stack]);
  const bool is_in_thrust = std::ranges::any_of(
      frames_within_site(stacks[fault.stack]),
      [](auto* frame) { return model::contains_any(frame->function, {"thrust::"}); });
  const Library* library = is_in_thrust ? &libraries::kThrust
                           : meaning    ? meaning->library
                                        : nullptr;
  const bool is_in_library = library != nullptr && !library->on_device_pointer.empty();
  return {.cause = "device-pointer",
          .stack = fault.stack,
          .title = "Host code crashed on a pointer to GPU memory",
          .detail = fmt::format("{} read or wrote an address in the GPU's memory, which the CPU "
                                "cannot reach.",
                                is_in_library ? library->name : "Code on the CPU"),
          .fix = std::string(is_in_library
                                 ? library->on_device_pointer
                                 : "Copy the data to host memory first, as with cudaMemcpy, and "
                                   "use that copy here. Or allocate it as managed or shared "
                                   "memory, which both can reach once the kernels have finished."),
          .mentions = {{"that memory", *fault.block}}};
}

// A CPU device runs its kernels in the process, so their crashes are segmentation faults.
std::optional<Finding> crash_in_kernel(const model::Process& process,
                                       const model::StackTable& stacks) {
  const model::HostFault& fault = *process.host_fault;
  const auto& frames = stacks[fault.stack].frames;
  const auto has_frame = [&](std::string model::Frame::*part, model::Texts texts) {
    return std::ranges::any_of(frames,
                               [&](auto* each) { return model::contains_any(each->*part, texts); });
  };
  const bool is_null = fault.address < kNullBytes;
  Finding finding{.cause = "in-kernel",
                  .stack = fault.stack,
                  .detail = is_null ? "It used a null pointer."
                                    : "It used an address that it may not read or write."};
  if (fault.construct &&
      has_frame(&model::Frame::function, {"__omp_offloading_", "omp_outlined"})) {
    finding.title = "A target region crashed";
    finding.fix =
        "Check that each array that it reaches through a pointer is mapped with its whole length, "
        "as in map(to: a[0:n]), and that its indexes stay within that. Mapping a structure does "
        "not map what its members point to.";
    return finding;
  }
  if (fault.construct && has_frame(&model::Frame::module, {"/libomptarget", "/libgomp-plugin"})) {
    finding.cause = "bad-map";
    finding.stack = *fault.construct;
    finding.title = "The OpenMP runtime crashed while it mapped this construct's arrays";
    finding.fix =
        "Check that each mapped pointer has been allocated on the host, with at least the length "
        "that is given. In a[first:length], the second number is a count of elements.";
    return finding;
  }
  const std::string kernel = crashed_kernel_of(process, stacks);
  if (kernel.empty()) return std::nullopt;
  finding.title = fmt::format("The kernel {} crashed", kernel);
  finding.evidence = {{fact::kernel, kernel}};
  for (const model::CommandSite& site : process.profile.sites) {
    if (process.work[site.work].name == kernel)
      finding.mentions.push_back({"launched", site.stack, " at"});
  }
  // A kernel can crash before its first launch has returned, and so before that is recorded.
  if (!finding.mentions.empty()) {
    finding.stack = finding.mentions.front().stack;
    finding.mentions.erase(finding.mentions.begin());
  }
  finding.fix = is_null ? "Check that each of its buffers was created, and passed at its own index."
                        : "Check its indexes against the sizes of its buffers, which are given in "
                          "bytes. Work-items past the end of the data must return at once.";
  return finding;
}

std::optional<Finding> explain_fault(const model::Process& process,
                                     const model::StackTable& stacks) {
  if (!process.host_fault || process.has_ended_well() || process.ending == model::Ending::kRunning)
    return std::nullopt;
  return process.host_fault->block ? describe_device_pointer(*process.host_fault, stacks)
                                   : crash_in_kernel(process, stacks);
}

std::optional<Finding> explain_conflict(const model::Process& process) {
  if (!process.map_conflict) return std::nullopt;
  const auto& [stack, bytes, earlier_stack, earlier_bytes] = *process.map_conflict;
  return Finding{
      .cause = "overlapping-map",
      .stack = stack,
      .title = "This construct maps memory that is partly mapped already",
      .detail = fmt::format("Its array of {} overlaps one of {} that is still on the device. "
                            "OpenMP cannot extend a mapping, so the runtime stopped the program.",
                            size_text(bytes), size_text(earlier_bytes)),
      .fix =
          "If they are the same array, map its whole length the first time. If not, the earlier "
          "one was freed or went out of scope while it was mapped: first unmap it with `target "
          "exit data map(delete: ...)`.",
      .mentions = {{"the earlier array", earlier_stack, ", mapped at"}}};
}

// An interactive Python keeps its last exception too, and exits with 0.
std::optional<Finding> explain_exception(const model::Process& process, const model::Run& run) {
  if (!process.script_error || process.has_ended_well()) return std::nullopt;
  const auto& [message, stack] = *process.script_error;
  for (const std::string_view line : model::split(message, '\n')) {
    const KnownError* known = known_error_in(line, run.stacks[stack]);
    if (known == nullptr) continue;
    Finding finding{.cause = std::string(known->cause),
                    .stack = stack,
                    .title = std::string(known->title),
                    .detail = std::string(known->detail),
                    .fix = std::string(known->fix),
                    .evidence = {{fact::error, std::string(line)}}};
    if (known->mixes_devices) blame_unregistered_attribute(run, finding);
    return finding;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const auto& found : {explain_fault(process, run.stacks), explain_conflict(process),
                              explain_exception(process, run)}) {
      if (!found) continue;
      Case crash{&process, *found};
      crash.finding.moment_ns = process.duration_ns;
      merger.add(run.stacks[found->stack].site_key() + found->cause, crash);
    }
  }
  return merger.findings([](const Case& found) { return found.finding; });
}

}  // namespace gpuwhy::diagnose::crash
