// The list of every command. It is written as the run is read, since it can have millions of rows.
#pragma once

#include <functional>
#include <string>

#include "report/formats.hpp"

namespace gpuwhy::report {

class TraceWriter {
 public:
  TraceWriter(Format format, std::function<void(std::string_view)> print);

  void add(const model::TracedCommand& command);
  void finish();

 private:
  void add_text(const model::TracedCommand& command);

  Format format_;
  std::function<void(std::string_view)> print_;
  std::string unprinted_;
  uint64_t rows_ = 0;
  uint64_t process_start_ns_ = 0;
};

}  // namespace gpuwhy::report
