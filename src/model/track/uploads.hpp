// Remembers what each part of the device's memory was last sent, and so finds uploads that change
// nothing.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>

#include "model/track/work_log.hpp"

namespace gpuwhy::model {

class Uploads {
 public:
  Uploads(Process& process, const Objects& objects, WorkLog& log)
      : profile_(process.profile), objects_(objects), log_(log) {}

  struct Transfer {
    uint32_t source;  // in the log
    Handle from;
    Handle to;
    uint64_t bytes;
    bool blocks;
  };
  void note(const Transfer& transfer);
  // For the transfer that has just been noted.
  void add(const format::Upload& record);
  void start_afresh() { repeats_.clear(); }
  // After the log's.
  void finish();

 private:
  friend struct Stored;

  // A buffer and an offset, or no buffer and an address.
  using Place = std::pair<Handle, uint64_t>;
  struct Content {
    uint64_t bytes;
    format::Upload hashes;
    uint64_t writers;
  };

  [[nodiscard]] Place place_of(Handle memory, uint64_t offset) const;
  void forget(Place place, uint64_t bytes);
  void forget(Handle memory, uint64_t bytes);

  Profile& profile_;
  const Objects& objects_;
  WorkLog& log_;
  std::optional<Transfer> undescribed_;
  std::map<Place, Content> contents_;
  std::unordered_set<Handle> being_read_into_;
  std::map<uint32_t, RepeatedUploads> repeats_;  // by source
};

}  // namespace gpuwhy::model
