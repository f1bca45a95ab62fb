// What gpuwhy/profile.h and the Python and Julia modules look up in a traced process. Programs that
// were built against any release call these, so they never change.
#include "collect/regions.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "collect/core/exec_hooks.hpp"
#include "collect/core/kernel_watch.hpp"
#include "collect/core/next_symbol.hpp"
#include "collect/cuda/cuda.hpp"
#include "collect/level_zero/level_zero.hpp"
#include "collect/markers/markers.hpp"
#include "collect/opencl/commands.hpp"
#include "collect/opencl/queue_table.hpp"

namespace gpuwhy::collect {
namespace {

using format::kRegionDomain;
using markers::Marker;

constinit SpinLock g_lock;
constinit uint64_t g_next_id = format::kFirstRegionId;
constinit uint32_t g_open_regions = 0;
constinit bool g_resumed = false;  // by the first of them

// A command's times are known only once it has ended.
void wait_for_devices() {
  opencl::await_all_queues();
  level_zero::await_all_queues();
  cuda::wait_for_times();
}

// Gives all that comes until the end, with three NULs after it; null if memory runs out.
char* read_all(int input) {
  constexpr size_t kPieceBytes = 16384;
  constexpr size_t kEndBytes = 3;
  char* text = nullptr;
  for (size_t size = 0;;) {
    auto* longer = static_cast<char*>(realloc(text, size + kPieceBytes + kEndBytes));
    if (longer == nullptr) {
      free(text);
      return nullptr;
    }
    text = longer;
    const ssize_t got = read(input, text + size, kPieceBytes);
    if (got > 0) {
      size += static_cast<size_t>(got);
    } else if (got == 0 || errno != EINTR) {
      memset(text + size, 0, kEndBytes);
      return text;
    }
  }
}

char* ask_gpuwhy(uint64_t id) {
  std::array<char, 24> digits{};
  snprintf(digits.data(), digits.size(), "%" PRIu64, id);
  const std::array<const char*, 5> arguments = {"gpuwhy", "sum-up-region", recording_path(),
                                                digits.data(), nullptr};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return nullptr;
  pid_t child = 0;
  const int error = spawn_gpuwhy(child, const_cast<char* const*>(arguments.data()), ends[1]);
  close(ends[1]);
  char* answer = error == 0 ? read_all(ends[0]) : nullptr;
  close(ends[0]);
  while (error == 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return answer;
}

}  // namespace

void unlock_regions_after_fork() { g_lock.unlock(); }

// Gives the region's id, or 0 if the process is not being recorded.
GPUWHY_EXPORT uint64_t gpuwhy_v1_begin(const char* name) {
  start_recording();
  if (!is_recording()) return 0;
  g_kernel_watch.forget_all();
  cuda::time_next_commands();
  const std::lock_guard guard(g_lock);
  if (g_open_regions++ == 0) g_resumed = false;
  if (!is_collecting()) {
    g_resumed = true;
    steer(format::Collection::kOn);
  }
  markers::mark(Marker::kStart, kRegionDomain, name != nullptr ? name : "region", g_next_id);
  return g_next_id++;
}

GPUWHY_EXPORT void gpuwhy_v1_end(uint64_t id) {
  const std::lock_guard guard(g_lock);
  if (id == 0 || g_open_regions == 0) return;
  markers::mark(Marker::kEnd, "", "", id);
  if (--g_open_regions == 0 && g_resumed) steer(format::Collection::kPaused);
}

// Gives three texts in a row, to be freed as one: the summary, its JSON, and a line of
// "CALLS NANOSECONDS NAME" for each kernel. If the second is empty, the first says why. Null if
// gpuwhy could not be started.
GPUWHY_EXPORT char* gpuwhy_v1_summary(uint64_t id) {
  const int saved_errno = errno;
  wait_for_devices();
  char* answer = ask_gpuwhy(id);
  errno = saved_errno;
  return answer;
}

GPUWHY_EXPORT void gpuwhy_v1_push(const char* name) {
  markers::mark(Marker::kPush, kRegionDomain, markers::text_of(name));
}

GPUWHY_EXPORT void gpuwhy_v1_pop() { markers::mark(Marker::kPop, kRegionDomain); }

}  // namespace gpuwhy::collect
