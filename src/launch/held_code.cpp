#include "launch/held_code.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <tuple>

#include "launch/held_files.hpp"
#include "model/symbols/code_owner.hpp"

namespace gpuwhy::launch {
namespace {

// A file that has been removed keeps its room on the disk for as long as it is open.
constexpr uint64_t kMostCodeFiles = 256;

auto mount_of(const char* path) {
  struct statx status {};
  statx(AT_FDCWD, path, 0, STATX_MNT_ID, &status);
  return std::tuple(status.stx_dev_major, status.stx_dev_minor, status.stx_mnt_id);
}

// An open file would make that fail.
bool may_be_unmounted(const std::string& path) {
  const auto mount = mount_of(path.c_str());
  return std::ranges::none_of(std::array{".", "/", "/tmp"},
                              [&](const char* lasting) { return mount_of(lasting) == mount; });
}

// There a file that is open only gets another name, and then its folder cannot be removed.
bool is_renamed_when_removed(const format::Descriptor& file) {
  struct statfs disk {};
  return fstatfs(file.get(), &disk) != 0 || disk.f_type == NFS_SUPER_MAGIC ||
         disk.f_type == FUSE_SUPER_MAGIC;
}

}  // namespace

void HeldCode::hold_for(uint32_t pid) {
  std::ifstream mappings(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(mappings, line);) {
    const size_t slash = line.find('/');
    if (slash == std::string::npos || line.find(" r-xp ") > slash) continue;
    const std::string path = line.substr(slash);
    if (model::is_installed_module(path) || model::is_installed_program(path)) continue;
    std::string skipped;
    uint64_t inode = 0;
    std::istringstream(line) >> skipped >> skipped >> skipped >> skipped >> inode;
    const std::lock_guard lock(mutex_);
    if (files_.contains({path, inode}) ||
        files_.size() >= std::min(kMostCodeFiles, open_file_limit() / 8) ||
        may_be_unmounted(path)) {
      continue;
    }
    format::Descriptor file(path.c_str(), O_RDONLY | O_NONBLOCK);
    if (file && !is_renamed_when_removed(file)) files_[{path, inode}] = std::move(file);
  }
}

model::EarlierFiles HeldCode::earlier_files() const {
  return [this](const std::string& path) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> paths;
    for (auto file = files_.lower_bound({path, 0});
         file != files_.end() && file->first.first == path; ++file) {
      paths.push_back(fmt::format("/proc/self/fd/{}", file->second.get()));
    }
    return paths;
  };
}

}  // namespace gpuwhy::launch
