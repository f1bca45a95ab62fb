// The input is a whole recording, raw or packed: its header, its chunks and their frames.
#include "format/pack.hpp"
#include "fuzz/result.hpp"
#include "fuzz/target.hpp"

void gpuwhy::fuzz::take(std::string_view input) {
  const Result result(input);
  result.read(input.size());
  format::pack(result.recording);
}
