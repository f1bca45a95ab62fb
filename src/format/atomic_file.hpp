#pragma once

#include <cstdint>
#include <filesystem>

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
};

}  // namespace gpuwhy::format
