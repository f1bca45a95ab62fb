#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "format/system.hpp"

namespace gpuwhy::format {

inline constexpr const char* kUnfinishedExtension = ".part";

// A file that appears under its name whole or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write_at(uint64_t offset, const void* data, size_t bytes);
  void append(std::string_view bytes) {
    write_at(appended_bytes_, bytes.data(), bytes.size());
    appended_bytes_ += bytes.size();
  }
  [[nodiscard]] uint64_t appended_bytes() const { return appended_bytes_; }
  // The errno of the first failure so far, or 0.
  [[nodiscard]] int error() const { return error_; }
  // For a library that writes by name.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }
  // For a file that is about to be the only copy: a power cut then leaves it whole too.
  void sync();
  // False, with errno set, if this or any write failed.
  bool commit();
  // The same, but it fails with EEXIST if the name is taken.
  bool commit_as_new();

 private:
  bool publish(int (*give_name)(const char*, const char*));

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
  int error_ = 0;
  uint64_t appended_bytes_ = 0;
};

}  // namespace gpuwhy::format
