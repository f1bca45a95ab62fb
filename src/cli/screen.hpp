// The whole terminal, for as long as this exists. It is put back on a signal too.
#pragma once

#include <cstdint>
#include <string>

namespace gpuwhy::cli {

class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  static size_t rows();
  // Each of its lines ends in a newline, and fits.
  static void show(const std::string& text);

  enum class Event : uint8_t { kTimeUp, kRedraw, kQuit };
  Event wait_until(uint64_t time_ns);

 private:
  bool reads_keys_;
};

}  // namespace gpuwhy::cli
