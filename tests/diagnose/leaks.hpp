// What the tests of leaks share.
#pragma once

#include "support/program.hpp"

namespace gpuwhy::test {

inline constexpr Line kLine{20};
inline constexpr int kSteps = 500;

void repeat(int times, const auto& action) {
  for (int i = 0; i < times; ++i) action(i);
}

}  // namespace gpuwhy::test
