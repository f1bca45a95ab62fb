// Samples the memory of every traced process from outside, and writes the samples into that
// process's own recording, as one more lane. They survive if gpuwhy is killed too.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "format/system.hpp"
#include "format/writer.hpp"
#include "launch/machine_memory.hpp"

namespace gpuwhy::launch {

class Monitor {
 public:
  explicit Monitor(std::filesystem::path recordings) : recordings_(std::move(recordings)) {}

  void sample();
  // For a child that has been reaped.
  void note_exit(uint32_t pid, const format::Exit& exit);
  // For every process, and for those that start later.
  void steer(format::Collection state, format::Steerer by);
  // When a process that is collecting now was last resumed.
  [[nodiscard]] std::optional<uint64_t> collecting_since_ns() const;
  // Of the processes that were running at the last sample.
  [[nodiscard]] std::set<uint32_t> pids() const;
  // The processor time that the processes now running have used.
  [[nodiscard]] uint64_t cpu_ns() const;

 private:
  class Joined {
   public:
    Joined() = default;
    Joined(const Joined&) = delete;
    Joined& operator=(const Joined&) = delete;
    ~Joined() { file_.close(); }

    bool join(const std::filesystem::path& path) { return file_.attach(path.c_str()); }
    [[nodiscard]] format::FileHeader& header() const { return file_.header(); }
    void write(const auto& record) {
      if (file_.stopped()) return;
      if (!writer_) writer_.emplace(file_);
      writer_->write(format::now_ns(), record);
    }

   private:
    format::RecordingFile file_;
    std::optional<format::LaneWriter> writer_;
  };

  void join_new_recordings();

  std::filesystem::path recordings_;
  MachineMemory machine_;
  std::set<std::string> seen_;
  std::map<uint32_t, std::unique_ptr<Joined>> by_pid_;  // the latest program of each process
};

}  // namespace gpuwhy::launch
