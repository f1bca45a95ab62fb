#include "collect/cuda/gate.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "collect/core/patience.hpp"

namespace gpuwhy::collect::cuda {
namespace {

// Longer than any reading. A thread at the gate may hold a lock that CUPTI needs, as the dynamic
// loader's, so in the end it goes through, and the reading is lost.
constexpr uint64_t kLongestStayNs = 10'000'000'000;
// Several times the longest nap of a thread at the gate.
constexpr uint64_t kLongestYieldNs = 20'000'000;

// Waits that hold no lock, and questions that frameworks ask several times for each launch.
constexpr std::array<std::string_view, 9> kHarmless = {
    "Synchronize", "Query",        "cuCtxGet",    "cuDeviceGet",   "cuGet",
    "GetState",    "cuPointerGet", "IsCapturing", "GetCaptureInfo"};

// A thread counts itself in before it looks at the gate, and the closer does the reverse, so at
// least one of them sees the other.
constinit std::atomic<uint32_t> g_threads_inside{0};
constinit std::atomic<bool> g_closed{false};
constinit std::atomic<bool> g_forced{false};
constinit std::atomic<uint32_t> g_threads_waiting{0};
[[gnu::tls_model("initial-exec")]] constinit thread_local uint32_t t_depth = 0;

bool try_to_enter() {
  ++g_threads_inside;
  if (!g_closed) return true;
  --g_threads_inside;
  return false;
}

}  // namespace

bool is_gated(std::string_view function) {
  return std::none_of(kHarmless.begin(), kHarmless.end(), [&](std::string_view part) {
    return function.find(part) != std::string_view::npos;
  });
}

uint64_t enter_gate() {
  if (t_depth++ > 0 || try_to_enter()) return 0;
  const Patience patience;
  ++g_threads_waiting;
  while (g_closed || !try_to_enter()) {
    if (now_ns() - patience.start_ns() > kLongestStayNs) {
      ++g_threads_inside;
      g_forced = true;
      break;
    }
    patience.nap();
  }
  --g_threads_waiting;
  return now_ns() - patience.start_ns();
}

void leave_gate() {
  if (t_depth == 0) return;  // Tracing may have begun inside the call.
  if (--t_depth == 0) --g_threads_inside;
}

void close_gate() {
  // Readings that follow each other closely would never let the waiting threads in.
  const Patience patience;
  while (g_threads_waiting > 0 && now_ns() - patience.start_ns() < kLongestYieldNs) patience.nap();
  g_forced = false;
  g_closed = true;
}

void open_gate() { g_closed = false; }

bool is_alone_in_driver() { return g_threads_inside <= 1 && !g_forced; }

}  // namespace gpuwhy::collect::cuda
