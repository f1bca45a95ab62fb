// The input is a jitdump file. Each of its words is then looked up as an address.
#include "model/symbols/jit_dump.hpp"

#include "fuzz/target.hpp"
#include "model/binary/elf_file.hpp"

void gpuwhy::fuzz::take(std::string_view input) {
  const model::JitDump dump(file_of(input));
  for (size_t at = 0; const auto address = model::value_at<uint64_t>(input, at); at += 4) {
    if (dump.places_at(*address).empty()) abort();
  }
}
