// Launches 512 kernels and leaks a read-back after each, amid something that a profiler may trip
// on.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support.h"

enum { kSteps = 512, kBlock = 1 << 16, kThreads = 64 };

static atomic_bool done;

static void require(int holds) {
  if (!holds) abort();
}

static void step_into(Rig rig, void* block) {
  CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
  CHECK(clEnqueueReadBuffer(rig.device.queue, rig.data, CL_TRUE, 0, kBlock, block, 0, NULL, NULL));
}

static void step(Rig rig) { step_into(rig, malloc(kBlock)); }  // @awkward-leak

static void* churn(void* unused) {
  while (!done) {
    free(malloc(kBlock));
    usleep(20);
  }
  return unused;
}

static void steps_amid_churn(Rig rig, void (*between)(int)) {
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, churn, NULL);
  for (int i = 0; i < kSteps; ++i) {
    step(rig);
    if (i % 32 == 0) between(i / 32);
  }
  done = 1;
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

static void print_status_of(pid_t child) {
  int status = 0;
  require(waitpid(child, &status, 0) == child);
  printf("%d ", status);
  fflush(stdout);
}

static pthread_barrier_t all_started;
static pthread_key_t scratch;

// Its scratch block is freed as the thread ends, after the collector has taken its lane back.
static void* visit(void* rig) {
  pthread_setspecific(scratch, malloc(kBlock));
  pthread_barrier_wait(&all_started);
  step(*(Rig*)rig);
  return NULL;
}

static void waves_of_threads(Rig rig) {
  pthread_key_create(&scratch, free);
  pthread_barrier_init(&all_started, NULL, kThreads);
  for (int wave = 0; wave < kSteps / kThreads; ++wave) {
    pthread_t threads[kThreads];
    for (int i = 0; i < kThreads; ++i) require(pthread_create(&threads[i], NULL, visit, &rig) == 0);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  }
}

static void fork_one(int number) {
  const pid_t child = fork();
  if (child == 0) {
    for (int i = 0; i < 200; ++i) free(malloc(kBlock));
    _exit(number);
  }
  print_status_of(child);
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
static void vfork_one(int number) {
  const char* program = number % 2 == 0 ? "/bin/false" : "/nonexistent";
  const pid_t child = vfork();
  if (child == 0) {
    execl(program, program, NULL);
    _exit(5);
  }
  print_status_of(child);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)

static void spawn_one(int number) {
  char* arguments[] = {number % 2 == 0 ? "false" : "nonexistent", NULL};
  char* nothing[] = {NULL};
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], NULL, NULL, arguments, nothing);
  error == 0 ? print_status_of(child) : (void)printf("%s ", strerror(error));
}

static void forks(Rig rig) { steps_amid_churn(rig, fork_one); }
static void vforks(Rig rig) { steps_amid_churn(rig, vfork_one); }
static void spawns(Rig rig) { steps_amid_churn(rig, spawn_one); }

// Each is loaded where the other was.
static void plugins(Rig rig) {
  const char* paths[] = {"$ORIGIN/libtidy_plugin.so", "$ORIGIN/libleaky_plugin.so"};
  void* block = NULL;
  for (int i = 0; i < 2 * kSteps; ++i) {
    void* plugin = dlopen(paths[i % 2], RTLD_NOW);
    require(plugin != NULL);
    ((void (*)(void**, size_t))dlsym(plugin, "take_block"))(&block, kBlock);
    require(dlclose(plugin) == 0 && dlopen(paths[i % 2], RTLD_NOW | RTLD_NOLOAD) == NULL);
    i % 2 == 0 ? free(block) : step_into(rig, block);
  }
}

static atomic_int handled;

// NOLINTBEGIN(bugprone-signal-handler)
static void allocate_in_handler(int number) {
  static void* kept;
  free(kept);
  kept = malloc(kBlock + number);
  ++handled;
}
// NOLINTEND(bugprone-signal-handler)

// The signals come while the thread maps memory: often inside the collector, and never inside
// malloc, which they would break with no profiler.
static void allocating_handlers(Rig rig) {
  static char small_stack[32768];
  sigaltstack(&(stack_t){.ss_sp = small_stack, .ss_size = sizeof small_stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK},
            NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
  event._sigev_un._tid = gettid();
  timer_t timer;
  require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  for (int i = 0; i < kSteps; ++i) {
    step(rig);
    for (int round = 0; round < 4; ++round) {
      const int before = handled;
      timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000 + 37 * i}, NULL);
      while (handled == before) {
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
      }
    }
  }
  printf("%d", handled);
}

static void plain(Rig rig) {
  for (int i = 0; i < kSteps; ++i) step(rig);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(waves_of_threads),
                                SCENARIO(forks),
                                SCENARIO(vforks),
                                SCENARIO(spawns),
                                SCENARIO(plugins),
                                SCENARIO(allocating_handlers),
                                SCENARIO(plain)};
  const int status = RUN_SCENARIO(scenarios);
  puts("done");
  return status != 0 ? status : 3;
}
