#include "collect/core/python/line_table.hpp"

#include <algorithm>

namespace gpuwhy::collect::python {
namespace {

using Table = std::span<const uint8_t>;

// 3.9: pairs of the bytes to skip and the lines to add after them.
int lines_in_3_9(Table table, uint32_t offset) {
  int lines = 0;
  uint32_t start = 0;
  for (size_t at = 0; at + 1 < table.size() && (start += table[at]) <= offset; at += 2) {
    lines += static_cast<int8_t>(table[at + 1]);
  }
  return lines;
}

// 3.10: pairs of a range's length and the lines to add for it.
int lines_in_3_10(Table table, uint32_t offset) {
  constexpr uint8_t kNoLine = 0x80;
  int lines = 0;
  uint32_t end = 0;
  for (size_t at = 0; at + 1 < table.size() && end <= offset; at += 2) {
    end += table[at];
    if (table[at + 1] != kNoLine) lines += static_cast<int8_t>(table[at + 1]);
  }
  return lines;
}

int signed_number_at(Table table, size_t at) {
  uint32_t number = 0;
  for (unsigned shift = 0; at < table.size() && shift < 32; shift += 6) {
    number |= (table[at] & 0x3fU) << shift;
    if ((table[at++] & 0x40U) == 0) break;
  }
  const auto size = static_cast<int>(number >> 1U);
  return (number & 1U) != 0 ? -size : size;
}

// From 3.11: only the first byte of an entry has its top bit set. It holds a form and a length.
int lines_in_3_11(Table table, uint32_t offset) {
  int lines = 0;
  uint32_t end = 0;
  for (size_t at = 0; at < table.size() && end <= offset; ++at) {
    if (table[at] < 0x80) continue;
    end += 2 * ((table[at] & 7U) + 1);
    const int form = (table[at] >> 3U) & 15;
    if (form == 11 || form == 12) lines += form - 10;
    if (form == 13 || form == 14) lines += signed_number_at(table, at + 1);
  }
  return lines;
}

}  // namespace

uint32_t line_at(unsigned minor_version, Table table, int first_line, uint32_t offset) {
  const auto decode = minor_version == 9    ? lines_in_3_9
                      : minor_version == 10 ? lines_in_3_10
                                            : lines_in_3_11;
  return static_cast<uint32_t>(std::max(first_line + decode(table, offset), 1));
}

}  // namespace gpuwhy::collect::python
