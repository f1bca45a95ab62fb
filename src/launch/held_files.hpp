// Keeps every file of a live result open, so that a command which cleans its folder loses nothing.
//
// Once one has been removed, the run goes on in a refuge among the temporary files, where links
// through /proc lead to the open ones. Putting them back at once could make the command's own
// `rm -r` or `mkdir` fail, so they return when it has ended. Any thread may call these functions.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "format/system.hpp"
#include "model/result_folder.hpp"

namespace gpuwhy::launch {

struct HeldFile {
  format::Descriptor descriptor;
  std::filesystem::path place;   // in its stead, once that has been let go
  std::atomic<uint32_t> pid{0};  // of a recording's process, as this one knows it, if it has said

  // With a descriptor, it leads to the file for as long as this object lives, whatever has become
  // of its name.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] uint64_t disk_bytes() const;
};

uint64_t open_file_limit();

class HeldFiles {
 public:
  using Files = std::map<std::string, std::shared_ptr<HeldFile>>;  // by name

  explicit HeldFiles(const model::ResultFolder& home);

  // The result's own, or the refuge.
  [[nodiscard]] model::ResultFolder folder() const;
  [[nodiscard]] Files all() const;
  [[nodiscard]] std::shared_ptr<HeldFile> find(const std::string& name) const;

  // For a recording that a process has made.
  void hold(const std::string& name, format::Descriptor file, uint32_t pid);
  // Makes a file. Null if that cannot be done.
  std::shared_ptr<HeldFile> create(const std::string& name, uint32_t pid);
  // Finds the recordings whose processes could not say that they had made them.
  void hold_unannounced();
  // For a file that has been written into `folder`. False if it has gone already.
  bool hold_written(const std::filesystem::path& path);
  void remove(const std::string& name);
  // How many recordings have been held.
  [[nodiscard]] uint64_t recordings_seen() const;

  [[nodiscard]] uint64_t count() const;
  [[nodiscard]] uint64_t open_count() const { return open_files_; }
  // Closes the files that nothing is added to. A cleaning then loses them.
  void let_finished_go();

  // Moves to a refuge if a file has been removed, or the last refuge has.
  void check();
  // When the command has ended. It throws Error only if the files could not be saved anywhere.
  void bring_home(model::ResultFolder& home);

 private:
  void add(const std::string& name, format::Descriptor file, uint32_t pid);
  void erase(const std::string& name);
  void take_refuge();
  [[nodiscard]] const model::ResultFolder& current() const { return refuge_ ? *refuge_ : home_; }

  mutable std::mutex mutex_;
  model::ResultFolder home_;
  std::optional<model::ResultFolder> refuge_;
  Files files_;
  uint64_t recordings_seen_ = 0;
  std::atomic<uint64_t> open_files_{0};
};

}  // namespace gpuwhy::launch
