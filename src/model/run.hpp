#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/process.hpp"
#include "model/result_folder.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {

// One or more results, read as one.
struct Run {
  struct Result {
    std::string path;
    Manifest manifest;
  };
  std::vector<Result> results;
  std::vector<Process> processes;
  StackTable stacks;
  // Recordings that hold nothing readable: the disk was full from their start, or they are damaged.
  size_t unreadable_recordings = 0;
  bool symbols_damaged = false;
  bool symbols_unsaved = false;
};

// Called with the share of the work that is done, from 0 to 1.
using ProgressCallback = std::function<void(double)>;

// Reads the results, and finishes any that nobody finished: it compresses the recordings of
// processes that have ended and saves their symbols. A folder that cannot be written is only read.
Run load_run(const std::vector<ResultFolder>& folders, const ProgressCallback& on_progress = {});

}  // namespace gpuwhy::model
