#include "collect/core/handle_map.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace gpuwhy::collect {
namespace {

TEST(HandleMap, AgreesWithAStandardMap) {
  std::mt19937_64 random(3);
  HandleMap<int> table;
  std::map<const void*, int> expected;
  for (int step = 0; step < 50'000; ++step) {
    const auto* handle = reinterpret_cast<const void*>(64 * (1 + random() % 700));
    const int* found = table.find(handle);
    ASSERT_EQ(found != nullptr ? *found : -1, expected.contains(handle) ? expected[handle] : -1);
    if (random() % 2 == 0) {
      table.set(handle, expected[handle] = step);
    } else {
      table.erase(handle);
      expected.erase(handle);
    }
  }
}

}  // namespace
}  // namespace gpuwhy::collect
