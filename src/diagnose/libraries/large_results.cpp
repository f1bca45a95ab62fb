#include "diagnose/libraries/large_results.hpp"

#include <fmt/format.h>

#include <array>

#include "diagnose/libraries/library.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

// A way of computing attention that stores a score for every pair of positions.
struct Attention {
  std::string_view in_function;
  std::string_view fix;
};

constexpr std::array kAttentions = {
    Attention{"_scaled_dot_product_attention_math",
              "scaled_dot_product_attention used none of its fused kernels, which store no scores. "
              "They need four dimensions, a type other than float64, and heads whose size is a "
              "multiple of 8. Under torch.nn.attention.sdpa_kernel("
              "torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION) it says what is in the way."},
    Attention{"multi_head_attention_forward",
              "Call nn.MultiheadAttention as attention(q, k, v, need_weights=False), which stores "
              "no scores."},
    Attention{
        "eager_attention_forward",
        "If the model supports it, load it with attn_implementation=\"sdpa\", which stores no "
        "scores, and leave output_attentions off."},
};

const Attention* attention_in(const model::Stack& stack) {
  const bool makes_scores = model::contains_any(
      operator_in(stack), {"bmm", "matmul", "softmax", "dropout", "aten::add", "aten::mul"});
  for (const Attention& attention : kAttentions) {
    if ((makes_scores || &attention == kAttentions.data()) &&
        std::ranges::any_of(frames_within_site(stack), [&](const model::Frame* frame) {
          return model::contains_any(frame->function, {attention.in_function});
        }))
      return &attention;
  }
  return nullptr;
}

bool may_broadcast(const model::Stack& stack) {
  const model::Texts operators = {"aten::add", "aten::sub", "aten::mul",     "aten::div",
                                  "aten::eq",  "aten::ne",  "aten::lt",      "aten::le",
                                  "aten::gt",  "aten::ge",  "aten::minimum", "aten::maximum"};
  return std::ranges::count(operators, operator_in(stack)) > 0;
}

// Whether the failing line makes one result that is far larger than its operands can have been.
// It is the request itself, or a block that was made for the operation which failed.
bool has_broadcast(const model::Failure& failure, const model::StackTable& stacks) {
  // A change of type can make a result this many times as large as its input, and no larger.
  constexpr uint64_t kMostWidening = 8;
  const model::CardAccount& card = *failure.account->card;
  if (may_broadcast(stacks[failure.stack]) && card.live_bytes > 0 &&
      failure.account->requested_bytes > kMostWidening * card.live_bytes)
    return true;
  return std::ranges::any_of(card.holders, [&](const model::Holder& holder) {
    return holder.blocks == 1 && may_broadcast(stacks[holder.stack]) &&
           stacks[holder.stack].site_key() == stacks[failure.stack].site_key() &&
           card.peak_bytes < holder.bytes + holder.bytes / kMostWidening;
  });
}

}  // namespace

void blame_large_results(const model::Failure& failure, const model::StackTable& stacks,
                         Finding& finding) {
  const model::CardAccount& card = *failure.account->card;
  if (card.asker != model::Pool::kPyTorch) return;
  model::TensorBytes tensors = card.tensors_by_stack;
  tensors[failure.stack] += failure.account->requested_bytes;
  const uint64_t all_bytes = card.live_bytes + failure.account->requested_bytes;
  const Attention* attention = nullptr;
  uint64_t score_bytes = 0;
  for (const auto& [id, bytes] : tensors) {
    if (const Attention* found = attention_in(stacks[id])) {
      attention = found;
      score_bytes += bytes;
    }
  }
  std::string_view fix;
  if (2 * score_bytes > all_bytes) {
    finding.detail +=
        fmt::format(" Attention's scores for every pair of positions take {}, with this request.",
                    size_text(score_bytes));
    fix = attention->fix;
  } else if (has_broadcast(failure, stacks)) {
    finding.detail +=
        " This line's result is far larger than all other tensors together, so its operands are "
        "broadcast against each other.";
    fix =
        "Check their shapes: (n, 1) and (n,) give (n, n). If every pair is meant, use torch.cdist "
        "for distances or a matrix product for sums of products, or work through one operand in "
        "parts, with .split().";
  } else {
    return;
  }
  finding.fix = fmt::format("{} Otherwise: {}", fix, finding.fix);
  finding.remedies.clear();
}

}  // namespace gpuwhy::diagnose
