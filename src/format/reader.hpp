// Plays a recording back in time order, with one chunk for each lane in memory.
//
//   struct Counter {
//     void operator()(const Origin&, const Command&) { ++commands; }
//     void operator()(const Origin&, const auto&) {}
//   };
//   Reader(path).play(counter);
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "format/chunk_file.hpp"
#include "format/codec.hpp"
#include "format/records.hpp"

namespace gpuwhy::format {

struct Origin {
  uint32_t lane = 0;  // counted from 0, with no gaps
  uint64_t time_ns = 0;
};

// Played once, where the first lane of a cut recording breaks off. Other lanes may go on, but what
// they acquire may have been released in the part that is missing.
struct Gap {};

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path);

  [[nodiscard]] const FileHeader& header() const { return file_.header(); }
  // Final once the recording has been played.
  [[nodiscard]] bool is_cut() const { return file_.is_cut() || found_damage_; }

  // Called with the stored size of each chunk as it is loaded.
  void on_progress(std::function<void(uint64_t)> callback) { on_progress_ = std::move(callback); }

  template <class Visitor>
  void play(Visitor& visitor) {
    start();
    bool gap_played = false;
    while (Lane* lane = take_earliest()) {
      const uint64_t until_ns = waiting_.empty() ? UINT64_MAX : waiting_.front()->origin.time_ns;
      bool more = true;
      while (more && lane->origin.time_ns <= until_ns) {
        dispatch(*lane, visitor, AllRecords{});
        more = advance(*lane);
      }
      if (more) {
        put_back(lane);
      } else if (lane->breaks_off && !std::exchange(gap_played, true)) {
        visitor(lane->origin, Gap{});
      }
    }
  }

 private:
  struct Lane {
    Origin origin;
    std::vector<const Chunk*> chunks;
    size_t chunks_loaded = 0;
    bool breaks_off = false;
    std::vector<uint8_t> bytes;
    std::span<const uint8_t> unread;
    uint8_t tag = 0;
    std::span<const uint8_t> fields;
    CodecState codec;
  };

  template <class Visitor, class... Records>
  void dispatch(Lane& lane, Visitor& visitor, RecordList<Records...> /*records*/) {
    (void)((lane.tag == Records::kTag && (visit<Records>(lane, visitor), true)) || ...);
  }

  template <class Record, class Visitor>
  void visit(Lane& lane, Visitor& visitor) {
    Record record;
    Decoder decoder(lane.fields, lane.codec, list_storage_);
    Record::fields(record, decoder);
    visitor(lane.origin, record);
  }

  // Steps to the lane's next record, if it has one.
  bool advance(Lane& lane) {
    while (lane.unread.size() < 3 || !parse_prefix(lane)) {
      if (!load_next_chunk(lane)) return false;
    }
    return true;
  }

  bool parse_prefix(Lane& lane) {
    Decoder prefix(lane.unread.subspan(1), lane.codec, list_storage_);
    const uint64_t length = prefix.varint();
    if (length > prefix.rest().size()) return false;
    Decoder body(prefix.rest().first(length), lane.codec, list_storage_);
    lane.tag = lane.unread[0];
    lane.origin.time_ns += body.varint();
    lane.fields = body.rest();
    lane.unread = prefix.rest().subspan(length);
    return true;
  }

  void start();
  bool load_next_chunk(Lane& lane);
  Lane* take_earliest();
  void put_back(Lane* lane);
  static bool is_later(const Lane* a, const Lane* b);

  ChunkFile file_;
  bool found_damage_ = false;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<Lane*> waiting_;  // a heap, earliest on top
  std::vector<uint64_t> list_storage_;
  std::function<void(uint64_t)> on_progress_;
};

}  // namespace gpuwhy::format
