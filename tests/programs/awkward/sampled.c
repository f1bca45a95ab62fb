// Does what a sampling profiler may disturb, and exits 3 if all went as it does alone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "../support.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__))

static void fail(int line) {
  printf("line %d: %s\n", line, strerror(errno));
  exit(1);
}

static double cpu_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static __attribute__((noinline)) void compute(double seconds) {
  const double end_s = cpu_s() + seconds;
  while (cpu_s() < end_s) {
    for (volatile int i = 0; i < 5000; ++i) continue;
  }
}

// None of these calls is restarted after a signal's handler.
static void brief_waits(Rig rig) {
  (void)rig;
  const struct timespec moment = {0, 1000};
  sigset_t none;
  sigemptyset(&none);
  for (const double end_s = cpu_s() + 0.6; cpu_s() < end_s;) {
    REQUIRE(nanosleep(&moment, NULL) == 0);
    REQUIRE(ppoll(NULL, 0, &moment, NULL) == 0);
    REQUIRE(sigtimedwait(&none, NULL, &moment) == -1 && errno == EAGAIN);
    compute(0.00002);
  }
}

static volatile sig_atomic_t g_ticks[NSIG];
static void tick(int signal) { ++g_ticks[signal]; }

static void own_timers(Rig rig) {
  (void)rig;
  for (int number = 1; number < NSIG; ++number) signal(number, tick);
  const struct itimerval every_20_ms = {{0, 20000}, {0, 20000}};
  REQUIRE(setitimer(ITIMER_PROF, &every_20_ms, NULL) == 0);
  compute(0.5);
  for (int number = 1; number < NSIG; ++number) {
    REQUIRE(number == SIGPROF ? g_ticks[number] >= 15 : g_ticks[number] == 0);
  }
}

static void blocked_signals(Rig rig) {
  (void)rig;
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_SETMASK, &signals, NULL);
  compute(0.4);
  REQUIRE(sigpending(&signals) == 0 && sigisemptyset(&signals));
}

static void* computes_briefly(void* unused) {
  compute(0.3);
  return unused;
}

// glibc tells each thread of a new id with the signal that the sampler shares.
static void changing_ids(Rig rig) {
  (void)rig;
  pthread_t thread;
  pthread_create(&thread, NULL, computes_briefly, NULL);
  for (int round = 0; round < 100; ++round) {
    REQUIRE(setgid(getgid()) == 0);
    compute(0.003);
  }
  pthread_join(thread, NULL);
}

static void computes_on_small_stack(void) { compute(0.4); }

static void coroutine(Rig rig) {
  (void)rig;
  enum { kGuardBytes = 16384, kStackBytes = 1024 };
  static char memory[kGuardBytes + kStackBytes];
  static ucontext_t contexts[2];
  compute(0.001);  // The loader's first call of a function needs more stack.
  getcontext(&contexts[1]);
  contexts[1].uc_stack = (stack_t){.ss_sp = memory + kGuardBytes, .ss_size = kStackBytes};
  contexts[1].uc_link = &contexts[0];
  makecontext(&contexts[1], computes_on_small_stack, 0);
  swapcontext(&contexts[0], &contexts[1]);
  for (int i = 0; i < kGuardBytes; ++i) REQUIRE(memory[i] == 0);
}

static void lowest_descriptor(Rig rig) {
  (void)rig;
  const int first = open("/dev/null", O_RDONLY);
  for (const double end_s = cpu_s() + 0.3; cpu_s() < end_s;) {
    close(first);
    usleep(20);
    REQUIRE(open("/dev/null", O_RDONLY) == first);
    compute(0.0002);
  }
}

// Only a process with one thread may do so. Where none may, it fails alike.
static void child_unshares(Rig rig) {
  (void)rig;
  compute(0.3);
  fflush(stdout);
  if (fork() == 0) {
    compute(0.05);
    printf("%d\n", unshare(CLONE_NEWUSER) == 0 ? 0 : errno);
    fflush(stdout);
    _exit(0);
  }
  REQUIRE(wait(NULL) > 0);
}

static void replaced_while_sampled(Rig rig) {
  (void)rig;
  compute(0.3);
  execlp("sh", "sh", "-c", "n=0; while [ $n -lt 100000 ]; do n=$((n + 1)); done; exit 3", NULL);
}

static void tiny_signal_stack(Rig rig) {
  (void)rig;
  static char stack[2048];
  compute(0.2);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  compute(0.1);
}

static int compute_and_answer(void* unused) {
  (void)unused;
  compute(0.3);
  return -7;
}

static void standard_threads(Rig rig) {
  (void)rig;
  thrd_t thread;
  int answer = 0;
  REQUIRE(thrd_create(&thread, compute_and_answer, NULL) == thrd_success);
  REQUIRE(thrd_join(thread, &answer) == thrd_success && answer == -7);
}

int main(int argc, char** argv) {
  static const Scenario kScenarios[] = {
      SCENARIO(brief_waits),           SCENARIO(own_timers),       SCENARIO(blocked_signals),
      SCENARIO(changing_ids),          SCENARIO(coroutine),        SCENARIO(lowest_descriptor),
      SCENARIO(tiny_signal_stack),     SCENARIO(standard_threads), SCENARIO(child_unshares),
      SCENARIO(replaced_while_sampled)};
  return RUN_SCENARIO(kScenarios) == 0 ? 3 : 2;
}
