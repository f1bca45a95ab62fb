#include <gtest/gtest.h>

#include <random>

#include "model/symbols/code_owner.hpp"
#include "support/program.hpp"

namespace gpuwhy::model {
namespace {

TEST(History, StaysSmallAndKeepsTheExtremes) {
  History history;
  const HoldingId id = history.holding_for(StackId{}, ObjectKind::kNone);
  for (uint64_t step = 1; step <= 1'000'000; ++step) {
    history.advance_to(step * 10'000);
    ++history.now().commands;
    history.acquire(id, 1, 1);
    if (step != 123'456) continue;
    history.acquire(id, 5'000'000, 1);
    history.give_back(id, 5'000'000, 1);
  }
  EXPECT_GE(history.epochs().size(), 64U);
  EXPECT_LE(history.epochs().size(), 512U);
  const auto& levels = history[id].levels;
  EXPECT_EQ(levels.back().last, 1'000'000);
  EXPECT_EQ(std::count_if(levels.begin(), levels.end(),
                          [](const Level& l) { return l.high > 5'000'000; }),
            1);
}

TEST(History, StartsWithNothingHeldThoughEpochsMerge) {
  History history;
  const HoldingId id = history.holding_for(StackId{}, ObjectKind::kNone);
  for (uint64_t step = 0; step < 2000; ++step) {
    history.advance_to(step);
    history.acquire(id, 1, 1);
    ++history.now().commands;
  }
  EXPECT_EQ(history.epochs().front().commands, 0U);
  EXPECT_EQ(history[id].levels.front().epoch, 1U);
}

TEST(CommandPattern, FindsThePeriodDespiteStrayCommandsAndThreads) {
  CommandPattern pattern;
  std::mt19937 random(2);
  const std::array<uint32_t, 5> loop = {0, 0, 1, 0, 2};
  std::array<size_t, 3> positions{};
  for (int i = 0; i < 300'000; ++i) {
    const auto thread = static_cast<uint32_t>(random() % positions.size());
    pattern.add(thread, random() % 500 == 0 ? 3 : loop[positions[thread]++ % loop.size()]);
  }
  EXPECT_NEAR(pattern.loop_between(0, 300'000).commands_per_iteration.value_or(0), 5, 0.1);
}

TEST(CommandPattern, FindsNoneInRandomCommands) {
  CommandPattern pattern;
  std::mt19937 random(2);
  for (int i = 0; i < 5000; ++i) pattern.add(0, static_cast<uint32_t>(random() % 6));
  EXPECT_FALSE(pattern.loop_between(0, 5000).commands_per_iteration);
}

TEST(WorkTimes, APhaseThatIsTimedMoreDenselyDoesNotSkewTheTotal) {
  WorkTimes times;
  const auto run_phase = [&](int commands, int timed_every, uint64_t duration_ns) {
    for (int i = 1; i <= commands; ++i) {
      times.count_finished();
      if (i % timed_every == 0) times.add_time(duration_ns);
    }
  };
  run_phase(1 + 2048, 1, 1'000'000);  // the first is in no stratum
  EXPECT_EQ(times.total_ns(), 2'049'000'000U);
  run_phase(1'000'000, 50, 1000);
  EXPECT_NEAR(static_cast<double>(times.total_ns()), 3.049e9, 1e6);
}

TEST(HostMemory, UnmappingTheMiddleOfAMappingLeavesItsEnds) {
  test::Program program;
  const auto flags = static_cast<uint8_t>(format::HostAlloc::kMmap | format::HostAlloc::kOwnPages);
  program.record(
      format::HostAlloc{.address = Handle{0x10000000}, .bytes = 0x1000000, .flags = flags});
  program.record(format::HostUnmap{Handle{0x10400000}, 0x400000});
  program.record(format::HostUnmap{Handle{0x10f00000}, 0x800000});
  const Holding& mapping = program.run().processes[0].history.holdings().back();
  EXPECT_EQ(mapping.live(), 0xb00000);
  EXPECT_EQ(mapping.live_count, 2);
}

TEST(CodeOwner, OnlyTheUsersOwnLinesAreTheirs) {
  const auto owner = [](const char* file, const char* module) {
    return owner_of({"f", file, 1}, module);
  };
  EXPECT_EQ(owner("/home/u/sim.cpp", "/home/u/sim"), CodeOwner::kUser);
  EXPECT_EQ(owner("/opt/gcc/include/c++/13/bits/vector.tcc", "/home/u/sim"), CodeOwner::kOther);
  EXPECT_EQ(owner("/home/u/third_party/CL/opencl.hpp", "/home/u/sim"), CodeOwner::kOther);
  EXPECT_EQ(owner("/home/u/pocl/lib/CL/pocl_util.c", "/home/u/lib/libpocl.so.2"),
            CodeOwner::kRuntime);
  EXPECT_EQ(owner_of({"operator new(unsigned long)", "/home/u/new.cpp", 3}, "/home/u/sim"),
            CodeOwner::kSystem);
  EXPECT_EQ(owner_of({"main"}, "/home/u/sim"), CodeOwner::kOther);
}

}  // namespace
}  // namespace gpuwhy::model
