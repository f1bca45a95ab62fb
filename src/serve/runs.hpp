// The programs that the browser starts, each under a `gpuwhy run` of its own.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "report/json_parts.hpp"

namespace gpuwhy::serve {

class Runs {
 public:
  Runs(std::filesystem::path gpuwhy, std::filesystem::path directory)
      : gpuwhy_(std::move(gpuwhy)), directory_(std::move(directory)) {}
  Runs(const Runs&) = delete;
  Runs& operator=(const Runs&) = delete;
  // Stops those that still run, which keep their results.
  ~Runs();

  // All of these throw Refusal. A run is known by the name of its result.
  std::string start(const report::Json& form);
  [[nodiscard]] report::Json list() const;
  // With its output from that byte on.
  [[nodiscard]] report::Json status(const std::string& name, uint64_t from);
  void steer(const std::string& name, const std::string& action);

 private:
  struct Run {
    std::string name;
    std::vector<std::string> command;
    pid_t pid = 0;
    bool paused = false;
    int stops = 0;
    std::optional<int> exit_status;
    std::string output;                                 // its end
    uint64_t output_bytes = 0;                          // in all
    std::vector<std::pair<uint64_t, uint64_t>> memory;  // elapsed time and resident bytes
    std::thread watcher;
  };

  Run& find(const std::string& name);
  [[nodiscard]] std::string claim_name() const;
  void watch(Run& run, int output);
  static void stop(Run& run);
  static report::Json summary_of(const Run& run);

  std::filesystem::path gpuwhy_;
  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::list<Run> runs_;
};

}  // namespace gpuwhy::serve
