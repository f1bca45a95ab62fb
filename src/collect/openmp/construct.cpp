#include "collect/openmp/construct.hpp"

namespace gpuwhy::collect::openmp {
namespace {

constinit std::array<std::atomic<format::Handle>, 512> g_defined_places{};
constinit std::atomic<bool> g_is_device_traced{false};

}  // namespace

void Construct::write_begin(Recorder& recorder, TargetBegin record, const char* place) {
  const uint64_t time_ns = now_ns();
  auto& defined =
      g_defined_places[(format::address_of(record.place) / 8) % g_defined_places.size()];
  if (place != nullptr && defined.load(std::memory_order_relaxed) != record.place) {
    recorder.write(time_ns, format::TargetPlace{record.place, place});
    defined = record.place;
  }
  if (record.construct != format::Construct::kDataEnd)
    record.stack = recorder.stack(Variety::kMany);
  // After a tail call, the body's module is not on the stack, so it must be defined here.
  if (record.body != format::Handle::kNone)
    recorder.define_module_at(format::address_of(record.body));
  recorder.write(time_ns, record);
}

void Construct::end(TargetEnd::Outcome outcome, bool is_api_call) const {
  const uint64_t end_ns = now_ns();
  const bool has_inner_calls = t_thread.call_end_ns > start_ns_;
  if (in_runtime_) note_calls_since(start_ns_);
  leave_call(start_ns_, end_ns);
  changes_.remember();
  if (Recorder recorder; recorder) {
    if (is_api_call) {
      recorder.write(end_ns, format::Call{recorder.define(function_), end_ns - start_ns_});
    }
    // If the construct reached a traced API, that API has recorded its own failure.
    if (outcome == TargetEnd::kFailed && !has_inner_calls)
      append_failure(recorder, function_.role, {.error = "a status other than 0"});
    recorder.write(end_ns, TargetEnd{outcome});
  }
}

bool is_device_traced() { return g_is_device_traced.load(std::memory_order_relaxed); }

void note_calls_since(uint64_t start_ns) {
  if (t_thread.call_end_ns > start_ns) g_is_device_traced.store(true, std::memory_order_relaxed);
}

void forget_places() {
  for (auto& place : g_defined_places) place = format::Handle::kNone;
}

}  // namespace gpuwhy::collect::openmp
