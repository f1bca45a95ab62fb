// Which level of a program's loops is taken for its step.
#include <gtest/gtest.h>

#include <random>

#include "diagnose/leaks.hpp"

namespace gpuwhy::test {
namespace {

class LoopsTest : public testing::Test {
 protected:
  void launch(uint32_t line, std::vector<uint32_t> callers = {}, uint64_t ns = 10'000) {
    program_.call_from(std::move(callers));
    program_.launch(Line{line});
    program_.pass_time(ns);
  }
  void read() {
    program_.call_from({});
    program_.read(Handle{8}, 64);
    program_.wait_for_all();
  }
  void network(uint32_t called_at) {
    repeat(24, [&](int) {
      launch(50, {40, called_at});
      launch(51, {41, called_at});
    });
  }
  // The line and the steps of each, the longest first.
  using Found = std::vector<std::pair<uint32_t, uint64_t>>;
  Found loops() {
    Found found;
    for (const model::Loop& loop : program_.run().processes[0].loops) {
      found.emplace_back(loop.site->line, loop.steps);
    }
    return found;
  }

  Program program_;
};

TEST_F(LoopsTest, StagesMakeOneStep) {
  repeat(600, [&](int) {
    repeat(2, [&](int) { launch(10); });
    read();
  });
  EXPECT_EQ(loops(), (Found{{10, 600}}));
}

TEST_F(LoopsTest, UploadsBetweenTheBuildsOfASetUpAreNoLoop) {
  repeat(13, [&](int upload) {
    program_.write(Handle{8}, 64);
    program_.pass_time(upload % 4 == 3 ? 300'000'000 : 100'000);
  });
  repeat(2000, [&](int) { launch(10); });
  EXPECT_EQ(loops(), (Found{{10, 2000}}));
}

TEST_F(LoopsTest, SteadyUploadsAreOne) {
  repeat(13, [&](int) {
    program_.write(Handle{8}, 64);
    program_.pass_time(100'000'000);
  });
  ASSERT_EQ(loops().size(), 1);
}

TEST_F(LoopsTest, SoAreManyWithPauses) {
  repeat(1000, [&](int upload) {
    program_.write(Handle{8}, 64);
    program_.pass_time(upload % 20 == 19 ? 60'000'000 : 100'000);
  });
  ASSERT_EQ(loops().size(), 1);
}

TEST_F(LoopsTest, OneLongLaunchFromAnotherLineDoesNotStandForTheUntimedSteps) {
  repeat(40, [&](int) { program_.launch_timed(Line{10}, 1000); });
  program_.wait_for_timed(Line{11});
  repeat(5000, [&](int) { launch(10); });
  program_.launch_timed(Line{20}, 1'000'000'000);
  program_.wait_for_timed(Line{21});
  EXPECT_NEAR(static_cast<double>(program_.run().processes[0].profile.split.kernel_ns), 1.005e9,
              1e6);
}

TEST_F(LoopsTest, WorkGoesOnAfterTheLastTimedCommand) {
  program_.launch_timed(Line{10}, 10'000);
  program_.wait_for_timed(Line{11});
  repeat(1000, [&](int) { launch(10, {}, 1'000'000); });
  program_.wait_for_all();
  program_.pass_time(5'000'000'000);
  EXPECT_NEAR(static_cast<double>(program_.run().processes[0].profile.working_ns), 1e9, 1e7);
}

TEST_F(LoopsTest, ACheckNowAndThenMakesNone) {
  repeat(5000, [&](int step) {
    launch(10);
    if (step % 100 == 99) read();
  });
  EXPECT_EQ(loops(), (Found{{10, 5000}}));
}

TEST_F(LoopsTest, AStepIsABatchAndNeitherALayerNorAnEpoch) {
  repeat(40, [&](int) {
    repeat(12, [&](int) {
      network(10);
      launch(11);
      read();
    });
    launch(20);
  });
  EXPECT_EQ(loops(), (Found{{10, 480}}));
}

TEST_F(LoopsTest, ValidationBetweenEpochsIsALoopOfItsOwn) {
  repeat(5, [&](int) {
    repeat(100, [&](int) {
      launch(10);
      launch(11);
    });
    repeat(30, [&](int) { launch(20); });
  });
  EXPECT_EQ(loops(), (Found{{10, 500}, {20, 150}}));
  EXPECT_NEAR(static_cast<double>(program_.run().processes[0].loops[0].total_ns), 10.2e6, 0.5e6);
}

TEST_F(LoopsTest, ACallThatSomeStepsBeginWithDoesNotCountThem) {
  std::mt19937 random(3);
  repeat(1000, [&](int step) {
    if (step == 0 || random() % 3 == 0) read();
    launch(10);
    launch(11);
  });
  ASSERT_EQ(loops().size(), 1U);
  EXPECT_EQ(loops()[0].second, 1000U);
}

TEST_F(LoopsTest, NorDoEitherOfTwoBranches) {
  std::mt19937 random(1);
  repeat(252, [&](int step) {
    const uint32_t branch = step == 0 || random() % 4 > 0 ? 10 : 20;
    for (uint32_t call = 0; call < 3; ++call) launch(branch + call);
    launch(30);
  });
  ASSERT_EQ(loops().size(), 1);
  EXPECT_EQ(loops()[0].second, 252);
}

TEST_F(LoopsTest, ACallInTheLastStepsMakesNoStages) {
  repeat(100, [&](int step) {
    launch(10);
    if (step >= 75) launch(11);
  });
  EXPECT_EQ(loops(), (Found{{10, 100}}));
}

TEST_F(LoopsTest, SlowFirstStepsAreTheWarmUp) {
  launch(5);
  program_.pass_time(1'000'000'000);
  repeat(10'000, [&](int step) { launch(10, {}, step < 3 ? 50'000'000 : 100'000); });
  const model::Loop& loop = program_.run().processes[0].loops.at(0);
  EXPECT_EQ(loop.warm_up_steps, 3U);
  EXPECT_NEAR(static_cast<double>(loop.median_step_ns), 100'000, 1000);
  EXPECT_NEAR(static_cast<double>(loop.start_ns), 1e9, 1e6);
}

TEST_F(LoopsTest, SlowKernelsInTheWarmUpDoNotMakeTheSteadyStepsBusy) {
  repeat(100, [&](int step) {
    program_.launch_timed(Line{10}, step < 2 ? 300'000'000 : 1'000'000);
    program_.wait_for_timed(Line{11});
    program_.pass_time(3'000'000);
  });
  const model::Loop& loop = program_.run().processes[0].loops.at(0);
  EXPECT_EQ(loop.warm_up_steps, 2);
  EXPECT_NEAR(static_cast<double>(loop.median_step_ns), 4e6, 1e4);
  EXPECT_NEAR(loop.device_busy, 0.25, 0.01);
}

TEST_F(LoopsTest, ALongKernelThatEveryStepHasStillCounts) {
  repeat(6, [&](int step) {
    program_.launch_timed(Line{10}, 10'000'000);
    program_.wait_for_timed(Line{11});
    program_.pass_time(step == 0 ? 100'000'000 : 10'000'000);
  });
  const model::Loop& loop = program_.run().processes[0].loops.at(0);
  EXPECT_EQ(loop.warm_up_steps, 1);
  EXPECT_NEAR(loop.device_busy, 0.5, 0.01);
}

TEST_F(LoopsTest, ASlowFirstKernelCountsIfTheSteadyStepsQueueBehindIt) {
  repeat(100, [&](int step) {
    program_.launch_timed(Line{10}, step == 0 ? 300'000'000 : 1'000'000);
    program_.pass_time(step == 0 ? 10'000'000 : 3'000'000);
  });
  program_.wait_for_timed(Line{11});
  EXPECT_NEAR(program_.run().processes[0].loops.at(0).device_busy, 1, 0.01);
}

TEST_F(LoopsTest, AFirstStepThatCompilesOnAnotherPathIsTheWarmUp) {
  const auto tune = [&] { launch(90, {}, 500'000'000); };
  repeat(128, [&](int step) {
    launch(10);
    if (step == 0) return tune();
    for (const uint32_t line : {11, 12, 13}) launch(line);
  });
  program_.pass_time(1'000'000'000);
  tune();
  const model::Loop& loop = program_.run().processes[0].loops.at(0);
  EXPECT_EQ(std::pair(loop.steps, loop.warm_up_steps), std::pair(uint64_t{128}, uint64_t{1}));
  EXPECT_NEAR(static_cast<double>(loop.end_ns - loop.start_ns), 505e6, 2e6);
}

class QueuedLoopTest : public LoopsTest {
 protected:
  // Kernels of 30 µs, which the host enqueues far faster than they run.
  void enqueue(int steps, uint64_t gap_ns) {
    repeat(steps, [&](int) { program_.launch_timed(Line{10}, 30'000, gap_ns); });
  }
  void expect_step(double step_ns) {
    const model::Loop& loop = program_.run().processes[0].loops.at(0);
    EXPECT_NEAR(static_cast<double>(loop.median_step_ns), step_ns, 1000);
    EXPECT_NEAR(loop.device_busy, 30'000 / step_ns, 0.02);
  }
};

TEST_F(QueuedLoopTest, TheGapsBetweenQueuedKernelsArePartOfTheStep) {
  enqueue(2000, 15'000);
  program_.wait_for_timed(Line{12});
  expect_step(45'000);
}

TEST_F(QueuedLoopTest, SoTheyAreIfAnotherKernelComesBeforeTheWait) {
  enqueue(2000, 15'000);
  program_.launch_timed(Line{11}, 20'000'000);
  program_.wait_for_timed(Line{12});
  expect_step(45'000);
}

TEST_F(QueuedLoopTest, AndIfTheHostWaitsOnlyNowAndThen) {
  repeat(10, [&](int) {
    enqueue(500, 15'000);
    program_.wait_for_timed(Line{12});
  });
  expect_step(45'000);
}

TEST_F(QueuedLoopTest, TheHostsWorkBeforeItWaitsIsNot) {
  enqueue(2000, 0);
  program_.pass_time(100'000'000);
  program_.wait_for_timed(Line{12});
  expect_step(30'000);
}

TEST_F(QueuedLoopTest, NorIsALaterWait) {
  enqueue(2000, 15'000);
  program_.wait_for_timed(Line{12});
  program_.launch_timed(Line{13}, 1000, 20'000'000);
  program_.wait_for_timed(Line{14});
  expect_step(45'000);
}

TEST_F(QueuedLoopTest, NorIsAKernelFromBeforeTheLoop) {
  program_.launch_timed(Line{5}, 50'000'000);
  enqueue(2000, 0);
  program_.wait_for_timed(Line{12});
  expect_step(30'000);
}

TEST_F(QueuedLoopTest, NorIsTheTimeInWhichTheDriverCompiles) {
  program_.launch_timed(Line{5}, 30'000);
  repeat(100,
         [&](int step) { program_.launch_timed(Line{10}, 30'000, step == 0 ? 300'000'000 : 0); });
  program_.wait_for_timed(Line{12});
  expect_step(30'000);
}

TEST_F(LoopsTest, LargeAllocationsShowALoopWithNoDeviceWork) {
  repeat(200, [&](int) {
    program_.free(program_.allocate(Line{10}, kMegabyte));
    program_.pass_time(1'000'000);
  });
  EXPECT_EQ(loops(), (Found{{10, 200}}));
}

}  // namespace
}  // namespace gpuwhy::test
