#include "launch/disk_room.hpp"

#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace gpuwhy::launch {
namespace {

constexpr uint64_t kUnlimitedBytes = uint64_t{1} << 60U;

uint64_t quota_left(const format::Descriptor& file, unsigned kind, uint32_t id) {
  dqblk quota{};
  if (syscall(SYS_quotactl_fd, file.get(), QCMD(unsigned{Q_GETQUOTA}, kind), id, &quota) != 0) {
    return kUnlimitedBytes;
  }
  const uint64_t blocks = quota.dqb_bsoftlimit != 0 ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit;
  const uint64_t bytes = blocks * QIF_DQBLKSIZE;
  return blocks == 0 ? kUnlimitedBytes : bytes - std::min(bytes, quota.dqb_curspace);
}

}  // namespace

uint64_t free_bytes_beside(const format::Descriptor& file) {
  struct statvfs disk {};
  struct stat status {};
  if (fstatvfs(file.get(), &disk) != 0 || fstat(file.get(), &status) != 0) return kUnlimitedBytes;
  // Root may write the blocks that are kept from other users. Some file systems have no size.
  const uint64_t blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return std::min({disk.f_blocks != 0 ? blocks * disk.f_frsize : kUnlimitedBytes,
                   quota_left(file, USRQUOTA, status.st_uid),
                   quota_left(file, GRPQUOTA, status.st_gid)});
}

}  // namespace gpuwhy::launch
