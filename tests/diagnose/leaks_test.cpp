// What is said of a leak: its rate, its cause, and whose it is.
#include "diagnose/leaks.hpp"

namespace gpuwhy::test {
namespace {

TEST_F(LeakTest, LinearGrowthHasItsRateAndForecast) {
  loop(kSteps, [&](int) { allocate(); });
  const auto finding = only("host-leak", "host-code");
  EXPECT_EQ(text(finding, "growth"), "linear");
  EXPECT_NEAR(number(finding, "bytes_per_iteration"), kMegabyte, 1e3);
  EXPECT_NEAR(number(finding, "iterations_until_exhausted"), 10'000, 20);
  EXPECT_NEAR(number(finding, "ns_until_exhausted"), 10e9, 0.2e9);
}

// As when each of a wave of threads allocates before any of them has launched.
TEST_F(LeakTest, ALastBurstThatComesEarlyIsNoLevellingOff) {
  loop(512, [&](int step) {
    const bool is_at_once = step / 64 == 1 || step / 64 == 4 || step / 64 == 7;
    const int blocks = !is_at_once ? 1 : step % 64 == 0 ? 60 : step % 16 == 15 ? 1 : 0;
    repeat(blocks, [&](int) { allocate(100'000); });
  });
  only("host-leak", "host-code");
}

TEST_F(LeakTest, QuadraticGrowthHasItsLatestRate) {
  loop(kSteps, [&](int step) { allocate(1000 * static_cast<uint64_t>(step + 1)); });
  const auto finding = only("host-leak", "host-code");
  EXPECT_EQ(text(finding, "growth"), "quadratic");
  EXPECT_NEAR(number(finding, "bytes_per_iteration"), 1000 * kSteps, 1e4);
  EXPECT_NEAR(number(finding, "bytes_per_iteration_squared"), 1000, 20);
}

TEST_F(LeakTest, AnIterationIsOnePeriodOfTheCommands) {
  loop(kSteps, [&](int) {
    repeat(5, [&](int) { program_.launch(Line{3}); });
    program_.read(allocate(), kMegabyte);
  });
  const auto finding = only("host-leak", "readback");
  EXPECT_NEAR(number(finding, "commands_per_iteration"), 7, 0.01);
  EXPECT_NEAR(number(finding, "bytes_per_iteration"), kMegabyte, 1e4);
}

TEST_F(LeakTest, ACopyOfAStagedReadbackIsAReadback) {
  const Handle staging = program_.allocate(Line{4}, kMegabyte);
  loop(kSteps, [&](int) {
    program_.read(staging, kMegabyte);
    allocate(kMegabyte + 64);
  });
  only("host-leak", "readback");
}

TEST_F(LeakTest, ALeakBesideReadbacksOfAnotherSizeIsNot) {
  loop(kSteps, [&](int) {
    program_.read(Handle{8}, kMegabyte / 2);
    allocate();
  });
  only("host-leak", "host-code");
}

TEST_F(LeakTest, FreeingItAllAfterTheLoopIsStillALeak) {
  std::vector<Handle> kept;
  loop(kSteps, [&](int) { kept.push_back(allocate()); });
  for (const Handle block : kept) program_.free(block);
  EXPECT_NEAR(number(only("host-leak", "host-code"), "leaked_bytes"), kSteps * kMegabyte,
              kMegabyte);
}

TEST_F(LeakTest, ALeakIsFoundBetweenALongStartAndALongEnd) {
  program_.pass_time(100'000'000'000);
  loop(kSteps, [&](int) { allocate(); });
  program_.pass_time(100'000'000'000);
  only("host-leak", "host-code");
}

TEST_F(LeakTest, ALeakIsFoundUnderSawtoothAndAWarmUp) {
  repeat(300, [&](int) { allocate(); });
  std::vector<Handle> garbage;
  loop(2000, [&](int step) {
    allocate();
    garbage.push_back(allocate());
    if (step % 100 != 99) return;
    for (const Handle block : std::exchange(garbage, {})) program_.free(block);
  });
  EXPECT_NEAR(number(only("host-leak", "host-code"), "bytes_per_iteration"), kMegabyte,
              0.1 * kMegabyte);
}

TEST_F(LeakTest, AnInnerLoopThatTheLastRoundsLeaveOutHasStopped) {
  loop(14, [&](int round) {
    repeat(round < 8 ? 20 : 0, [&](int) {
      program_.create(kLine, ObjectKind::kSampler, 0);
      program_.launch(Line{21});
      program_.wait_for_all();
    });
  });
  EXPECT_EQ(verdicts(), "just-stopped");
}

TEST_F(LeakTest, ASlowReallocIsNoDip) {
  Handle block = allocate();
  loop(kSteps, [&](int step) {
    program_.record(format::HostFree{block, true});
    program_.pass_time(50'000'000);
    block = allocate(kMegabyte * static_cast<uint64_t>(step + 2));
  });
  EXPECT_NEAR(number(only("host-leak", "host-code"), "bytes_per_iteration"), kMegabyte, 1e4);
}

TEST_F(LeakTest, ALeakEveryFiftiethStepIsAveraged) {
  loop(1000, [&](int step) {
    if (step % 50 == 0) allocate(5 * kMegabyte);
  });
  EXPECT_NEAR(number(only("host-leak", "host-code"), "bytes_per_iteration"), 1e5, 1e4);
}

TEST_F(LeakTest, TheDriversOwnLeakIsToldAtTheCallThatCausesIt) {
  loop(kSteps, [&](int) { program_.allocate(Line::kDriver, kMegabyte); });
  const auto findings = program_.diagnose();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(text(findings[0], "owner"), "libpocl.so");
}

TEST_F(LeakTest, TheFewPendingCommandsOfALoopThatWaitsDoNotExcuseIt) {
  const Handle snapshot = program_.allocate(Line{4}, 64);
  repeat(20, [&](int) {
    repeat(50, [&](int) {
      program_.launch();
      program_.allocate(Line::kDriver, kMegabyte / 10);
      program_.pass_time(1'000'000);
    });
    program_.read(snapshot, 64);
    program_.wait_for_all();
  });
  const auto findings = program_.diagnose();
  ASSERT_FALSE(findings.empty());
  EXPECT_EQ(text(findings[0], "owner"), "libpocl.so");
}

TEST_F(LeakTest, TheDriversMemoryForLeakedEventsIsNotToldAgain) {
  loop(kSteps, [&](int) {
    program_.allocate(Line::kDriver, kMegabyte);
    program_.launch(kLine, true);
  });
  const auto finding = only("handle-leak", "event");
  EXPECT_EQ(number(finding, "live"), kSteps);
  EXPECT_NEAR(number(finding, "bytes_per_iteration"), kMegabyte, 0.05 * kMegabyte);
}

TEST_F(LeakTest, NorThatForLeakedBuffersWhileAnotherLineReleasesMore) {
  std::vector<Handle> inputs;
  repeat(kSteps,
         [&](int) { inputs.push_back(program_.create(Line{3}, ObjectKind::kBuffer, kMegabyte)); });
  program_.pass_time(10'000'000);
  loop(kSteps, [&](int step) {
    program_.bind(inputs[static_cast<size_t>(step)]);
    program_.step();
    program_.release(inputs[static_cast<size_t>(step)]);
    program_.allocate(Line::kDriver, kMegabyte);
    program_.create(kLine, ObjectKind::kSharedMemory, kMegabyte);
  });
  only("device-leak", "driver");
}

TEST_F(LeakTest, NorIsWhatItMapsForLeakedBuffersOfMuchLessSize) {
  loop(kSteps, [&](int) {
    program_.allocate(Line::kDriver, 2 * kMegabyte);
    program_.create(kLine, ObjectKind::kSharedMemory, kMegabyte / 4);
  });
  only("device-leak", "driver");
}

}  // namespace
}  // namespace gpuwhy::test
