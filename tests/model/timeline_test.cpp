#include "model/commands/timeline.hpp"

#include <gtest/gtest.h>

#include <random>

#include "support/program.hpp"

namespace gpuwhy::model {
namespace {

using Activity = Timeline::Activity;
using format::Marker;

TEST(Timeline, AgreesWithCountingEachMoment) {
  constexpr uint64_t kEndNs = 2000;
  std::mt19937_64 random(5);
  for (int round = 0; round < 50; ++round) {
    Profile profile;
    Live::Spans spans;
    Timeline timeline(profile, spans);
    timeline.set_in_view(0, true);
    std::vector<size_t> first(kEndNs, 4);
    for (int span = 0; span < 40; ++span) {
      const size_t activity = random() % 4;
      const uint64_t start_ns = random() % kEndNs;
      const uint64_t end_ns = std::min(kEndNs, start_ns + random() % 100);
      timeline.add(static_cast<Activity>(activity), start_ns, end_ns);
      for (uint64_t ns = start_ns; ns < end_ns; ++ns) first[ns] = std::min(first[ns], activity);
    }
    timeline.finish(kEndNs, 0, {});
    std::array<uint64_t, 5> counted{};
    for (const size_t activity : first) ++counted[activity];
    const TimeSplit& s = profile.split;
    EXPECT_EQ((std::array{s.kernel_ns, s.transfer_ns, s.build_ns, s.wait_ns, s.idle_ns}), counted);
  }
}

TEST(Timeline, AWaitThatOutlastsTheWindowIsStillAWait) {
  constexpr uint64_t kKernels = 400'000;
  Profile profile;
  Live::Spans spans;
  Timeline timeline(profile, spans);
  timeline.set_in_view(0, true);
  for (uint64_t i = 0; i < kKernels; ++i) timeline.add(Activity::kKernel, 10 * i, 10 * i + 7);
  timeline.add(Activity::kWait, 0, 10 * kKernels);
  timeline.finish(10 * kKernels, 0, {});
  EXPECT_EQ(profile.split.kernel_ns, 7 * kKernels);
  EXPECT_EQ(profile.split.wait_ns, 3 * kKernels);
}

TEST(Timeline, KernelsSideBySideCountOnce) {
  Profile profile;
  Live::Spans spans;
  Timeline timeline(profile, spans);
  for (int queue = 0; queue < 3; ++queue) timeline.add(Activity::kKernel, 100, 200);
  timeline.finish(300, 0, {});
  EXPECT_EQ(profile.split.elapsed_ns(), 100);
  EXPECT_EQ(profile.overlap, 3);
}

TEST(Timeline, AGapIsNotBlamedWhileTheDeviceHasWorkQueued) {
  constexpr uint64_t kMs = 1'000'000;
  Profile profile;
  profile.gaps.emplace_back();
  Live::Spans spans;
  Timeline timeline(profile, spans);
  timeline.set_in_view(0, true);
  timeline.add(Activity::kGap, 0, 20 * kMs);
  for (const uint64_t start_ns : {uint64_t{0}, 10 * kMs}) {
    timeline.note_start(0, start_ns, start_ns + 3 * kMs);
    timeline.add(Activity::kKernel, start_ns, start_ns + 3 * kMs);
  }
  timeline.finish(20 * kMs, 0, {});
  EXPECT_EQ(profile.split.idle_ns, 14 * kMs);
  EXPECT_EQ(profile.gaps[0].idle_ns, 7 * kMs);
}

TEST(Ranges, GapsGoByTheRangeWithTheMostTimeThoughItHasUnderHalf) {
  test::Program program;
  program.launch();
  for (const auto& [name, ms] :
       {std::pair("decode", 4), {"augment", 7}, {"decode", 4}, {"log", 2}}) {
    const auto duration_ns = static_cast<uint64_t>(ms) * 1'000'000;
    program.record(Marker{Marker::kPush, 0, "", name});
    program.pass_time(duration_ns);
    program.record(Marker{Marker::kPop});
    program.record(format::HostGap{.duration_ns = duration_ns});
    program.launch();
  }
  const HostGaps& gaps = program.run().processes[0].profile.gaps.at(0);
  EXPECT_EQ(gaps.count, 4);
  EXPECT_EQ(gaps.range, "decode");
}

TEST(Ranges, OneThatRecursesCountsItsTimeOnce) {
  test::Program program;
  for (int depth = 0; depth < 3; ++depth) program.record(Marker{Marker::kPush, 0, "", "solve"});
  program.step();
  for (int depth = 0; depth < 3; ++depth) program.record(Marker{Marker::kPop});
  const Range& range = program.run().processes[0].profile.ranges.at(0);
  EXPECT_EQ(range.calls, 3);
  EXPECT_EQ(range.launches, 1);
  EXPECT_NEAR(static_cast<double>(range.total_ns), 1e6, 1e4);
}

TEST(Ranges, OneThatIsStartedCoversOnlyThreadsThatWereNotInsideTheirOwn) {
  Process process;
  Live live;
  live.definitions.lanes.resize(4);
  StackTable stacks;
  Timeline timeline(process.profile, live.spans);
  Beats beats(process.beats, live.walks, stacks);
  const View view;
  Scope scope(process, live, view, timeline, beats);
  for (const uint32_t lane : {0, 1, 2}) {
    scope.add(lane, {Marker::kStart, lane, "", std::to_string(lane)}, lane);
  }
  EXPECT_EQ(scope.ranges_in(scope.context_of(1)), (std::vector<uint32_t>{0, 1}));
  EXPECT_EQ(scope.ranges_in(scope.context_of(3)), (std::vector<uint32_t>{0, 1, 2}));
}

TEST(Ranges, ANameForEachStepDoesNotFillTheMemory) {
  test::Program program;
  for (int step = 0; step < 30'000; ++step) {
    program.record(Marker{Marker::kPush, 0, "train", "step " + std::to_string(step)});
    program.record(Marker{Marker::kPop, 0, "train"});
  }
  const Profile& profile = program.run().processes[0].profile;
  EXPECT_EQ(profile.ranges.size(), 20'001);
  EXPECT_EQ(profile.ranges.back().calls, 10'000);
  EXPECT_EQ(profile.unmatched_ends, 0);
}

}  // namespace
}  // namespace gpuwhy::model
