#include <gtest/gtest.h>

#include "model/symbols/code_owner.hpp"
#include "support/program.hpp"

namespace gpuwhy::model {
namespace {

class HistoryTest : public testing::Test {
 protected:
  Summary summary_;
  StackTable stacks_;
  const History& history_ = summary_.process.history;
  Beats beats_{summary_.process.beats, summary_.live.walks, stacks_};
  Ledger ledger_{summary_.process.history, summary_.live.epochs, beats_, stacks_};
  HoldingId id_ = ledger_.holding_for(StackId{}, ObjectKind::kNone);
};

TEST_F(HistoryTest, StaysSmallAndKeepsTheExtremes) {
  for (uint64_t step = 1; step <= 1'000'000; ++step) {
    ledger_.advance_to(step * 10'000);
    ++ledger_.now().commands;
    ledger_.acquire(id_, 1, 1);
    if (step != 123'456) continue;
    ledger_.acquire(id_, 5'000'000, 1);
    ledger_.give_back(id_, 5'000'000, 1);
  }
  EXPECT_GE(history_.epochs.size(), 64U);
  EXPECT_LE(history_.epochs.size(), 512U);
  const auto& levels = history_[id_].levels;
  EXPECT_EQ(levels.back().last, 1'000'000);
  EXPECT_EQ(std::count_if(levels.begin(), levels.end(),
                          [](const Level& l) { return l.high > 5'000'000; }),
            1);
  const auto& marks = history_[id_].floor.marks;
  EXPECT_GE(marks.size(), Floor::kMostMarks / 2);
  EXPECT_LE(marks.size(), Floor::kMostMarks);
  EXPECT_EQ(marks.back().amount, 999'999);
}

TEST_F(HistoryTest, ARiseWithAFallInEachStepKeepsMarksThroughout) {
  constexpr uint64_t kSteps = 100'000;
  for (uint64_t step = 1; step <= kSteps; ++step) {
    ledger_.advance_to(step * 10'000);
    for (int block = 0; block < 4; ++block) {
      ++ledger_.now().commands;
      ledger_.acquire(id_, 1, 1);
    }
    ledger_.give_back(id_, 2, 2);
  }
  const auto& marks = history_[id_].floor.marks;
  EXPECT_LE(marks.size(), Floor::kMostMarks);
  for (size_t i = 1; i < marks.size(); ++i)
    EXPECT_LT(marks[i].amount - marks[i - 1].amount, 2 * kSteps / 16);
}

TEST_F(HistoryTest, EarlierWaitsForACoreDoNotShortenALaterPhase) {
  constexpr uint64_t kMs = 1'000'000;
  uint64_t time_ns = 100 * kMs;
  const auto sample = [&](uint64_t waited_ns) {
    ledger_.advance_to(time_ns += 10 * kMs);
    ledger_.note_cpu_time(time_ns, waited_ns);
    return ledger_.now().awake_ns;
  };
  const uint64_t first_ns = sample(50 * kMs);  // a wrapper's, before it called exec
  EXPECT_EQ(sample(55 * kMs), first_ns + 10 * kMs);
  EXPECT_EQ(sample(155 * kMs), first_ns + 15 * kMs);
  const uint64_t later_ns = sample(155 * kMs);
  EXPECT_EQ(sample(155 * kMs), later_ns + 10 * kMs);
}

TEST_F(HistoryTest, StartsWithNothingHeldThoughEpochsMerge) {
  for (uint64_t step = 0; step < 2000; ++step) {
    ledger_.advance_to(step);
    ledger_.acquire(id_, 1, 1);
    ++ledger_.now().commands;
  }
  EXPECT_EQ(history_.epochs.front().commands, 0U);
  EXPECT_EQ(history_[id_].levels.front().epoch, 1U);
}

TEST(Floor, ALastTemporaryOfAnotherStackIsNotKept) {
  Floor small;
  for (int step = 0; step < 100; ++step) {
    const auto at = static_cast<uint64_t>(step);
    small.before_acquiring({at, at, 1.0 * step, int64_t{1000} * step, 1.0 * step}, at);
    small.after_acquiring({at, at, step + 1.0, int64_t{1000} * (step + 1), step + 1.0});
  }
  Floor large;
  large.before_acquiring({100, 100}, 100);
  large.after_acquiring({100, 100, 1, 256'000'000, 1});
  EXPECT_EQ(Floor::sum_of({&small, &large}).top.amount, 256'100'000);
  large.after_giving_back({101, 101, 1});
  EXPECT_EQ(Floor::sum_of({&small, &large}).top.amount, 100'000);
}

TEST(WorkTimes, ALongGapGoesByAllTheTimesSinceTheyLastChanged) {
  WorkTimes times;
  const auto time = [&](uint64_t ns) {
    times.count_finished();
    times.add_time(ns);
  };
  for (int launch = 0; launch < 1025; ++launch) time(500'000);
  // No stratum holds a whole number of these rounds.
  for (uint64_t launch = 0; launch < 4000; ++launch) time(launch % 50 < 10 ? 9000 : 1000);
  times.count_finished(100'000);
  EXPECT_NEAR(static_cast<double>(times.total_ns() - times.measured_ns()), 260e6, 5e6);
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
  const Holding& mapping = program.run().processes[0].history.holdings.back();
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
