// A borrowed thread that is let go half-way, as when gpuwhy is killed, restores itself.
#include "launch/attach/traced_thread.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void test_sigreturn(), test_spoil_registers();
asm(R"(
  .text
test_sigreturn:
  mov $15, %eax
  syscall
test_spoil_registers:
  vzeroall
  xor %ebx, %ebx
  xor %ebp, %ebp
  mov $39, %eax
  syscall
  ret
)");

namespace gpuwhy::launch {
namespace {

// Its state is all in the wide registers.
[[gnu::target("avx")]] bool keeps_count(const std::atomic<bool>& must_stop) {
  using Lanes [[gnu::vector_size(32)]] = double;
  Lanes sum{};
  double turns = 0;
  for (; !must_stop; ++turns) sum += Lanes{1, 2, 3, 4};
  return sum[0] == turns && sum[3] == 4 * turns;
}

TEST(TracedThread, RestoresItselfWhenItIsLetGo) {
  if (!__builtin_cpu_supports("avx")) GTEST_SKIP() << "this processor has no AVX";
  auto* must_stop =
      new (mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          std::atomic<bool>(false);
  const pid_t child = fork();
  if (child == 0) {
    std::vector<char> memory(65536);
    stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    sigaltstack(&stack, nullptr);
    const bool has_counted = keeps_count(*must_stop);
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    sigaltstack(nullptr, &stack);
    const bool is_as_before = sigismember(&blocked, SIGUSR1) == 1 &&
                              sigismember(&blocked, SIGTERM) == 0 && stack.ss_sp == memory.data();
    _exit(has_counted && is_as_before ? 0 : 1);
  }
  int calls = 0;
  int error = 0;
  for (int round = 0; round < 200 && error != EPERM; ++round) {
    usleep(500);
    std::async(std::launch::async, [&] {
      const Target target(child);
      TracedThread thread(target, child);
      error = thread.stop();
      if (error != 0 || !thread.save_state(reinterpret_cast<uint64_t>(test_sigreturn))) return;
      const auto pid =
          thread.make_system_call(reinterpret_cast<uint64_t>(test_spoil_registers), {});
      calls += pid == static_cast<uint64_t>(child) ? 1 : 0;
    }).get();
  }
  *must_stop = true;
  int status = -1;
  waitpid(child, &status, 0);
  if (error == EPERM) GTEST_SKIP() << "ptrace is not allowed here";
  EXPECT_EQ(status, 0);
  EXPECT_GT(calls, 100);
}

}  // namespace
}  // namespace gpuwhy::launch
