// Finds the words that may be pointers to memory that a device can use.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "format/vocabulary.hpp"

namespace gpuwhy::collect::cuda {

// The device can use these addresses from now on.
void note_addresses(format::Handle address, uint64_t bytes);

class PointerList {
 public:
  void scan(const void* data, size_t bytes);
  // Scans an upload for pointers. Reading one safely takes a system call, so only the first uploads
  // after an allocation are scanned. Those are where a program hands its kernels a table of
  // pointers.
  void scan_upload(uint64_t address, size_t bytes);
  // Scans a kernel's next argument.
  void scan_argument(const void* data, size_t bytes);
  void mark_incomplete() { incomplete_ = true; }

  [[nodiscard]] std::span<const uint64_t> pointers() const { return {pointers_.data(), count_}; }
  [[nodiscard]] bool is_incomplete() const { return incomplete_; }
  // As format::StreamCommand has them.
  [[nodiscard]] uint64_t arguments() const { return has_word_ ? arguments_ : 0; }

 private:
  uint64_t arguments_ = 1;
  bool has_word_ = false;
  std::array<uint64_t, 64> pointers_;
  size_t count_ = 0;
  bool incomplete_ = false;
};

}  // namespace gpuwhy::collect::cuda
