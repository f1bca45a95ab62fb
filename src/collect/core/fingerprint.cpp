#include "collect/core/fingerprint.hpp"

#define XXH_INLINE_ALL
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <bit>
#include <cerrno>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect {
namespace {

constexpr uint64_t kMinBytes =
    uint64_t{32} * 1024;  // a smaller copy costs about as much as a sample
constexpr size_t kPieces = 16;
constexpr size_t kPieceBytes = 64;

// How often in a row each target has been sent the same sample. A collision only delays a check.
struct Streak {
  std::atomic<uint64_t> sample_hash;
  std::atomic<uint32_t> repeats;
};
constinit std::array<Streak, 256> g_streaks{};

// A sample misses a change to a few elements. So repeats 1 and 2, 8 and 9, 64 and 65 and so on are
// read whole, which shows a change that happens every time.
bool is_due_for_check(uint64_t target, uint64_t sample_hash) {
  Streak& streak = g_streaks[(target * 0x9e3779b97f4a7c15U) >> 56U];
  if (streak.sample_hash.exchange(sample_hash) != sample_hash) {
    streak.repeats = 0;
    return false;
  }
  const auto is_power_of_8 = [](uint32_t n) {
    return std::has_single_bit(n) && std::countr_zero(n) % 3 == 0;
  };
  const uint32_t repeats = ++streak.repeats;
  return is_power_of_8(repeats) || is_power_of_8(repeats - 1);
}

}  // namespace

uint64_t hash_of(std::string_view bytes, uint64_t seed) {
  return std::max<uint64_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed), 1);
}

bool is_compared(uint64_t bytes) {
  return bytes >= kMinBytes && settings().compare != format::CompareMode::kOff && is_collecting();
}

// The first and last bytes, and others at steps that no array's rows are likely to match.
uint64_t sample_hash_of(const HostData& data) {
  std::array<char, kPieces * kPieceBytes> sample{};
  std::array<iovec, kPieces> pieces{};
  for (size_t i = 0; i < kPieces; ++i) {
    const uint64_t offset = (data.bytes - kPieceBytes) * i / (kPieces - 1);
    pieces[i] = {const_cast<char*>(static_cast<const char*>(data.address)) + offset, kPieceBytes};
    if (!data.may_be_unreadable) memcpy(&sample[i * kPieceBytes], pieces[i].iov_base, kPieceBytes);
  }
  if (const iovec copy{sample.data(), sample.size()}; data.may_be_unreadable) {
    const int saved_errno = errno;
    const ssize_t bytes = process_vm_readv(getpid(), &copy, 1, pieces.data(), kPieces, 0);
    errno = saved_errno;
    if (bytes != static_cast<ssize_t>(sample.size())) return 0;
  }
  return hash_of({sample.data(), sample.size()}, data.bytes);
}

std::optional<format::Upload> describe_upload(const HostData& data, format::Handle target,
                                              uint64_t offset) {
  if (!is_compared(data.bytes)) return std::nullopt;
  format::Upload upload{offset, sample_hash_of(data)};
  if (upload.sample_hash == 0) return std::nullopt;
  if (settings().compare == format::CompareMode::kAll ||
      is_due_for_check(format::address_of(target) + offset, upload.sample_hash)) {
    upload.whole_hash = hash_of(bytes_at(data.address, data.bytes));
  }
  return upload;
}

}  // namespace gpuwhy::collect
