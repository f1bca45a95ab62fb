// The fixed parts of a recording: one header page, then chunks. docs/format.md is the reference.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuwhy::format {

// Raise it for a change that an older reader would misread. It skips unknown records, trailing
// fields and chunk kinds, so those need no new version, unless they hold handles or counters.
inline constexpr uint32_t kVersion = 2;

// Raw chunks start at multiples of this, so that each can be mapped by itself.
inline constexpr uint64_t kBlockBytes = 4096;
// Each busy thread keeps one chunk mapped: 64 of them add 8 MB to the program's RSS.
inline constexpr uint32_t kMaxChunkBytes = 128 * 1024;

inline constexpr std::array<char, 8> kFileMagic = {'G', 'P', 'U', 'W', 'H', 'Y', '\r', '\n'};
inline constexpr uint32_t kChunkMagic = 0x4b4e4843;  // "CHNK"

inline constexpr const char* kProcessesFolder = "processes";
inline constexpr const char* kRawExtension = ".rec";
inline constexpr const char* kPackedExtension = ".recz";
inline constexpr const char* kCheckpointExtension = ".checkpoint";

enum class Packing : uint32_t { kRaw, kZstd };

// The writers of one file, in the traced process and in the launcher, share this page.
// Fields marked "atomic" are reached through std::atomic_ref while the file is live.
struct FileHeader {
  std::array<char, 8> magic;
  uint32_t version;
  Packing packing;

  // Identity. A process that calls exec leaves one file for each program, alike but for start_ns.
  uint32_t pid;
  uint32_t parent_pid;
  uint64_t start_ticks;  // the kernel's start time: tells a process from a later one with its pid
  std::array<char, 72> host;
  std::array<char, 40> boot_id;

  // The clock anchor: one instant on CLOCK_MONOTONIC, which stamps records, and on CLOCK_REALTIME.
  uint64_t start_ns;
  uint64_t start_unix_ns;

  uint64_t reserved_bytes;   // atomic: where the next chunk goes
  uint64_t committed_bytes;  // atomic: a shorter file has been cut
  uint64_t dropped_records;  // atomic
  uint64_t collector_bytes;  // atomic: memory that the collector holds in the process
  uint32_t lane_count;       // atomic
  uint32_t stop_errno;       // atomic: why recording stopped early, or 0

  // Atomic. The first is a Steering, and the rest are zero.
  std::array<uint64_t, 40> control;
};
static_assert(sizeof(FileHeader) == 520);

// The first block of a live recording.
struct HeaderPage {
  FileHeader header;
  // Atomic. The offsets of dropped chunks of kMaxChunkBytes, which writers take before they extend
  // the file. The launcher fills the places that are 0.
  std::array<uint64_t, 256> spare_chunks;
};
static_assert(sizeof(HeaderPage) <= kBlockBytes);

enum class ChunkKind : uint16_t { kRecords, kDropped };

// A chunk belongs to one lane, a sequence of records in time order with one writer at a time.
struct ChunkHeader {
  uint32_t magic;         // atomic: written last
  uint32_t stored_bytes;  // from this header to the next
  uint32_t used_bytes;    // atomic: whole records after this header, before compression
  uint32_t lane;
  uint64_t base_ns;   // the first record's time counts from here
  uint32_t sequence;  // its place in the lane, from 0. In version 1, that is the file's order
  ChunkKind kind;     // atomic: a reader skips kinds that it does not know
  uint16_t sealed;    // atomic: the lane goes on in a later chunk
};
static_assert(sizeof(ChunkHeader) == 32);

}  // namespace gpuwhy::format
