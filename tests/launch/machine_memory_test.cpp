#include "launch/machine_memory.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "support/scratch_folder.hpp"

namespace gpuwhy::launch {
namespace {

class MachineMemoryTest : public testing::Test {
 protected:
  void SetUp() override { write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"); }

  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    std::ofstream(root_.path() / name) << text;
  }
  uint64_t available_kib() { return MachineMemory(root_.path()).available_kib(); }

 private:
  test::ScratchFolder root_;
};

TEST_F(MachineMemoryTest, WithNoLimitItIsTheMachines) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(available_kib(), 8000U);
}

TEST_F(MachineMemoryTest, AParentGroupsLimitApplies) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/memory.max", "3072000\n");
  write("sys/fs/cgroup/job/memory.stat",
        "inactive_anon 5\nanon 1024000\nfile 2000000\ninactive_file 500000\nactive_file 1500000\n");
  write("sys/fs/cgroup/job/memory.current", "3024000\n");
  EXPECT_EQ(available_kib(), 2000U);
}

TEST_F(MachineMemoryTest, SharedAndPinnedMemoryDoNotGiveWay) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "4096000\n");
  write("sys/fs/cgroup/job/memory.stat",
        "anon 1024000\nfile 1124000\nkernel 1024000\nshmem 1024000\nactive_file 100000\n");
  write("sys/fs/cgroup/job/memory.current", "3172000\n");
  EXPECT_EQ(available_kib(), 1000U);
}

TEST_F(MachineMemoryTest, SoDoesAVersion1Limit) {
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2048000\n");
  write("sys/fs/cgroup/memory/job/memory.stat",
        "total_rss 512000\ntotal_shmem 512000\ntotal_inactive_file 7000\n");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1031000\n");
  EXPECT_EQ(available_kib(), 1000U);
}

}  // namespace
}  // namespace gpuwhy::launch
