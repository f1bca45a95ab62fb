#include "format/chunk_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "format/error.hpp"

namespace gpuwhy::format {
namespace {

size_t read_at(const Descriptor& file, uint64_t offset, void* into, size_t bytes) {
  size_t done = 0;
  while (done < bytes) {
    const ssize_t got = pread(file.get(), static_cast<char*>(into) + done, bytes - done,
                              static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  return done;
}

std::optional<FileHeader> header_of(const Descriptor& file, const std::filesystem::path& path) {
  if (!file) throw Error(fmt::format("cannot read {}: {}", path.string(), strerror(errno)));
  FileHeader header{};
  if (read_at(file, 0, &header, sizeof header) != sizeof header || header.magic != kFileMagic) {
    return std::nullopt;
  }
  if (header.version > kVersion) {
    throw Error(fmt::format("{} has format version {}, and this gpuwhy reads up to {}: upgrade it",
                            path.string(), header.version, kVersion));
  }
  return header;
}

}  // namespace

std::optional<FileHeader> read_header(const std::filesystem::path& path) {
  return header_of(Descriptor(path.c_str(), O_RDONLY | O_NONBLOCK), path);
}

bool is_from_this_boot(const FileHeader& header) {
  static const auto this_boot = boot_id();
  return header.boot_id == this_boot;
}

bool is_running(const FileHeader& header) {
  return is_from_this_boot(header) && header.pid != 0 &&
         start_ticks_of(header.pid) == header.start_ticks;
}

void ChunkFile::FreeContext::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

ChunkFile::ChunkFile(const std::filesystem::path& path) : file_(path.c_str(), O_RDONLY) {
  const auto header = header_of(file_, path);
  struct stat status {};
  if (!header || fstat(file_.get(), &status) != 0) {
    throw Error(fmt::format("{} is not a gpuwhy recording", path.string()));
  }
  header_ = *header;
  size_bytes_ = static_cast<uint64_t>(status.st_size);
  is_cut_ = size_bytes_ < header_.committed_bytes;
  list_chunks();
}

bool ChunkFile::is_plausible(const ChunkHeader& chunk) const {
  if (chunk.magic != kChunkMagic || chunk.stored_bytes < sizeof chunk) return false;
  if (header_.packing == Packing::kZstd) {
    return chunk.used_bytes <= kMaxChunkBytes && chunk.stored_bytes <= 2 * kMaxChunkBytes;
  }
  return chunk.stored_bytes <= kMaxChunkBytes && chunk.stored_bytes % kBlockBytes == 0 &&
         chunk.used_bytes <= chunk.stored_bytes - sizeof chunk;
}

void ChunkFile::list_chunks() {
  const bool raw = header_.packing != Packing::kZstd;
  uint64_t offset = raw ? kBlockBytes : sizeof(FileHeader);
  ChunkHeader chunk{};
  std::map<uint32_t, uint32_t> seen_of_lane;
  while (offset < size_bytes_ && read_at(file_, offset, &chunk, sizeof chunk) == sizeof chunk) {
    if (raw && chunk.magic == 0) {  // reserved by a thread that has not yet begun it, or never did
      offset += kBlockBytes;
      continue;
    }
    if (!is_plausible(chunk)) {
      is_cut_ = true;
      return;
    }
    if (header_.version < 2) chunk.sequence = seen_of_lane[chunk.lane]++;
    // A header is not read in one step. Once it is sealed, its length is final.
    if (raw && chunk.sealed != 0) {
      read_at(file_, offset + offsetof(ChunkHeader, used_bytes), &chunk.used_bytes,
              sizeof chunk.used_bytes);
    }
    if (chunk.kind == ChunkKind::kRecords && is_plausible(chunk))
      chunks_.push_back({chunk, offset});
    offset += chunk.stored_bytes;
  }
}

bool ChunkFile::is_current(const Chunk& chunk) const {
  ChunkHeader now{};
  read_at(file_, chunk.offset, &now, sizeof now);
  return now.kind == ChunkKind::kRecords && now.lane == chunk.header.lane &&
         now.base_ns == chunk.header.base_ns &&
         (header_.version < 2 || now.sequence == chunk.header.sequence);
}

bool ChunkFile::load_raw(const Chunk& chunk, std::vector<uint8_t>& records) const {
  records.resize(chunk.header.used_bytes);
  records.resize(
      read_at(file_, chunk.offset + sizeof(ChunkHeader), records.data(), records.size()));
  const bool is_the_same = is_current(chunk);
  if (!is_the_same) records.clear();
  return is_the_same && records.size() == chunk.header.used_bytes;
}

bool ChunkFile::preload(std::span<const Chunk* const> chunks) {
  return header_.packing == Packing::kZstd ||
         std::all_of(chunks.begin(), chunks.end(), [&](const Chunk* chunk) {
           std::vector<uint8_t> records;
           return load_raw(*chunk, records) &&
                  preloaded_.try_emplace(chunk->offset, std::move(records)).second;
         });
}

bool ChunkFile::load(const Chunk& chunk, std::vector<uint8_t>& records) {
  if (auto held = preloaded_.extract(chunk.offset)) {
    records = std::move(held.mapped());
    return true;
  }
  if (header_.packing != Packing::kZstd) return load_raw(chunk, records);
  const uint64_t offset = chunk.offset + sizeof(ChunkHeader);
  compressed_.resize(chunk.header.stored_bytes - sizeof(ChunkHeader));
  compressed_.resize(read_at(file_, offset, compressed_.data(), compressed_.size()));
  return decompress(chunk.header.used_bytes, records);
}

// As a stream, since that yields the start of a frame whose end is missing.
bool ChunkFile::decompress(size_t expected_bytes, std::vector<uint8_t>& records) {
  if (!context_) context_.reset(ZSTD_createDCtx());
  ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
  records.resize(expected_bytes);
  ZSTD_inBuffer in{compressed_.data(), compressed_.size(), 0};
  ZSTD_outBuffer out{records.data(), records.size(), 0};
  const size_t left = ZSTD_decompressStream(context_.get(), &out, &in);
  records.resize(ZSTD_isError(left) != 0 ? 0 : out.pos);  // a wrong checksum taints all of it
  return left == 0 && records.size() == expected_bytes;
}

}  // namespace gpuwhy::format
