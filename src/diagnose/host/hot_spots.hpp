// Adds up time by the function that a stack's site is in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/symbols/stack_table.hpp"

namespace gpuwhy::diagnose {

struct HotSpot {
  std::string key;         // equal for one function, in any process
  model::StackId stack{};  // the commonest of its costliest line
  double ns = 0;
};

class HotSpots {
 public:
  void add(model::StackId stack, double ns) { by_stack_[stack] += ns; }
  // The most time first.
  [[nodiscard]] std::vector<HotSpot> ranked(const model::StackTable& stacks) const;

 private:
  std::map<model::StackId, double> by_stack_;
};

// Without its parameters. For code with no name, it is that of its file.
std::string function_name(const model::Frame& frame);
// The libraries' functions that the site has called, the outermost first, as far as they have names
// that a user would know.
std::vector<std::string> callees_of(const model::Stack& stack);
// The library's function that the site calls, if that is more than a binding of the API.
std::string library_call_in(const model::Stack& stack);
// "centre (data.py:7)"
std::string spot_text(const model::Stack& stack);

}  // namespace gpuwhy::diagnose
