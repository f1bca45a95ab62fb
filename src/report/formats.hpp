#pragma once

#include <string>

#include "report/summary.hpp"
#include "report/terminal.hpp"

namespace gpuwhy::report {

enum class Format : uint8_t { kText, kJson, kCsv, kHtml };

struct TextOptions {
  Terminal terminal;
  bool everything = false;  // every row and every frame
};

std::string to_text(const Summary& summary, const TextOptions& options);
std::string to_json(const Summary& summary);
std::string to_csv(const Summary& summary);
// Quoted if need be, and never a formula.
std::string csv_field(const std::string& raw);

}  // namespace gpuwhy::report
