#include "model/whole_file.hpp"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>

#include "format/atomic_file.hpp"

namespace gpuwhy::model {

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

bool write_file(const std::filesystem::path& path, std::string_view bytes) {
  format::AtomicFile file(path);
  file.append(bytes);
  return file.commit();
}

std::string compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // nothing else can fail
  frame.resize(size);
  return frame;
}

// The size that a frame states may be the damaged part, so room is made only as it is filled.
std::optional<std::string> decompress(std::string_view frame) {
  constexpr uint64_t kLikelyRatio = 32;
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxWholeFileBytes) return std::nullopt;
  std::string bytes;
  for (uint64_t room = std::min<uint64_t>(size, kLikelyRatio * frame.size());;
       room = std::min(size, 2 * room)) {
    bytes.assign(room, '\0');
    const size_t got = ZSTD_decompress(bytes.data(), room, frame.data(), frame.size());
    if (got == size) return bytes;
    if (room == size || ZSTD_getErrorCode(got) != ZSTD_error_dstSize_tooSmall) return std::nullopt;
  }
}

}  // namespace gpuwhy::model
