#pragma once

#include <string>

#include "format/vocabulary.hpp"

namespace gpuwhy::diagnose {

// What a notice of the collector's means for the processes called `who`.
struct NoticeText {
  std::string effect;
  std::string fix;  // may be empty
};
NoticeText explain_notice(format::NoticeKind kind, const std::string& who, const std::string& text);

}  // namespace gpuwhy::diagnose
