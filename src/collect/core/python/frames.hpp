// Reads the calling thread's Python frames from the interpreter's own structures. It needs no GIL:
// a thread's frames change only when that thread runs Python code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "format/records.hpp"

namespace gpuwhy::collect::python {

struct Frame {
  const char* code;
  uint32_t offset;  // in its bytecode
  bool is_entry;    // native code called it
};

// Show it each module as it first appears in a stack. It gives the notice to record if that module
// is an interpreter of an unknown version.
std::optional<format::Notice> consider_module(uint64_t start);
// Call it when code has been unloaded.
void forget_unloaded_interpreter();

// Innermost first. Returns how many it stored: none if the thread is not running Python.
size_t walk(std::span<Frame> frames);

// Equal for frames at one place in the source.
uint64_t identity_of(const Frame& frame);
// Its text is put in `buffer`.
format::ScriptFrame describe(const Frame& frame, std::span<char> buffer);

}  // namespace gpuwhy::collect::python
