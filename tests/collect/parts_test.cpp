#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <set>

#include "collect/core/clock.hpp"
#include "collect/core/command_sampler.hpp"
#include "collect/heap/address_set.hpp"
#include "format/system.hpp"

namespace gpuwhy::collect {
namespace {

using format::TimingMode;

TEST(AddressSet, BehavesLikeASet) {
  const auto set = std::make_unique<AddressSet>();
  std::set<uint64_t> expected;
  std::mt19937_64 random(5);
  for (int i = 0; i < 300'000; ++i) {
    const uint64_t address = (1 + random() % 40'000) * (i % 2 == 0 ? 16 : 4096);
    ASSERT_TRUE(!expected.contains(address) || set->may_contain(address));
    if (random() % 2 == 0) {
      ASSERT_TRUE(set->insert(address));
      expected.insert(address);
    } else {
      ASSERT_EQ(set->erase(address), expected.erase(address) == 1);
    }
  }
  for (const uint64_t address : expected) set->erase(address);
  for (const uint64_t address : expected) ASSERT_FALSE(set->may_contain(address));
}

struct Shares {
  double watched = 0;
  double timed = 0;
};

Shares shares_at(TimingMode mode, uint64_t interval_ns) {
  constexpr int kCommands = 500'000;
  CommandSampler sampler;
  Shares counts;
  for (uint64_t i = 0; i < kCommands; ++i) {
    const auto choice = sampler.choose(mode, 1'000'000'000 + i * interval_ns, false);
    counts.watched += choice.watched ? 1 : 0;
    counts.timed += choice.timed ? 1 : 0;
  }
  return {counts.watched / kCommands, counts.timed / kCommands};
}

TEST(CommandSampler, TimesSlowCommandsAllAndFastOnesSeldom) {
  EXPECT_EQ(shares_at(TimingMode::kAuto, 1'000'000).timed, 1);
  EXPECT_NEAR(shares_at(TimingMode::kAuto, 4000).timed, 0.04, 0.01);
  EXPECT_EQ(shares_at(TimingMode::kAll, 4000).timed, 1);
}

TEST(CommandSampler, WatchesSomeCommandsWithTimingOff) {
  const Shares shares = shares_at(TimingMode::kOff, 1000);
  EXPECT_EQ(shares.timed, 0);
  EXPECT_NEAR(shares.watched, 1.0 / 61, 0.001);
}

TEST(Clock, StaysBetweenReadingsOfTheRealOne) {
  constexpr uint64_t kSlackNs = 20'000;  // the most that NTP may slew it between anchors, and more
  start_clock();
  for (const uint64_t end_ns = format::now_ns() + 60'000'000; format::now_ns() < end_ns;) {
    const uint64_t before_ns = format::now_ns();
    const uint64_t time_ns = now_ns();
    ASSERT_GE(time_ns + kSlackNs, before_ns);
    ASSERT_LE(time_ns, format::now_ns() + kSlackNs);
  }
}

}  // namespace
}  // namespace gpuwhy::collect
