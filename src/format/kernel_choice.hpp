// How a name that the user gives is matched with a kernel's, which may still be mangled.
#pragma once

#include <algorithm>
#include <string_view>

#include "format/environment.hpp"

namespace gpuwhy::format {

// Each part of "void ns::step<float>(int)" between its return type and its template's arguments
// must be in the kernel's name, in that order.
constexpr bool names_kernel(std::string_view given, std::string_view kernel) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  if (given.starts_with("void ")) given.remove_prefix(given.find(' ') + 1);
  if (given.ends_with("...")) given.remove_suffix(3);  // as a table has cut it
  while (!given.empty()) {
    if (given.starts_with(kUnnamed)) given.remove_prefix(kUnnamed.size());
    const size_t size = std::min(given.find_first_of(":<("), given.size());
    const size_t at = kernel.find({given.data(), size});
    if (at == std::string_view::npos) return false;
    kernel.remove_prefix(at + size);
    given.remove_prefix(size);
    if (!given.starts_with("::")) break;
    given.remove_prefix(2);
  }
  return true;
}

constexpr bool is_chosen_kernel(std::string_view choice, std::string_view kernel) {
  while (!choice.empty()) {
    const size_t size = std::min(choice.find('\n'), choice.size());
    const std::string_view name(choice.data(), size);
    if (name == kEveryKernel || names_kernel(name, kernel)) return true;
    choice.remove_prefix(std::min(size + 1, choice.size()));
  }
  return false;
}

}  // namespace gpuwhy::format
