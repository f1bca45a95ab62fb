// A file of findings that are known, and are not to be reported or to fail a run. docs/ci.md has
// its form.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/symbols/frame.hpp"

namespace gpuwhy::report {

struct Suppression {
  enum Field : uint8_t { kAnywhere, kModule, kFunction, kFile };
  std::string id;  // or "*"
  Field field = kAnywhere;
  std::string pattern;
  uint32_t source_line = 0;  // for a file; 0 for any
  size_t line = 0;           // its own
};

struct Suppressions {
  std::string path;
  std::vector<Suppression> rules;

  // Throws Error, which names the line of a mistake.
  static Suppressions parse(std::string path, std::string_view text);
};

// Applies them to one report's findings.
class Suppressor {
 public:
  explicit Suppressor(const Suppressions& suppressions) : suppressions_(suppressions) {}

  bool covers(const std::string& id, const std::vector<const model::Frame*>& stack);
  // Says what was left out, and which rules found nothing.
  void add_notes(std::vector<std::string>& notes) const;

 private:
  const Suppressions& suppressions_;
  std::set<size_t> used_lines_;
  std::map<std::string, size_t> covered_;  // by id
};

}  // namespace gpuwhy::report
