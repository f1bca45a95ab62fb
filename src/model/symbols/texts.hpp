#pragma once

#include <strings.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::model {

using Texts = std::initializer_list<std::string_view>;

inline bool starts_with_any(std::string_view text, Texts prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

inline bool contains_any(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return text.find(part) != std::string_view::npos; });
}

inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

// A line of Python without its comment, and short enough for std::regex, which recurses once for
// each character.
inline std::string code_in(std::string_view line) {
  constexpr size_t kLongestLine = 400;
  return std::string(line.substr(0, std::min(line.find('#'), kLongestLine)));
}

// A separator at the very end starts no empty part.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace gpuwhy::model
