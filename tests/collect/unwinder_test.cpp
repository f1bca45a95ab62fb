// glibc's backtrace, which runs libgcc's unwinder, is the reference.
#include "collect/core/unwinder.hpp"

#include <alloca.h>
#include <execinfo.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

namespace gpuwhy::collect {
namespace {

using Addresses = std::vector<uint64_t>;

int g_comparisons = 0;

void keep(void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

[[gnu::noinline]] void compare_with_glibc() {
  std::array<void*, 128> theirs{};
  const int their_count = backtrace(theirs.data(), theirs.size());
  Addresses ours(theirs.size());
  Trail trail;
  ours.resize(unwind(arch::current_registers(), ours, trail));
  ASSERT_EQ(ours.size() + 1, static_cast<size_t>(their_count));
  for (size_t i = 0; i < ours.size(); ++i) {
    // Where a signal struck, ours is one further, to read like a return address.
    EXPECT_LE(ours[i] - reinterpret_cast<uint64_t>(theirs[i + 1]), 1U) << "frame " << i;
  }
  ++g_comparisons;
}

[[gnu::noinline]] void through_variable_frame(size_t bytes, void (*next)()) {
  keep(alloca(bytes));
  next();
  keep(nullptr);
}

[[gnu::noinline]] void through_realigned_frame(size_t bytes, void (*next)()) {
  alignas(64) std::array<char, 64> wide{};
  keep(wide.data());
  keep(alloca(bytes));
  through_variable_frame(bytes, next);
  keep(wide.data());
}

[[gnu::noinline]] void through_huge_frame() {
  std::array<char, 5 << 20> huge;  // beyond what a cached rule can hold
  keep(huge.data());
  compare_with_glibc();
  keep(huge.data());
}

TEST(Unwinder, AgreesWithGlibcOnEveryKindOfFrame) {
  g_comparisons = 0;
  for (int pass = 0; pass < 2; ++pass) {  // the second from the cache
    compare_with_glibc();
    through_realigned_frame(1000 + pass, compare_with_glibc);
    through_huge_frame();
    std::thread(compare_with_glibc).join();
    std::array<int, 2> items = {2, 1};
    qsort(items.data(), items.size(), sizeof(int), [](const void*, const void*) {
      compare_with_glibc();
      return 0;
    });
    signal(SIGUSR1, [](int) { through_variable_frame(64, compare_with_glibc); });
    raise(SIGUSR1);
  }
  EXPECT_EQ(g_comparisons, 12);
}

Trail g_trail;
Addresses g_remembered;
int g_hits = 0;

// A trail that still holds must stand for just what a fresh walk finds.
[[gnu::noinline]] void check_trail() {
  const arch::Registers here = arch::current_registers();
  const bool holds = g_trail.still_holds(here);
  Addresses fresh(128);
  fresh.resize(unwind(here, fresh, g_trail));
  EXPECT_TRUE(!holds || fresh == g_remembered);
  g_hits += holds ? 1 : 0;
  g_remembered = fresh;
}

TEST(Unwinder, ATrailHoldsForTheSameStackAndNoOther) {
  const volatile int passes = 10;  // so that the loops are not unrolled into many call sites
  for (int pass = 0; pass < passes; ++pass) through_realigned_frame(100, check_trail);
  EXPECT_EQ(g_hits, 9);
  for (int pass = 0; pass < passes; ++pass) {
    through_realigned_frame(100, check_trail);
    through_realigned_frame(100, check_trail);
  }
  EXPECT_EQ(g_hits, 9);
}

// As when a recursion takes another branch at two depths.
TEST(Unwinder, LikeChangesToTwoWordsOfATrailDoNotCancel) {
  constexpr uint64_t kLeft = 0x401136;
  constexpr uint64_t kRight = 0x40115a;
  alignas(arch::kPageBytes) static std::array<uint64_t, 256> stack;
  stack.fill(kLeft);
  arch::Registers start{};
  start.pc = kLeft;
  start.sp = reinterpret_cast<uint64_t>(stack.data());
  Trail trail;
  trail.begin(start);
  for (const uint64_t& word : stack) trail.depend_on(reinterpret_cast<uint64_t>(&word), word);
  ASSERT_TRUE(trail.still_holds(start));

  for (size_t first = 0; first < stack.size(); ++first) {
    for (size_t second = 0; second < first; ++second) {
      stack[first] = stack[second] = kRight;
      ASSERT_FALSE(trail.still_holds(start)) << first << " and " << second;
      stack[first] = stack[second] = kLeft;
    }
  }
}

}  // namespace
}  // namespace gpuwhy::collect
