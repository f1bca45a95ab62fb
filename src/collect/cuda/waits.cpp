// The program's waits for the device: those that block, and loops that poll.
#include "collect/core/api_call.hpp"
#include "collect/cuda/calls.hpp"
#include "collect/cuda/contexts.hpp"
#include "collect/cuda/timing.hpp"

namespace gpuwhy::collect::cuda {
namespace {

// Consecutive queries of one event or stream, with no other call and no long gap between them.
struct Polling {
  uint64_t handle;
  uint64_t start_ns;
  uint64_t last_ns;
  uint64_t call_end_ns;  // of the thread's last other call
  uint64_t queries;
};
// Two queries can be two separate checks with work between them, as in CuPy's pool of pinned
// memory.
constexpr uint64_t kQueriesOfLoop = 3;
[[gnu::tls_model("initial-exec")]] constinit thread_local Polling t_polling{};

void record_wait(const Call& call, std::optional<format::StreamDone> done) {
  if (!call.succeeded()) return;
  call.record([&](Recorder& recorder) {
    recorder.append(format::Wait{call.stack()});
    // Each context has its own default streams, which the records do not distinguish.
    const bool is_default = done && done->stream <= handle_of(CU_STREAM_PER_THREAD);
    if (done && !(is_default && has_had_several_contexts())) recorder.append(*done);
  });
  collect_timings_now_and_then();
}

void on_stream_wait(const Call& call) {
  record_wait(call, format::StreamDone{handle_of(call.stream(call.as<CUstream>()))});
}

void on_context_wait(const Call& call) {
  record_wait(call, format::StreamDone{.is_every_stream = true});
}

void on_profiler_start(const Call& call) {
  if (call.succeeded()) steer(format::Collection::kOn);
}

void on_profiler_stop(const Call& call) {
  if (!call.succeeded()) return;
  call.record([](Recorder& /*recorder*/) {});
  steer(format::Collection::kPaused);
}

constexpr std::array kHandlers = {
    Handler{"cuStreamSynchronize", on_stream_wait}, Handler{"cuStreamQuery", on_stream_wait},
    Handler{"cuCtxSynchronize", on_context_wait},   Handler{"cuCtxSynchronize_v2", on_context_wait},
    Handler{"cuProfilerStart", on_profiler_start},  Handler{"cuProfilerStop", on_profiler_stop},
};

}  // namespace

std::span<const Handler> wait_handlers() { return kHandlers; }

void record_one_wait(const Call& call) { record_wait(call, std::nullopt); }

// A whole polling loop is recorded as one wait. A single query is not a wait, and frameworks make
// many.
int trace_query(const Binding& binding, void* function, const arch::Arguments& arguments) {
  enter_gate(binding.gating);
  const int status = arguments.pass_to(function);
  const uint64_t time_ns = now_ns();
  Polling& polling = t_polling;
  if (polling.handle != arguments[0] || polling.call_end_ns != t_thread.call_end_ns ||
      time_ns >= polling.last_ns + kLongGapNs) {
    // A thread that is kept off its core for a moment is still in its loop.
    const bool was_held_up = polling.queries >= kQueriesOfLoop && polling.handle == arguments[0] &&
                             polling.call_end_ns == t_thread.call_end_ns &&
                             time_ns - polling.last_ns < 8 * (polling.last_ns - polling.start_ns);
    if (!was_held_up) polling = {arguments[0], time_ns};
  }
  if (++polling.queries == kQueriesOfLoop && polling.start_ns >= t_thread.call_end_ns + kLongGapNs)
    record_gap(polling.start_ns);
  polling.last_ns = status == CUDA_ERROR_NOT_READY ? time_ns : 0;
  polling.call_end_ns = t_thread.call_end_ns;
  if (status != CUDA_ERROR_NOT_READY &&
      (std::exchange(polling.queries, 0) >= kQueriesOfLoop || status != 0)) {
    Call(binding, arguments).conclude(polling.start_ns, status);
  }
  leave_gate();
  return status;
}

}  // namespace gpuwhy::collect::cuda
