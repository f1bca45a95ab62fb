// Launches 500 kernels, leaking a read-back after each, and ends in one of many ways.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum { kBlock = 1 << 16 };

static void leak(Rig rig, int steps) {
  for (int step = 0; step < steps; ++step) {
    CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
    void* copy = malloc(kBlock);  // @leak
    CHECK(clEnqueueReadBuffer(rig.device.queue, rig.data, CL_TRUE, 0, kBlock, copy, 0, NULL, NULL));
  }
}

static void churn(void) {
  for (int i = 0; i < 20000; ++i) free(malloc(kBlock));
}

static void wait_for_success(pid_t child) {
  int status = 1;
  if (waitpid(child, &status, 0) != child || status != 0) exit(9);
}

static void by_exit(Rig rig) {
  leak(rig, 500);
  exit(7);
}

static void by_underscore_exit(Rig rig) {
  leak(rig, 500);
  _exit(8);
}

static void by_abort(Rig rig) {
  leak(rig, 500);
  abort();
}

static void by_kill(Rig rig) {
  leak(rig, 500);
  raise(SIGKILL);
}

static void by_exec(Rig rig) {
  leak(rig, 500);
  execlp("true", "true", NULL);
}

static void by_waiting(Rig rig) {
  leak(rig, 500);
  puts("waiting");
  fflush(stdout);
  pause();
}

// The children allocate, which must not touch the parent's recording. The second runs no fork
// handler.
static void forking(Rig rig) {
  leak(rig, 250);
  for (int bare = 0; bare < 2; ++bare) {
    const pid_t child = bare ? (pid_t)syscall(SYS_fork) : fork();
    if (child == 0) {
      churn();
      _exit(0);
    }
    wait_for_success(child);
  }
  leak(rig, 250);
}

// Its own files then take the old numbers, and nothing else may write to them.
static void closing_descriptors(Rig rig) {
  leak(rig, 250);
  for (int fd = 0; fd < 1024; ++fd) close(fd);
  for (int fd = 0; fd < 32; ++fd) {
    if (open("own-file", O_RDWR | O_CREAT, 0600) != fd) exit(9);
  }
  churn();
  leak(rig, 250);
  struct stat status;
  if (fstat(31, &status) != 0 || status.st_size != 0) exit(9);
}

static void* leak_once(void* rig) {
  leak(*(Rig*)rig, 1);
  return NULL;
}

static void thread_for_each_step(Rig rig) {
  for (int step = 0; step < 500; ++step) {
    pthread_t thread;
    pthread_create(&thread, NULL, leak_once, &rig);
    pthread_join(thread, NULL);
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(by_exit),
                                SCENARIO(by_underscore_exit),
                                SCENARIO(by_abort),
                                SCENARIO(by_kill),
                                SCENARIO(by_exec),
                                SCENARIO(by_waiting),
                                SCENARIO(forking),
                                SCENARIO(closing_descriptors),
                                SCENARIO(thread_for_each_step)};
  return RUN_SCENARIO(scenarios);
}
