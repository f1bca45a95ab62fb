// slow-precision: products in float32 keep the device busy, and leave its tensor units idle.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::slow_precision {
namespace {

using model::contains_any;

constexpr uint64_t kMinEachNs = 100'000;  // a shorter product is too small to gain much
constexpr double kLeastShare = 0.3;       // of the steady steps

// NVIDIA's libraries name a kernel after its types and the oldest card that runs it. TF32 came with
// Ampere, which is sm80.
bool is_plain_product(const std::string& kernel) {
  return contains_any(kernel, {"sgemm", "scudnn", "f32f32_f32f32"}) &&
         !contains_any(kernel, {"fp16", "f16"}) &&
         contains_any(kernel, {"ampere_", "cutlass_80_", "sm80_", "sm86_", "sm89_", "sm90_",
                               "sm100_", "sm120_"});
}

// On the other cards, TF32 is at best twice as quick.
double gain_on(const model::Device& device) {
  return contains_any(device.name, {" A100", " A800", " H100", " H800", "H200", "B200", "B300"})
             ? 6
             : 1.4;
}

struct Case {
  const model::Process* process;
  model::StackId stack{};
  std::string kernel;  // the costliest
  double time_ns = 0;
  double saving_ns = 0;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    time_ns += other.time_ns;
    saving_ns += other.saving_ns;
  }
};

Case case_of(const model::Process& process, const model::StackTable& stacks) {
  Case found{&process};
  HotSpots lines;
  uint64_t most_ns = 0;
  for (const model::CommandSite& site : process.profile.sites) {
    const model::Work& work = process.work[site.work];
    if (site.device_ns < kMinEachNs * site.calls || work.device >= process.devices.size() ||
        !is_plain_product(work.name))
      continue;
    const double ns = static_cast<double>(site.device_ns) / process.profile.overlap;
    found.absorb({.time_ns = ns, .saving_ns = ns - ns / gain_on(process.devices[work.device])});
    lines.add(site.stack, ns);
    if (std::exchange(most_ns, std::max(most_ns, site.device_ns)) < site.device_ns)
      found.kernel = work.name;
  }
  if (found.time_ns > 0) found.stack = lines.ranked(stacks).front().stack;
  return found;
}

Finding describe(const Case& found, const model::Run& run) {
  const Library* library = library_with(&Library::on_precision, run.stacks[found.stack]);
  Finding finding{
      .cause = "float32",
      .stack = found.stack,
      .title = fmt::format("Products in float32 take {} and leave the tensor cores idle",
                           time_text(found.time_ns)),
      .detail = fmt::format("These are matrix products or convolutions. In TF32 they would take "
                            "about {}. That rounds their inputs to 3 decimal digits, which seldom "
                            "harms training, but can harm a numerical solver.",
                            time_text(found.time_ns - found.saving_ns)),
      .fix =
          std::string(library != nullptr ? library->on_precision
                                         : "Allow TF32: pass CUBLAS_TF32_TENSOR_OP_MATH to "
                                           "cublasSetMathMode, or CUDNN_TENSOR_OP_MATH to cuDNN."),
      .evidence = {{fact::kernel, found.kernel}}};
  if (library != nullptr && !library->trial_of_precision.empty())
    finding.trial =
        fmt::format("{} gpuwhy run -- {}", library->trial_of_precision, command_to_paste(run));
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    const Case found = case_of(process, run.stacks);
    if (found.time_ns >= kLeastShare * steady_ns_of(process) &&
        is_worth_saving(process, found.saving_ns))
      merger.add(run.stacks[found.stack].site_key(), found);
  }
  return merger.findings([&](const Case& found) { return describe(found, run); });
}

}  // namespace gpuwhy::diagnose::slow_precision
