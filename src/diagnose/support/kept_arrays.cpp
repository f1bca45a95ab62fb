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

bool is_in_processes_of(const Finding& part, const Finding& whole) {
  return std::includes(whole.processes.begin(), whole.processes.end(), part.processes.begin(),
                       part.processes.end());
}

// The most that were alive of the events that arrays have from that function, at that line. A few
// hundred that are released at the end are no finding of their own.
uint64_t events_from(std::string_view function, model::StackId line, const Finding& arrays,
                     const model::StackTable& stacks) {
  uint64_t events = 0;
  for (const model::Process* process : arrays.processes) {
    for (const model::Holding& holding : process->history.holdings()) {
      const model::Stack& stack = stacks[holding.stack];
      if (holding.kind == model::ObjectKind::kEvent && holding.function == function &&
          stack.in_pyopencl_array && stack.site_key() == stacks[line].site_key()) {
        events += static_cast<uint64_t>(holding.peak);
      }
    }
  }
  return events;
}

// Each block has the event of its copy, and together they are no larger than the arrays.
bool is_kept_by_events(const Finding& leak, const Finding& arrays,
                       const model::StackTable& stacks) {
  const auto is_within = [&](std::string_view evidence, uint64_t most) {
    return evidence_of<uint64_t>(leak, evidence) <= most + most / 4;  // small blocks are sampled
  };
  const bool is_input = evidence_of<bool>(leak, "sent_to_device") ||
                        stacks[leak.stack].site_key() == stacks[arrays.stack].site_key();
  const uint64_t events = is_input
                              ? events_from("clEnqueueWriteBuffer", arrays.stack, arrays, stacks)
                              : events_from("clEnqueueReadBuffer", leak.stack, arrays, stacks);
  return is_within("blocks", events) &&
         is_within("leaked_bytes", evidence_of<uint64_t>(arrays, "leaked_bytes"));
}

void fold_into(Finding& arrays, std::vector<Finding>& all, const model::StackTable& stacks,
               std::vector<bool>& folded) {
  const auto fold_each = [&](std::string_view id, const auto& text_if_kept) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (folded[i] || all[i].id != id || !is_in_processes_of(all[i], arrays)) continue;
      if (std::string text = text_if_kept(all[i]); !text.empty()) {
        arrays.mentions.push_back({std::move(text), all[i].stack});
        folded[i] = true;
      }
    }
  };
  fold_each("handle-leak", [&](const Finding& leak) {
    if (leak.cause != "event" || !stacks[leak.stack].in_pyopencl_array) return std::string();
    return fmt::format("the arrays keep {}",
                       count_text(evidence_of<uint64_t>(leak, "live"), "event"));
  });
  fold_each("host-leak", [&](const Finding& leak) {
    if (!is_kept_by_events(leak, arrays, stacks)) return std::string();
    return fmt::format("the arrays' events keep {} of host arrays",
                       size_text(evidence_of<uint64_t>(leak, "leaked_bytes")));
  });
}

}  // namespace

void fold_into_kept_arrays(std::vector<Finding>& all, const model::StackTable& stacks) {
  std::vector<bool> folded(all.size());
  for (Finding& finding : all) {
    if (finding.id == "device-leak" && stacks[finding.stack].in_pyopencl_array) {
      fold_into(finding, all, stacks, folded);
    }
  }
  for (size_t i = all.size(); i-- > 0;) {
    if (folded[i]) all.erase(all.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace gpuwhy::diagnose
