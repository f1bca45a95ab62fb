#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "model/symbols/frame.hpp"

namespace gpuwhy::diagnose {

enum class Severity : uint8_t { kFault, kHint };

using Value = std::variant<uint64_t, double, bool, std::string>;

// Values at even steps, for a small plot.
struct Plot {
  std::string label;
  std::vector<double> values;
};

// Another place in the program that the finding is about.
struct Mention {
  std::string text;
  model::StackId stack{};
};

struct Finding {
  std::string id;
  Severity severity = Severity::kFault;
  std::string cause;
  model::StackId stack{};  // its site is the finding's

  std::string title;
  std::string detail;  // what happened and how much, in whole sentences
  std::string fix;
  std::vector<Mention> mentions;
  std::vector<Plot> plots;
  std::vector<std::pair<std::string, Value>> evidence;

  std::vector<uint32_t> pids;
  double weight = 0;  // orders findings with the same id: the greater first
};

}  // namespace gpuwhy::diagnose
