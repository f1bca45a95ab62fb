#include "format/liveness.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>

#include "format/system.hpp"

namespace gpuwhy::format {
namespace {

// For a file system without locks. /proc may hide a process that exists.
Liveness liveness_by_pid(const FileHeader& header) {
  if (!is_from_this_namespace(header)) return Liveness::kUnknown;
  if (start_ticks_of(header.pid) == header.start_ticks) return Liveness::kRunning;
  const bool is_gone = kill(static_cast<pid_t>(header.pid), 0) != 0 && errno == ESRCH;
  return is_gone ? Liveness::kEnded : Liveness::kUnknown;
}

}  // namespace

bool is_from_this_boot(const FileHeader& header) {
  static const auto this_boot = boot_id();
  return header.boot_id == this_boot;
}

bool is_from_this_namespace(const FileHeader& header) {
  static const uint64_t this_namespace = pid_namespace();
  return is_from_this_boot(header) && header.pid_namespace == this_namespace;
}

Liveness liveness_of(const std::filesystem::path& path, const FileHeader& header) {
  if (header.packing != Packing::kRaw) return Liveness::kEnded;
  if (header.is_locked == 0) return liveness_by_pid(header);
  const Descriptor file(path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file) return errno == ENOENT ? Liveness::kEnded : Liveness::kUnknown;
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? Liveness::kRunning : Liveness::kUnknown;
  }
  // Some network file systems keep their locks to one machine, or to one mount.
  struct stat status {};
  const bool sees_its_lock = is_from_this_boot(header) && fstat(file.get(), &status) == 0 &&
                             status.st_dev == header.device && status.st_ino == header.inode;
  return sees_its_lock ? Liveness::kEnded : Liveness::kUnknown;
}

}  // namespace gpuwhy::format
