// Decodes a code object's line table. PyCode_Addr2Line would, but some versions take a lock in it.
#pragma once

#include <cstdint>
#include <span>

namespace gpuwhy::collect::python {

// The line of the instruction at that byte offset. For one that has none, the line before it.
uint32_t line_at(unsigned minor_version, std::span<const uint8_t> table, int first_line,
                 uint32_t offset);

}  // namespace gpuwhy::collect::python
