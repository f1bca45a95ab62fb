// The records that say how a program crashed. The rules at the top of records.hpp hold here too.
#pragma once

#include <cstdint>
#include <string_view>

#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// The process's first segmentation fault. It has a lane of its own.
struct HostFault {
  static constexpr uint8_t kTag = 61;
  // The processor does not report an address that lies outside every possible mapping.
  static constexpr uint64_t kUnknownAddress = UINT64_MAX;
  StackSlot stack{};
  uint64_t address = 0;
  bool has_handler = false;  // so the program may have gone on
  static void fields(auto& r, auto& io) { io(r.stack, r.address, r.has_handler); }
};

// Python is exiting after an exception that nothing caught.
struct ScriptError {
  static constexpr uint8_t kTag = 62;
  std::string_view message;  // only the kErrorPhrases in it, one on each line
  // One line for each frame, as Python prints it, the outermost first. Any worker's frames follow.
  std::string_view frames;
  static void fields(auto& r, auto& io) { io(r.message, r.frames); }
};

// The first assertion that failed in a kernel, as the driver printed it.
struct DeviceAssertion {
  static constexpr uint8_t kTag = 63;
  std::string_view text;
  static void fields(auto& r, auto& io) { io(r.text); }
};

}  // namespace gpuwhy::format
