// What libFuzzer calls. A target may end in an Error, which the user would be shown, and in nothing
// else: any other exception has no clear message.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "format/error.hpp"
#include "support/scratch_folder.hpp"

namespace gpuwhy::fuzz {

// Each target defines it.
void take(std::string_view input);

// The path of a scratch file with those bytes.
inline std::filesystem::path file_of(std::string_view bytes) {
  static const test::ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "input";
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace gpuwhy::fuzz

// NOLINTBEGIN(readability-identifier-naming,misc-definitions-in-headers)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  gpuwhy::fuzz::take({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const gpuwhy::Error&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming,misc-definitions-in-headers)
