// One target construct, from the entry of its call to the return.
//
//   Construct construct(entry);
//   construct.begin(record, [&](Recorder& recorder) { construct.append(recorder, map); });
//   real(arguments);
//   construct.end(TargetEnd::kOnDevice);
#pragma once

#include <utility>

#include "collect/core/api_call.hpp"
#include "collect/openmp/client.hpp"
#include "collect/openmp/host_changes.hpp"

namespace gpuwhy::collect::openmp {

using format::TargetBegin;
using format::TargetEnd;
using format::TargetMap;

class Construct {
 public:
  explicit Construct(const format::Function& function) : function_(function) {
    ++t_thread.api_depth;
  }
  explicit Construct(const Entry& entry) : Construct(entry.function) {}
  Construct(const Construct&) = delete;
  Construct& operator=(const Construct&) = delete;
  ~Construct() { leave_runtime(); }

  // For the rest of the call, the program's own code runs.
  void leave_runtime() { t_thread.api_depth -= std::exchange(in_runtime_, false) ? 1 : 0; }

  // `place` is Clang's text for `record.place`.
  void begin(TargetBegin record, const auto& append_maps, const char* place = nullptr) {
    if (Recorder recorder; recorder) {
      write_begin(recorder, record, place);
      append_maps(recorder);
    }
  }
  void append(Recorder& recorder, const TargetMap& map) { recorder.append(changes_.compare(map)); }
  void end(TargetEnd::Outcome outcome, bool is_api_call = true) const;

 private:
  static void write_begin(Recorder& recorder, TargetBegin record, const char* place);

  const format::Function& function_;
  uint64_t start_ns_ = enter_call();
  bool in_runtime_ = true;
  HostChanges changes_;
};

// Whether the runtime reaches its devices through a traced API, whose records then cover its
// memory. note_calls_since detects this from a call to that API inside the runtime call that began
// at `start_ns`.
bool is_device_traced();
void note_calls_since(uint64_t start_ns);

// Makes each place be defined again.
void forget_places();

}  // namespace gpuwhy::collect::openmp
