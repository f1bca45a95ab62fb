#include "format/pack.hpp"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "format/atomic_file.hpp"
#include "format/chunk_file.hpp"

namespace gpuwhy::format {
namespace {

constexpr int kLevel = 1;  // higher levels gain little on timestamps, which are most of the entropy
// A cut in a packed recording loses the piece that it falls in.
constexpr size_t kPieceBytes = size_t{16} * 1024;

class Compressor {
 public:
  Compressor() {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  // Empty on failure.
  std::span<const uint8_t> compress(const std::vector<uint8_t>& records) {
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), records.size());
    ZSTD_outBuffer out{frame_.data(), frame_.size(), 0};
    ZSTD_inBuffer in{records.data(), 0, 0};
    do {
      in.size = std::min(records.size(), in.size + kPieceBytes);
      const auto action = in.size == records.size() ? ZSTD_e_end : ZSTD_e_flush;
      if (ZSTD_compressStream2(context_.get(), &out, &in, action) != 0) return {};
    } while (in.size < records.size());
    return {frame_.data(), out.pos};
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<uint8_t> frame_ = std::vector<uint8_t>(kMaxChunkBytes + kPieceBytes);
};

}  // namespace

bool pack(const std::filesystem::path& raw, const std::function<void(uint64_t)>& on_progress) {
  ChunkFile input(raw);
  if (input.is_cut() || input.header().packing != Packing::kRaw ||
      input.header().version != kVersion)
    return false;

  AtomicFile output(std::filesystem::path(raw).replace_extension(kPackedExtension));
  Compressor compressor;
  std::vector<uint8_t> records;
  uint64_t offset = sizeof(FileHeader);
  for (const Chunk& chunk : input.chunks()) {
    if (!input.load(chunk, records)) return false;
    const auto frame = compressor.compress(records);
    if (frame.empty()) return false;
    ChunkHeader packed = chunk.header;
    packed.stored_bytes = static_cast<uint32_t>(sizeof packed + frame.size());
    output.write_at(offset, &packed, sizeof packed);
    output.write_at(offset + sizeof packed, frame.data(), frame.size());
    offset += packed.stored_bytes;
    if (on_progress) on_progress(chunk.header.stored_bytes);
  }
  FileHeader header = input.header();
  header.packing = Packing::kZstd;
  header.reserved_bytes = header.committed_bytes = offset;
  output.write_at(0, &header, sizeof header);
  if (!output.commit()) return false;
  std::error_code ignored;  // a reader prefers the packed twin of a raw file
  std::filesystem::remove(raw, ignored);
  return true;
}

bool empty_out(const std::filesystem::path& packed) {
  FileHeader header = ChunkFile(packed).header();
  header.reserved_bytes = header.committed_bytes = sizeof header;
  AtomicFile output(packed);
  output.write_at(0, &header, sizeof header);
  return output.commit();
}

}  // namespace gpuwhy::format
