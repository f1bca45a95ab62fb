// Follows pauses and the program's ranges, and so knows what is in view and what each call is
// inside.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "format/records.hpp"
#include "model/track/caller.hpp"
#include "model/track/timeline.hpp"

namespace gpuwhy::model {

class Scope {
 public:
  Scope(Process& process, const View& view, Timeline& timeline);

  void add(const format::Steer& record, uint64_t time_ns);
  void add(uint32_t lane, const format::Marker& record, uint64_t time_ns);
  // The ranges of the lane's last thread end.
  void start_thread(uint32_t lane, uint32_t thread, uint64_t time_ns);
  void start_afresh(uint64_t time_ns);
  void finish(uint64_t time_ns);

  [[nodiscard]] bool is_paused() const { return paused_; }
  ContextId context_of(uint32_t lane) {
    if (lane >= lanes_.size() || lanes_[lane].version != version_) refresh(lane);
    return lanes_[lane].context;
  }
  // Indexes among the profile's ranges, the one that was opened last at the end.
  [[nodiscard]] const std::vector<uint32_t>& ranges_in(ContextId context) const {
    return contexts_[static_cast<size_t>(context)];
  }

 private:
  friend struct Stored;

  struct Open {
    uint32_t range = 0;
    uint32_t lane = 0;
    uint64_t start_ns = 0;  // on the clock that stops while paused
    bool began_paused = false;
    bool is_in_chosen = false;
    bool is_recursive = false;
    uint64_t real_start_ns = 0;
    uint32_t thread = 0;
    std::optional<uint32_t> depth;
    bool is_chosen = false;
  };
  struct Lane {
    std::vector<Open> pushed;
    uint32_t thread = 0;
    uint64_t version = 0;
    ContextId context{};
  };

  uint32_t range_for(const format::Marker& record);
  Open open(uint32_t lane, const format::Marker& record, uint64_t time_ns);
  void close(const Open& open, uint64_t time_ns);
  void end_thread(uint32_t lane, uint64_t time_ns);
  void pop(uint32_t lane, std::string_view domain, uint64_t time_ns);
  [[nodiscard]] std::vector<uint32_t> open_around(uint32_t lane) const;
  [[nodiscard]] bool includes_chosen(const std::vector<uint32_t>& ranges) const;
  void refresh(uint32_t lane);
  void changed(uint64_t time_ns);
  [[nodiscard]] uint64_t clock_at(uint64_t time_ns) const {
    return (paused_ ? paused_since_ns_ : time_ns) - profile_.paused_ns;
  }

  Process& process_;
  Profile& profile_;
  const View& view_;
  Timeline& timeline_;
  bool paused_ = false;
  uint64_t paused_since_ns_ = 0;
  uint64_t chosen_open_ = 0;
  uint64_t version_ = 1;
  std::vector<Lane> lanes_;
  std::map<uint64_t, Open> started_;  // by the order of their starts
  std::unordered_map<uint64_t, uint64_t> started_ids_;
  std::map<std::tuple<std::string, std::string, bool>, uint32_t, std::less<>> range_ids_;
  std::map<std::vector<uint32_t>, ContextId> context_ids_;
  std::vector<std::vector<uint32_t>> contexts_;
};

}  // namespace gpuwhy::model
