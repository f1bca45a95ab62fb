// --keep: holds a result within a size while it is written. It analyses the oldest records, saves
// the state of that analysis as a checkpoint, and drops them.
//
// It has a thread of its own, so that signals and memory samples do not wait for it. The program
// never does either, so one that writes faster than it analyses passes the size for a while.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <thread>

#include "model/follower.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::launch {

class Keeper {
 public:
  Keeper(const model::ResultFolder& folder, uint64_t size_bytes);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  // Call it when the run has ended. Gives the most disk that the result was seen to take.
  uint64_t finish();

 private:
  struct Kept;
  struct Use {
    uint64_t detail_bytes = 0;  // in raw chunks that have not been dropped
    uint64_t packed_bytes = 0;
    uint64_t other_bytes = 0;

    [[nodiscard]] uint64_t bytes() const { return detail_bytes + packed_bytes + other_bytes; }
  };

  void work();
  uint64_t tend(bool is_last);
  Use measure();
  void make_room(const Use& use, bool is_last);
  void shorten_live(const std::vector<model::Recording>& live, uint64_t detail_bytes);
  void fold_ended(const model::Recording& recording);

  model::ResultFolder folder_;
  uint64_t size_bytes_;
  model::StackTable stacks_;
  model::View view_;
  std::map<std::filesystem::path, std::unique_ptr<Kept>> raw_;
  std::set<std::filesystem::path> folded_;  // packed recordings that cannot shrink further
  uint64_t next_effort_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  std::atomic<bool> is_ending_{false};
  std::thread thread_;
};

}  // namespace gpuwhy::launch
