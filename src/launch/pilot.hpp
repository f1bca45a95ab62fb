// Pauses and resumes a run from outside its program: on time, and when `gpuwhy pause` or `resume`
// asks.
//
// A request is a file beside the recordings, which the run's own gpuwhy looks for. So it can come
// from any host that shares the folder.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "launch/environment.hpp"
#include "launch/monitor.hpp"

namespace gpuwhy::launch {

class Pilot {
 public:
  Pilot(const std::filesystem::path& recordings, const Settings& settings, uint64_t start_ns,
        Monitor& monitor);

  // Does what is due, and gives the time at which to call it again.
  uint64_t tend();

 private:
  void take_request();

  std::filesystem::path request_;
  Monitor& monitor_;
  std::optional<uint64_t> resume_ns_;
  std::optional<uint64_t> duration_ns_;  // until it starts to run
  std::optional<uint64_t> stop_ns_;
  uint64_t next_look_ns_ = 0;
};

// Takes folders of recordings, and waits until each has complied or a few seconds have passed.
// Gives how many did. Throws Error if a request cannot be written.
size_t request_steering(const std::vector<std::filesystem::path>& folders,
                        format::Collection state);

}  // namespace gpuwhy::launch
