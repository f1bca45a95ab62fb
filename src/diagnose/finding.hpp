#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "model/symbols/frame.hpp"

namespace gpuwhy::model {
struct Process;
}

namespace gpuwhy::diagnose {

enum class Severity : uint8_t { kFault, kHint };

using Value = std::variant<std::nullptr_t, uint64_t, double, bool, std::string>;

// Values at even steps, for a small plot.
struct Plot {
  std::string label;
  std::vector<double> values;
  std::string_view unit = "bytes";  // or "count", or "ns"
};

// Another place in the program that the finding is about.
struct Mention {
  std::string text;
  model::StackId stack{};
  std::string link = ", created at";  // from the text to the place
};

// Processes that are alike, and whose children are.
struct TreeRow {
  size_t depth = 0;
  std::string program;
  std::string state;
  uint64_t processes = 1;
  std::vector<uint32_t> ranks;
};

// One part of a card's memory.
struct Account {
  std::string kind;
  std::string label;  // may be empty if there is a stack
  uint64_t bytes = 0;
  std::optional<model::StackId> stack;  // the fields up to `estimated` go with this
  uint64_t blocks = 0;
  uint64_t age_ns = 0;
  std::optional<uint64_t> last_use_ns;
  bool never_used = false;
  bool estimated = false;
};

// A change that would have avoided the fault.
struct Remedy {
  std::string kind;
  std::string text;  // with no full stop
  model::StackId stack{};
  uint64_t peak_bytes = 0;
};

struct Finding {
  std::string id;
  Severity severity = Severity::kFault;
  std::string cause;
  model::StackId stack{};  // its site is the finding's

  std::string title;
  std::string detail;  // what happened and how much, in whole sentences
  std::string fix;
  std::vector<std::string> code;  // lines to add, as a patch has them
  std::string trial;              // a command that tries the fix with no change of code
  std::vector<Mention> mentions;
  std::vector<Account> accounts;
  std::vector<Remedy> remedies;
  std::vector<Plot> plots;
  std::vector<TreeRow> tree;
  std::vector<std::pair<std::string, Value>> evidence;

  std::vector<const model::Process*> processes;  // each once, in the order of the run
  double weight = 0;  // orders findings with the same id: the greater first
};

}  // namespace gpuwhy::diagnose
