#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <set>
#include <vector>

#include "collect/core/clock.hpp"
#include "collect/core/stack_slots.hpp"
#include "collect/heap/address_set.hpp"
#include "format/system.hpp"

namespace gpuwhy::collect {
namespace {

TEST(StackSlots, ALoopOfHundredsOfStacksSoonDefinesNoneAgain) {
  const auto slots = std::make_unique<StackSlots>();
  const auto define = [&](uint64_t hash) {
    if (slots->find(hash) != format::StackSlot::kNone) return 0;
    const format::StackSlot slot = slots->choose(hash);
    slots->put(slot, hash);
    EXPECT_EQ(slots->find(hash), slot);
    EXPECT_LT(static_cast<uint32_t>(slot) - 1, format::kStackSlots - 1);
    return 1;
  };
  std::mt19937_64 random(3);
  for (int imported = 0; imported < 50'000; ++imported) define(random());
  std::vector<uint64_t> loop(600);
  for (uint64_t& hash : loop) hash = random();
  int defined = 0;
  for (int step = 0; step < 50; ++step) {
    defined = 0;
    for (const uint64_t hash : loop) defined += define(hash);
  }
  EXPECT_EQ(defined, 0);
}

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
      ASSERT_EQ(set->erase(address).has_value(), expected.erase(address) == 1);
    }
  }
  for (const uint64_t address : expected) set->erase(address);
  for (const uint64_t address : expected) ASSERT_FALSE(set->may_contain(address));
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
