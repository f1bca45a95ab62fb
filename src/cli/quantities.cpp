#include "cli/quantities.hpp"

#include <charconv>
#include <cmath>
#include <map>
#include <string>

namespace gpuwhy::cli {
namespace {

using Units = std::map<std::string, double>;

std::optional<double> parse(std::string_view text, const Units& units) {
  constexpr double kLargest = 1e18;
  double number = -1;
  std::string name(std::from_chars(text.begin(), text.end(), number).ptr, text.end());
  for (char& letter : name) letter = static_cast<char>(tolower(static_cast<unsigned char>(letter)));
  const auto unit = units.find(name);
  if (unit == units.end() || std::isnan(number) || number < 0 || number * unit->second > kLargest) {
    return std::nullopt;
  }
  return number * unit->second;
}

std::optional<uint64_t> rounded(std::optional<double> number) {
  return number ? std::optional(static_cast<uint64_t>(std::round(*number))) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> parse_time_ns(std::string_view text) {
  return rounded(
      parse(text, {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"m", 60e9}, {"h", 3600e9}}));
}

std::optional<uint64_t> parse_size_bytes(std::string_view text) {
  Units units = {{"", 1}, {"b", 1}};
  double power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    units[prefix] = units[prefix + "b"] = std::pow(1000, ++power);
    units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024, power);
  }
  return rounded(parse(text, units));
}

std::optional<uint64_t> parse_count(std::string_view text) {
  const auto number = parse(text, {{"", 1}});
  return number && *number == std::floor(*number) ? rounded(number) : std::nullopt;
}

std::optional<double> parse_share(std::string_view text) { return parse(text, {{"%", 0.01}}); }

}  // namespace gpuwhy::cli
