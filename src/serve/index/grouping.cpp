#include "serve/index/grouping.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gpuwhy::serve {

size_t Grouping::end_of_node(size_t first, unsigned span_bits) const {
  size_t end = first + 1;
  while (
      end < parts_.size() &&
      std::cmp_less_equal(std::bit_width(parts_[end].end_ns - parts_[first].start_ns), span_bits)) {
    ++end;
  }
  return end;
}

bool Grouping::gives_few_enough(unsigned span_bits) const {
  size_t nodes = 0;
  for (size_t first = 0; first < parts_.size(); first = end_of_node(first, span_bits)) ++nodes;
  return nodes <= std::max<size_t>(parts_.size() / kLeastFanOut, 1);
}

std::vector<Node> Grouping::take() {
  while (span_bits_ > 0 && gives_few_enough(span_bits_ - 1)) --span_bits_;
  while (!gives_few_enough(span_bits_)) ++span_bits_;
  std::vector<Node> nodes;
  for (size_t first = 0; first < parts_.size();) {
    const size_t end = end_of_node(first, span_bits_);
    NodeSum sum;
    for (size_t at = first; at < end; ++at) sum.add(parts_[at]);
    Node& node = nodes.emplace_back(sum.take());
    node.first_part = (taken_ + first) & kMaxEvents;
    node.parts = static_cast<uint16_t>(end - first);
    first = end;
  }
  taken_ += parts_.size();
  parts_.clear();
  return nodes;
}

}  // namespace gpuwhy::serve
