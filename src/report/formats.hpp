#pragma once

#include <string>

#include "report/summary.hpp"
#include "report/terminal.hpp"

namespace gpuwhy::report {

struct TextOptions {
  Terminal terminal;
  bool everything = false;  // every row and every frame
};

std::string to_text(const Summary& summary, const TextOptions& options);
std::string to_json(const Summary& summary);
std::string to_csv(const Summary& summary);

}  // namespace gpuwhy::report
