// The recordings in a run's folders, and how each one's process stands.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "format/chunk_file.hpp"
#include "model/result_folder.hpp"

namespace gpuwhy::model {

struct Recording {
  std::filesystem::path path;
  format::FileHeader header;
  std::filesystem::path jit_dump;  // if the process left one
  // These four are its folder's.
  std::optional<uint32_t> rank;
  uint32_t job_size = 0;
  bool command_ended = false;
  bool may_lose_detail = false;  // to --keep
  bool replaced = false;         // by exec
  bool running = false;

  // Only this machine can tell that a process has ended, and a running one still writes.
  [[nodiscard]] bool should_pack() const {
    return header.packing == format::Packing::kRaw && !running && format::is_from_this_boot(header);
  }
  [[nodiscard]] bool may_run_elsewhere() const {
    return header.packing == format::Packing::kRaw && !command_ended && !replaced &&
           !format::is_from_this_boot(header);
  }
};

// In the order in which they began. `unreadable` is raised for each that has no header.
std::vector<Recording> list_recordings(const std::vector<ResultFolder>& folders,
                                       size_t& unreadable);

// Another gpuwhy may have packed it since it was listed.
std::filesystem::path current_name_of(std::filesystem::path path);

}  // namespace gpuwhy::model
