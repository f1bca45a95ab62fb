#include <gtest/gtest.h>

#include "support/program.hpp"

namespace gpuwhy::test {
namespace {

// Enqueues, with a driver that holds `bytes_each` for a command, and then waits.
void run_batch(Program& program, int commands, uint64_t bytes_each) {
  std::vector<Handle> blocks;
  for (int i = 0; i < commands; ++i) {
    if (bytes_each > 0) blocks.push_back(program.allocate(Line::kDriver, bytes_each));
    program.launch(i % 3 == 0 ? Line{7} : Line{8});
  }
  program.wait_for_all();
  for (const Handle block : blocks) program.free(block);
}

TEST(QueueBacklog, NamesTheLineWithMostPendingAndIsNoHostLeak) {
  Program program;
  run_batch(program, 50'000, 900);
  const auto findings = program.diagnose();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause, "pending-commands");
  EXPECT_EQ(program.line_of(findings[0].stack), 8U);
  EXPECT_EQ(number(findings[0], "peak_pending"), 50'000);
  EXPECT_EQ(number(findings[0], "bytes_per_command"), 912);  // with malloc's header
}

TEST(QueueBacklog, WhatIsFreedDuringTheBlockingReadThatEndsItStillCounts) {
  Program program;
  const Handle result = program.allocate(Line{2}, 64);
  std::vector<Handle> blocks;
  for (int i = 0; i < 50'000; ++i) {
    blocks.push_back(program.allocate(Line::kDriver, 900));
    program.launch();
  }
  blocks.resize(35'000);
  for (const Handle block : blocks) program.free(block);
  program.read(result, 64);
  const auto findings = program.diagnose();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(number(findings[0], "bytes_per_command"), 912);
}

TEST(QueueBacklog, CommandsThatHoldNoMemoryAreNoFault) {
  Program program;
  run_batch(program, 50'000, 0);
  EXPECT_TRUE(program.diagnose().empty());
}

TEST(QueueBacklog, BatchesThatTheProgramWaitsForAreNoFault) {
  Program program;
  for (int batch = 0; batch < 6; ++batch) run_batch(program, 20'000, 900);
  EXPECT_TRUE(program.diagnose().empty());
}

TEST(QueueBacklog, EarlierSmallBatchesDoNotExcuseALargeOne) {
  Program program;
  for (int batch = 0; batch < 20; ++batch) run_batch(program, 100, 900);
  run_batch(program, 30'000, 900);
  EXPECT_EQ(program.diagnose().size(), 1U);
}

std::vector<diagnose::Finding> release_after_launch(int steps_between_waits,
                                                    int earlier_batches = 0) {
  Program program;
  for (int batch = 0; batch < earlier_batches; ++batch) run_batch(program, 1000, 0);
  for (int step = 1; step <= 200; ++step) {
    const Handle scratch = program.create(Line{5}, ObjectKind::kBuffer, 4 * kMegabyte);
    program.bind(scratch);
    program.launch(Line{6});
    program.release(scratch);
    if (step % steps_between_waits == 0) program.wait_for_all();
  }
  return program.diagnose();
}

TEST(QueueBacklog, PendingCommandsHoldReleasedBuffers) {
  const auto findings = release_after_launch(200);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause, "deferred-release");
  EXPECT_EQ(number(findings[0], "held_bytes"), 800 * kMegabyte);
}

TEST(QueueBacklog, EarlierBatchesOfCommandsNeitherExcuseNorAccuseThem) {
  EXPECT_EQ(release_after_launch(200, 6).size(), 1U);
  EXPECT_TRUE(release_after_launch(16, 1).empty());
}

TEST(QueueBacklog, AFewReleasedBuffersAtATimeAreNoFault) {
  EXPECT_TRUE(release_after_launch(16).empty());
}

}  // namespace
}  // namespace gpuwhy::test
