#include "diagnose/support/kept_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/support/units.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {
namespace {

template <class Type>
Type evidence_of(const Finding& finding, std::string_view name) {
  for (const auto& [key, value] : finding.evidence) {
    if (const auto* found = std::get_if<Type>(&value); key == name && found != nullptr)
      return *found;
  }
  return {};
}

bool is_made_by_array(const model::Stack& stack) {
  const auto site = std::find(stack.frames.begin(), stack.frames.end(), stack.site);
  return std::any_of(stack.frames.begin(), site, [](const model::Frame* frame) {
    return frame->is_script && frame->file.ends_with("/pyopencl/array.py");
  });
}

bool is_in_processes_of(const Finding& part, const Finding& whole) {
  return std::includes(whole.processes.begin(), whole.processes.end(), part.processes.begin(),
                       part.processes.end());
}

// A few hundred that are released at the end are no finding of their own.
uint64_t events_of_copies(const Finding& arrays, const model::StackTable& stacks) {
  uint64_t events = 0;
  for (const model::Process* process : arrays.processes) {
    for (const model::Holding& holding : process->history.holdings()) {
      if (holding.kind == model::ObjectKind::kEvent && holding.function.ends_with("Buffer") &&
          is_made_by_array(stacks[holding.stack])) {
        events += static_cast<uint64_t>(holding.peak);
      }
    }
  }
  return events;
}

void fold_into(Finding& arrays, std::vector<Finding>& all, const model::StackTable& stacks,
               std::vector<bool>& folded) {
  const auto fold_each = [&](std::string_view id, const auto& text_if_kept) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (folded[i] || all[i].id != id || !is_in_processes_of(all[i], arrays)) continue;
      if (std::string text = text_if_kept(all[i], stacks[all[i].stack]); !text.empty()) {
        arrays.mentions.push_back({std::move(text), all[i].stack});
        folded[i] = true;
      }
    }
  };
  fold_each("handle-leak", [&](const Finding& leak, const model::Stack& stack) {
    if (leak.cause != "event" || !is_made_by_array(stack)) return std::string();
    return fmt::format("the arrays keep {}",
                       count_text(evidence_of<uint64_t>(leak, "live"), "event"));
  });
  fold_each("host-leak", [&](const Finding& leak, const model::Stack& stack) {
    const bool is_copied = evidence_of<bool>(leak, "sent_to_device") ||
                           (leak.cause == "readback" && is_made_by_array(stack));
    if (!is_copied || evidence_of<uint64_t>(leak, "blocks") > events_of_copies(arrays, stacks))
      return std::string();
    return fmt::format("the arrays' events keep {} of host arrays",
                       size_text(evidence_of<uint64_t>(leak, "leaked_bytes")));
  });
}

}  // namespace

void fold_into_kept_arrays(std::vector<Finding>& all, const model::StackTable& stacks) {
  std::vector<bool> folded(all.size());
  for (Finding& finding : all) {
    if (finding.id == "device-leak" && is_made_by_array(stacks[finding.stack])) {
      fold_into(finding, all, stacks, folded);
    }
  }
  for (size_t i = all.size(); i-- > 0;) {
    if (folded[i]) all.erase(all.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace gpuwhy::diagnose
