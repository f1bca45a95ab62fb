// The input is a checkpoint's state, which is given a good checksum, and a script to play after it.
//
//   input := the script's length (2 bytes), script, position, state
#include <random>

#include "fuzz/result.hpp"
#include "fuzz/script.hpp"
#include "fuzz/target.hpp"
#include "model/binary/elf_file.hpp"

namespace {

size_t state_offset_in(std::string_view input) {
  return sizeof(uint16_t) + gpuwhy::model::value_at<uint16_t>(input, 0).value_or(0);
}

}  // namespace

void gpuwhy::fuzz::take(std::string_view input) {
  const size_t offset = state_offset_in(input);
  if (offset + kPositionBytes > input.size()) return;
  const std::string_view script = input.substr(sizeof(uint16_t), offset - sizeof(uint16_t));
  Result(recording_of(script), checkpoint_of(input.substr(offset))).read(input.size());
}

// Most changes of length only break the coding, so this mostly puts one number in another's place.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::minstd_rand chance(seed);
  std::string input(reinterpret_cast<const char*>(data), size);
  const size_t offset = state_offset_in(input);
  if (offset >= size || chance() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);

  const auto is_last_digit = [](char digit) { return static_cast<uint8_t>(digit) < 0x80; };
  const auto any_byte = [&] { return input.begin() + offset + chance() % (size - offset); };
  // The table of functions is a long run of zeros.
  auto first = any_byte();
  for (int tries = 0; tries < 3 && std::count(first - 2, first + 1, '\0') == 3; ++tries) {
    first = any_byte();
  }
  const auto last = std::find_if(first, input.end() - 1, is_last_digit);
  std::array<uint8_t, gpuwhy::format::kMaxVarintBytes> digits{};
  const uint64_t number = chance() % 2 == 0 ? chance() % 20 : UINT64_MAX >> chance() % 64;
  input.replace(first, last + 1, digits.data(), gpuwhy::format::put_varint(digits.data(), number));
  return input.copy(reinterpret_cast<char*>(data), max_size);
}
