#include "launch/disk_room.hpp"

#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace gpuwhy::launch {
namespace {

constexpr long kQuotactlFd = 443;  // from Linux 5.14

constexpr uint64_t kUnlimited = uint64_t{1} << 60U;

uint64_t left_under(uint64_t soft_limit, uint64_t hard_limit, uint64_t used) {
  const uint64_t limit = soft_limit != 0 ? soft_limit : hard_limit;
  return limit == 0 ? kUnlimited : limit - std::min(limit, used);
}

}  // namespace

DiskRoom room_beside(const format::Descriptor& file) {
  DiskRoom room{kUnlimited, kUnlimited};
  struct statvfs disk {};
  struct stat status {};
  if (fstatvfs(file.get(), &disk) != 0 || fstat(file.get(), &status) != 0) return room;
  // Root may write the blocks that are kept from other users. Some file systems have no size.
  if (disk.f_blocks != 0)
    room.bytes = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
  if (disk.f_files != 0) room.files = disk.f_favail;
  for (const auto& [kind, id] :
       {std::pair<unsigned, uint32_t>{USRQUOTA, status.st_uid}, {GRPQUOTA, status.st_gid}}) {
    dqblk quota{};
    if (syscall(kQuotactlFd, file.get(), QCMD(unsigned{Q_GETQUOTA}, kind), id, &quota) != 0)
      continue;
    room.bytes =
        std::min(room.bytes, left_under(quota.dqb_bsoftlimit * QIF_DQBLKSIZE,
                                        quota.dqb_bhardlimit * QIF_DQBLKSIZE, quota.dqb_curspace));
    room.files = std::min(
        room.files, left_under(quota.dqb_isoftlimit, quota.dqb_ihardlimit, quota.dqb_curinodes));
  }
  return room;
}

}  // namespace gpuwhy::launch
