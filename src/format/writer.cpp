#include "format/writer.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "format/system.hpp"

namespace gpuwhy::format {
namespace {

// Storing to a mapped hole on a full disk raises SIGBUS, so the space is claimed first.
bool reserve(const Descriptor& file, uint64_t offset, uint64_t bytes) {
  rlimit limit{};  // Passing this limit raises SIGXFSZ, which would end the program.
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  long status = 0;
  do {
    status = syscall(SYS_fallocate, file.get(), 0, offset, bytes);
  } while (status != 0 && errno == EINTR);
  if (status == 0) return true;
  if (errno != EOPNOTSUPP && errno != ENOSYS) return false;

  static constexpr std::array<char, kBlockBytes> kZeros{};  // NFS 3 and Lustre come here.
  for (uint64_t done = 0; done < bytes;) {
    const size_t size = std::min<uint64_t>(kZeros.size(), bytes - done);
    const long wrote = syscall(SYS_pwrite64, file.get(), kZeros.data(), size, offset + done);
    if (wrote < 0 && errno != EINTR) return false;
    if (wrote > 0) done += static_cast<uint64_t>(wrote);
  }
  return true;
}

// A forked child must not write into its parent's recording.
void* map_for_this_process(const Descriptor& file, uint64_t offset, size_t bytes) {
  void* address = map_shared(file, offset, bytes);
  if (address != nullptr) madvise(address, bytes, MADV_DONTFORK);
  return address;
}

void raise_to(uint64_t& shared, uint64_t value) {
  const std::atomic_ref atomic(shared);
  uint64_t seen = atomic.load();
  while (seen < value && !atomic.compare_exchange_weak(seen, value)) {
  }
}

FileHeader header_for_this_process() {
  FileHeader header{};
  header.version = kVersion;
  header.pid = static_cast<uint32_t>(getpid());
  header.parent_pid = static_cast<uint32_t>(getppid());
  header.start_ticks = start_ticks_of(0).value_or(0);
  gethostname(header.host.data(), header.host.size() - 1);
  header.boot_id = boot_id();
  header.start_ns = now_ns();
  header.start_unix_ns = clock_ns(CLOCK_REALTIME);
  header.reserved_bytes = header.committed_bytes = kBlockBytes;
  return header;
}

}  // namespace

bool RecordingFile::create(const char* folder) {
  const FileHeader header = header_for_this_process();
  auto host = header.host;
  std::replace(host.begin(), host.end(), '/', '_');
  const int length = snprintf(path_.data(), path_.size(), "%s/%s-%u-%" PRIu64 "%s", folder,
                              host.data(), header.pid, header.start_unix_ns, kRawExtension);
  if (length < 0 || static_cast<size_t>(length) >= path_.size()) return false;

  // If the disk is full the file stays, empty, to show that a process went unrecorded.
  const Descriptor file(path(), O_RDWR | O_CREAT | O_EXCL);
  if (!file || !reserve(file, 0, kBlockBytes)) return false;
  fchmod(file.get(), S_IRUSR | S_IWUSR);  // whatever the program's umask, it must open again
  header_ = static_cast<FileHeader*>(map_for_this_process(file, 0, kBlockBytes));
  if (header_ == nullptr) return false;
  *header_ = header;
  std::atomic_thread_fence(std::memory_order_release);
  header_->magic = kFileMagic;
  return true;
}

bool RecordingFile::attach(const char* path) {
  const size_t length = strlen(path);
  const Descriptor file(path, O_RDWR);
  struct stat status {};
  if (length >= path_.size() || !file || fstat(file.get(), &status) != 0 ||
      static_cast<uint64_t>(status.st_size) < kBlockBytes) {
    return false;
  }
  memcpy(path_.data(), path, length + 1);
  header_ = static_cast<FileHeader*>(map_for_this_process(file, 0, kBlockBytes));
  if (header_ != nullptr && header_->magic != kFileMagic) close();
  std::atomic_thread_fence(std::memory_order_acquire);
  return header_ != nullptr;
}

void RecordingFile::close() {
  if (header_ != nullptr) unmap(header_, kBlockBytes);
  header_ = nullptr;
}

uint64_t RecordingFile::take_spare_chunk() const {
  for (uint64_t& place : spare_chunks()) {
    const std::atomic_ref spare(place);
    if (spare.load(std::memory_order_relaxed) == 0) continue;
    if (const uint64_t offset = spare.exchange(0)) return offset;
  }
  return 0;
}

ChunkHeader* RecordingFile::map_new_chunk(uint32_t bytes) const {
  if (stopped()) return nullptr;
  const Descriptor file(path(), O_RDWR);
  if (!file && (errno == EMFILE || errno == ENFILE || errno == EINTR)) return nullptr;
  if (file) {
    const uint64_t spare = bytes == kMaxChunkBytes ? take_spare_chunk() : 0;
    const uint64_t offset =
        spare != 0 ? spare : std::atomic_ref(header_->reserved_bytes).fetch_add(bytes);
    // A spare chunk has kept its first block, whose header leads a reader to the next chunk.
    const uint64_t kept_bytes = spare != 0 ? kBlockBytes : 0;
    if (reserve(file, offset + kept_bytes, bytes - kept_bytes)) {
      raise_to(header_->committed_bytes, offset + bytes);
      if (void* chunk = map_for_this_process(file, offset, bytes)) {
        madvise(chunk, bytes, MADV_POPULATE_WRITE);  // one fault and not 32, from Linux 5.14
        return static_cast<ChunkHeader*>(chunk);
      }
    }
  }
  // All lanes stop together. If one went on, its allocations would seem never to be freed.
  std::atomic_ref(header_->stop_errno).store(static_cast<uint32_t>(errno));
  return nullptr;
}

LaneWriter::LaneWriter(const RecordingFile& file)
    : file_(file), lane_(std::atomic_ref(file.header().lane_count)++) {}

LaneWriter::~LaneWriter() {
  if (chunk_ != nullptr) unmap(chunk_, mapped_bytes_);
}

void LaneWriter::widen_length(uint8_t* body, size_t length) {
  std::array<uint8_t, kMaxVarintBytes> digits{};
  uint8_t* digits_end = put_varint(digits.data(), length);
  uint8_t* moved = next_ + 1 + (digits_end - digits.data());
  memmove(moved, body, length);
  std::copy(digits.data(), digits_end, next_ + 1);
  next_ = moved + length;
}

bool LaneWriter::grow(size_t record_bytes, uint64_t time_ns) {
  // Chunks double, so that a thread with little to say costs one page.
  const size_t wanted = std::max(
      {size_t{kBlockBytes}, sizeof(ChunkHeader) + record_bytes, size_t{2} * mapped_bytes_});
  const auto bytes = static_cast<uint32_t>(std::min<size_t>(std::bit_ceil(wanted), kMaxChunkBytes));
  if (sizeof(ChunkHeader) + record_bytes > bytes) return false;
  const int saved_errno = errno;
  ChunkHeader* fresh = file_.map_new_chunk(bytes);
  if (fresh != nullptr) {
    last_ns_ = std::max(last_ns_, time_ns);
    fresh->stored_bytes = bytes;
    fresh->lane = lane_;
    fresh->base_ns = last_ns_;
    fresh->sequence = chunks_begun_++;
    fresh->used_bytes = 0;
    fresh->sealed = 0;
    std::atomic_ref(fresh->kind).store(ChunkKind::kRecords, std::memory_order_release);
    std::atomic_ref(fresh->magic).store(kChunkMagic, std::memory_order_release);
    if (chunk_ != nullptr) {
      std::atomic_ref(chunk_->sealed).store(1, std::memory_order_release);
      unmap(chunk_, mapped_bytes_);
    }
    chunk_ = fresh;
    mapped_bytes_ = bytes;
    next_ = reinterpret_cast<uint8_t*>(fresh + 1);
    end_ = reinterpret_cast<uint8_t*>(fresh) + bytes;
    codec_ = {};
  }
  errno = saved_errno;
  return fresh != nullptr;
}

}  // namespace gpuwhy::format
