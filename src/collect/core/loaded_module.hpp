#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <optional>

#include "format/records.hpp"

namespace gpuwhy::collect {

using PathBuffer = std::array<char, PATH_MAX>;

// The executable or library at an address. Its path, made absolute, may point into `buffer`.
// Takes no lock and does not allocate.
std::optional<format::Module> module_at(uint64_t address, PathBuffer& buffer);

// What the module at an address exports under that name, or null. Unlike dlsym, it takes no lock,
// does not allocate, and reaches a library that was loaded with RTLD_LOCAL.
void* symbol_in_module(uint64_t address, const char* name);

// The first such export of any loaded library but the collector. It takes the loader's lock.
void* symbol_in_any_module(const char* name);

std::string_view executable_path(PathBuffer& buffer);

// The name under which the collector was loaded, and its extent in memory.
struct OwnModule {
  const char* name;
  uint64_t start;
  uint64_t end;
};
OwnModule own_module();

}  // namespace gpuwhy::collect
