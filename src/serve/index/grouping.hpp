// Makes one level of an index from the level below.
//
// A view opens each node that is wider than a pixel. Nodes of a fixed number of parts would take in
// every pause and every long wait, and each of those would cost a seek to the events themselves.
// So nodes are limited by their span: they end at a pause, and a long event has one to itself.
#pragma once

#include <cstddef>
#include <vector>

#include "serve/index/layout.hpp"

namespace gpuwhy::serve {

class Grouping {
 public:
  // How many parts share one limit on the span, and how many of them make a node on average.
  static constexpr size_t kBatch = 1024;
  static constexpr size_t kLeastFanOut = 8;

  void add(const Node& part) { parts_.push_back(part); }
  [[nodiscard]] bool is_full() const { return parts_.size() >= kBatch; }

  // The nodes of the parts that were added since the last time.
  std::vector<Node> take();

 private:
  [[nodiscard]] size_t end_of_node(size_t first, unsigned span_bits) const;
  [[nodiscard]] bool gives_few_enough(unsigned span_bits) const;

  std::vector<Node> parts_;
  uint64_t taken_ = 0;
  unsigned span_bits_ = 0;  // the next batch most likely needs about the same
};

}  // namespace gpuwhy::serve
