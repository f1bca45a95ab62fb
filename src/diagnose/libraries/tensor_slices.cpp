#include "diagnose/libraries/tensor_slices.hpp"

#include <fmt/format.h>

#include "diagnose/libraries/library.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {

double joined_slices_of(const Growth& growth, const model::StackTable& stacks) {
  constexpr double kLeastWaste = 4;
  const uint64_t used_ns = growth.most([](auto* each) { return each->reused_ns; })->reused_ns;
  if (growth.holding->pool != model::Pool::kPyTorch || growth.loop == nullptr ||
      !growth.loop->launches_kernels || used_ns <= growth.until_ns() ||
      stacks[growth.holding->stack].tensor_role == model::TensorRole::kParameter)
    return 0;
  const auto joins = [&](model::StackId stack) {
    const std::string name = operator_in(stacks[stack]);
    return name == "aten::cat" || name == "aten::stack";
  };
  double bytes = 0;
  for (const model::Holding& each : growth.process->history.holdings) {
    if (each.pool == model::Pool::kPyTorch && !each.is_reserve &&
        each.floor.top.time_ns > growth.until_ns() && !each.floor.marks.empty() &&
        each.floor.marks.front().time_ns <= used_ns && joins(each.stack))
      bytes += each.acquired_amount;
  }
  const bool is_last_use = std::ranges::any_of(growth.process->beats, [&](const model::Beat& beat) {
    return beat.kind != model::BeatKind::kAllocation && beat.last.time_ns >= used_ns &&
           !beat.ticks.empty() && beat.entries == 1 && beat.ticks.front().time_ns <= used_ns &&
           joins(beat.stack);
  });
  return is_last_use && kLeastWaste * bytes <= growth.amount ? bytes : 0;
}

void advise_on_slices(const Growth& growth, Finding& finding) {
  finding.detail += fmt::format(" They are later joined into only {}, so only slices are used.",
                                size_text(growth.sliced_bytes));
  finding.fix =
      "A slice, such as x[:, 0], keeps its whole tensor alive. Take the slice in the loop, and "
      "store its .clone(), or its .cpu().";
}

}  // namespace gpuwhy::diagnose
