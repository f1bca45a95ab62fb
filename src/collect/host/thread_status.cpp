#include "collect/host/thread_status.hpp"

#include <sys/syscall.h>

#include <cstdio>
#include <cstdlib>

#include "format/system.hpp"

namespace gpuwhy::collect::host {
namespace {

using format::ThreadActivity;
using Buffer = std::array<char, 256>;

// The text ends in a NUL.
std::string_view read_file_of(uint32_t tid, const char* name, Buffer& buffer) {
  std::array<char, 64> path{};
  snprintf(path.data(), path.size(), "/proc/self/task/%u/%s", tid, name);
  buffer = {};
  return format::read_into(path.data(), std::span(buffer).first(buffer.size() - 1));
}

ThreadActivity activity_in(long call, std::span<const uint64_t> arguments) {
  switch (call) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause: return ThreadActivity::kSleeping;
    case SYS_select:
    case SYS_pselect6:
      return arguments[0] == 0 ? ThreadActivity::kSleeping : ThreadActivity::kPolling;
    case SYS_poll:
    case SYS_ppoll: return arguments[1] == 0 ? ThreadActivity::kSleeping : ThreadActivity::kPolling;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect: return ThreadActivity::kPolling;
    case -1:  // in no system call, so in a page fault
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_open:
    case SYS_openat:
    case SYS_stat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64: return ThreadActivity::kReading;
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync: return ThreadActivity::kWriting;
    case SYS_futex:
    case SYS_flock:
    case SYS_semtimedop: return ThreadActivity::kLocked;
    case SYS_wait4:
    case SYS_waitid: return ThreadActivity::kWaitingForChild;
    default: return ThreadActivity::kBlocked;
  }
}

}  // namespace

clockid_t cpu_clock_of(uint32_t tid) {
  constexpr uint32_t kOfOneThread = 6;  // as pthread_getcpuclockid makes it
  return static_cast<clockid_t>(~tid << 3U | kOfOneThread);
}

uint64_t cpu_ns_of(uint32_t tid) { return format::clock_ns(cpu_clock_of(tid)); }

uint64_t core_wait_ns_of(uint32_t tid) {
  Buffer buffer;
  const std::string_view times = read_file_of(tid, "schedstat", buffer);
  const size_t second = times.find(' ');
  return second != std::string_view::npos ? strtoull(&buffer[second], nullptr, 10) : 0;
}

// The file has "running", or the call's number, its arguments if it is a call, sp and pc.
std::optional<Blockage> blockage_of(uint32_t tid) {
  Buffer buffer;
  if (read_file_of(tid, "syscall", buffer).empty()) {  // as in gVisor
    const std::string_view stat = read_file_of(tid, "stat", buffer);
    const size_t end = stat.rfind(") ");
    const bool is_blocked =
        end != std::string_view::npos && (buffer[end + 2] == 'S' || buffer[end + 2] == 'D');
    return is_blocked ? std::optional(Blockage{ThreadActivity::kBlocked}) : std::nullopt;
  }
  char* next = nullptr;
  const long call = strtol(buffer.data(), &next, 10);
  std::array<uint64_t, 8> words{};
  size_t count = 0;
  while (count < words.size() && *next == ' ') words[count++] = strtoull(next, &next, 16);
  if (count < 2) return std::nullopt;
  return Blockage{activity_in(call, words), arch::Registers{words[count - 1], words[count - 2], 0}};
}

}  // namespace gpuwhy::collect::host
