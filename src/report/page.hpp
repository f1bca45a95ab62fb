// Lays text out for a terminal. Everything put on a page is made printable first, and no line is
// wider than the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/terminal.hpp"

namespace gpuwhy::report {

enum class Style : uint8_t { kPlain, kBold, kDim, kFault, kHint, kGood };

class Page {
 public:
  explicit Page(Terminal terminal) : terminal_(terminal) {}

  struct Span {
    std::string text;
    Style style = Style::kPlain;
  };
  using Row = std::vector<std::string>;

  // One line, cut to fit.
  void line(size_t indent, const std::vector<Span>& spans);
  // Wraps the text, with `lead` before its first line and, if there is room, `tag` at the right.
  void paragraph(size_t indent, const Span& lead, const Span& text, const std::string& tag = "");
  // The first row is the heading, and the first column the names. Columns are dropped from the
  // right until the names have room.
  void table(std::vector<Row> rows, size_t indent = 0);
  // At most one in a row, and none at the top.
  void blank_line();

  [[nodiscard]] const Terminal& terminal() const { return terminal_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::string shown(std::string_view text) const;

  Terminal terminal_;
  std::string text_;
};

}  // namespace gpuwhy::report
