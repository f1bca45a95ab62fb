#include "report/progress_line.hpp"

#include <gtest/gtest.h>
#include <pty.h>

#include <array>
#include <string>
#include <thread>

namespace gpuwhy::report {
namespace {

// What a step that pauses between two reports of its progress writes to `output`.
std::string written_by_step(std::chrono::milliseconds pause, int output, int input) {
  const int saved = dup(STDERR_FILENO);
  dup2(output, STDERR_FILENO);
  {
    ProgressLine line("indexing");
    line.show(0.1);
    std::this_thread::sleep_for(pause);
    line.show(0.5);
  }
  fputs("end", stderr);
  dup2(saved, STDERR_FILENO);
  std::string text;
  for (char letter = 0; !text.ends_with("end") && read(input, &letter, 1) == 1;) text += letter;
  for (const int file : {saved, output, input}) close(file);
  return text;
}

constexpr std::chrono::milliseconds kSlow{320};

TEST(ProgressLineTest, ShowsASlowStepOnATerminalAndErasesIt) {
  int terminal = 0;
  int its_end = 0;
  ASSERT_EQ(openpty(&terminal, &its_end, nullptr, nullptr, nullptr), 0);
  EXPECT_EQ(written_by_step(kSlow, its_end, terminal),
            "\rgpuwhy: indexing, 50%\r" + std::string(22, ' ') + "\rend");
}

TEST(ProgressLineTest, WritesNothingToAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(written_by_step(kSlow, ends[1], ends[0]), "end");
}

}  // namespace
}  // namespace gpuwhy::report
