// Drops the chunks of a live recording that a checkpoint stands for, and hands their room back to
// its writers. So the file stops growing, on any file system.
#pragma once

#include <filesystem>
#include <vector>

#include "format/reader.hpp"
#include "format/writer.hpp"

namespace gpuwhy::format {

class Recycler {
 public:
  Recycler() = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() { file_.close(); }

  bool attach(const std::filesystem::path& path) { return file_.attach(path.c_str()); }
  [[nodiscard]] const FileHeader& header() const { return file_.header(); }

  // Throws Error if the recording is gone.
  void drop_before(const Positions& positions);
  // Call it often: the header has room to list only so many.
  void offer_spare_chunks();
  // The size of the chunks that have not been dropped.
  [[nodiscard]] uint64_t detail_bytes() const;

 private:
  RecordingFile file_;
  std::vector<uint64_t> unlisted_;  // spare chunks
  uint64_t retired_bytes_ = 0;      // dropped chunks that are too small to be used again
};

}  // namespace gpuwhy::format
