#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace gpuwhy::model {

using Texts = std::initializer_list<std::string_view>;

inline bool starts_with_any(std::string_view text, Texts prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](auto prefix) { return text.starts_with(prefix); });
}

inline bool contains_any(std::string_view text, Texts parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](auto part) { return text.find(part) != std::string_view::npos; });
}

}  // namespace gpuwhy::model
