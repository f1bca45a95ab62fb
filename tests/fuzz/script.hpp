// Records in a form that is short, and that a fuzzer can change without breaking what follows.
//
//   script := step...
//   step   := tag, length (1 byte), body
//
// A step is a record as a chunk holds it, or one of the two below. Any bytes are a script.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/codec.hpp"

namespace gpuwhy::fuzz {

// Its body is how many of the steps before it to play again, and how often. New handles and
// counters are coded as differences, so this makes loops, and leaks.
inline constexpr uint8_t kRepeat = 0xff;
// Its body is the lane that takes the next records.
inline constexpr uint8_t kSwitchLane = 0xfe;
inline constexpr size_t kMaxBodyBytes = 0x7f;

// Each lane of the recording starts with stacks in the slots from 1 up to this, whose code is in
// `saved_symbols`.
inline constexpr uint32_t kReadyStacks = 8;
inline constexpr uint64_t kStartUnixNs = 1'700'000'000'000'000'000;

// The bytes of a raw recording.
std::string recording_of(std::string_view script);
// The text of symbols.json.zst.
std::string saved_symbols();

// Changes, copies or removes one step. It has the terms of LLVMFuzzerCustomMutator.
using MutateBytes = size_t (*)(uint8_t* data, size_t size, size_t max_size);
size_t mutate_script(uint8_t* data, size_t size, size_t max_size, unsigned seed,
                     MutateBytes mutate);

class ScriptWriter {
 public:
  // A record that is too long for a step is left out.
  template <class Record>
  void add(const Record& record, uint64_t after_ns = 0) {
    format::Sizer sizer;
    Record::fields(record, sizer);
    std::vector<uint8_t> body(format::kMaxVarintBytes + sizer.bytes());
    format::CodecState codec = codec_;
    format::Encoder encoder(format::put_varint(body.data(), after_ns), codec);
    Record::fields(record, encoder);
    body.resize(encoder.end() - body.data());
    if (body.size() > kMaxBodyBytes) return;
    codec_ = codec;
    add_step(Record::kTag, {body.begin(), body.end()});
  }
  void add_step(uint8_t tag, const std::string& body) {
    script_ += std::string{static_cast<char>(tag), static_cast<char>(body.size())} + body;
  }

  [[nodiscard]] const std::string& script() const { return script_; }

 private:
  std::string script_;
  format::CodecState codec_;
};

}  // namespace gpuwhy::fuzz
