// Runs until its input ends, for gpuwhy to attach to. usage: long_running MODE
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kBlockBytes = 100000, kThreads = 3, kQueueLength = 2500 };

static void* volatile g_block;
static atomic_int g_is_over;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int has_input_ended(int wait_ms) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, wait_ms) > 0;
}

static void say_ready(void) {
  puts("ready");
  fflush(stdout);
}

__attribute__((noinline)) static void compute(void) {
  volatile double x = 1;
  for (int i = 0; i < 300000; ++i) x = x * 0.5 + 1;
}

static void leak(void) {
  while (!has_input_ended(1)) {
    g_block = malloc(kBlockBytes);  // @running-leak
    memset(g_block, 1, kBlockBytes);
    compute();
  }
}

// Its oldest block goes for each new one.
static void queue(void) {
  static void* blocks[kQueueLength];
  for (int step = 0; step < kQueueLength || !has_input_ended(1); ++step) {
    if (step == kQueueLength) say_ready();
    free(blocks[step % kQueueLength]);
    blocks[step % kQueueLength] = memset(malloc(kBlockBytes), 1, kBlockBytes);
  }
}

// A round gives the same sum each time, unless a register, errno or the heap has been disturbed.
__attribute__((target_clones("avx512f", "avx2", "default"))) static double round_of_work(void) {
  typedef double Lanes __attribute__((vector_size(64)));
  Lanes sum = {0};
  uint32_t random = 1;
  unsigned char* blocks[64] = {0};
  for (int step = 0; step < 4096; ++step) {
    random = random * 1664525 + 1013904223;
    const size_t bytes = 1 + (random >> 8U) % (step % 16 == 0 ? 200000 : 300);
    unsigned char** block = &blocks[random >> 26U];
    const double before = *block != NULL ? **block : 0;
    *block = step % 2 ? realloc(*block, bytes) : (free(*block), malloc(bytes));
    **block = (unsigned char)step;
    *(volatile int*)&errno = step;
    for (int turn = 0; turn < 60; ++turn)
      sum = sum * 0.999 + (Lanes){before, 1, 2, 3, 4, 5, 6, turn};
    sum[0] += *(volatile int*)&errno;
  }
  for (int i = 0; i < 64; ++i) free(blocks[i]);
  return sum[0] + sum[1] + sum[2] + sum[3] + sum[4] + sum[5] + sum[6] + sum[7];
}

static void* work(void* expected) {
  for (int round = 0; round < 20 && !g_is_over; ++round) {
    if (round_of_work() != *(double*)expected) puts("a round went wrong");
  }
  return NULL;
}

static void on_alarm(int signal) { (void)signal; }

// Its threads come and go, it forks, and its main thread works too.
static void churn(void) {
  double expected = round_of_work();
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 7000}, {0, 7000}}, NULL);
  while (!has_input_ended(0)) {
    pthread_t threads[kThreads];
    for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, &expected);
    const pid_t child = fork();
    if (child == 0) _exit(round_of_work() != expected);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) puts("a child went wrong");
    work(&expected);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  }
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("%.6f %d\n", expected, sigisemptyset(&blocked));
}

// Each of these gives its result, and how many tenths of a second it took.
static void wait_once(const char* how) {
  const double start = now();
  struct epoll_event event;
  const int result = strcmp(how, "epoll") == 0  ? epoll_wait(epoll_create1(0), &event, 1, 2000)
                     : strcmp(how, "poll") == 0 ? poll(NULL, 0, 2000)
                                                : usleep(2000000);
  printf("%d %.0f\n", result, 10 * (now() - start));
}

int main(int count, char** words) {
  const char* mode = count > 1 ? words[1] : "";
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (strcmp(mode, "undumpable") == 0) prctl(PR_SET_DUMPABLE, 0);
  if (strcmp(mode, "queue") == 0) return queue(), 0;
  say_ready();
  if (strcmp(mode, "parent") == 0 && fork() != 0) return wait(NULL) < 0;
  if (strcmp(mode, "churn") == 0) return churn(), 0;
  if (count > 2) return wait_once(words[2]), 0;
  leak();
  puts("done");
  return strcmp(mode, "fails") == 0 ? 3 : 0;
}
