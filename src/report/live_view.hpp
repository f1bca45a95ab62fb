// The screen of gpuwhy top.
#pragma once

#include <map>
#include <string>

#include "report/page.hpp"
#include "report/summary.hpp"

namespace gpuwhy::report {

class LiveView {
 public:
  // Call it once for each summary: rates are measured from the one before.
  void take(const Summary& summary, uint64_t time_ns);
  // For the last summary that it took. It has at most that many rows.
  [[nodiscard]] std::string draw(const Summary& summary, const Terminal& terminal,
                                 size_t rows) const;

 private:
  struct Kernel {
    uint64_t calls = 0;
    uint64_t total_ns = 0;
    double calls_per_second = 0;
    double recent_share = 0;  // of the time since the summary before
  };

  void write_kernels(Page& page, const Summary& summary, size_t rows) const;

  std::map<std::pair<std::string, std::string>, Kernel> kernels_;  // by name and API
  uint64_t time_ns_ = 0;
  bool has_rates_ = false;
};

}  // namespace gpuwhy::report
