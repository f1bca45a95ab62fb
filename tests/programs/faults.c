// Segmentation faults after the use of a GPU, both fatal and handled.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum { kPage = 4096 };
static volatile char* volatile g_page;
static volatile sig_atomic_t g_calls;

static void in_host_code(Rig rig) {
  launch_and_wait(rig);
  *g_page = 1;  // @writes-to-null
}

static void* crash_at_barrier(void* barrier) {
  pthread_barrier_wait(barrier);
  *g_page = 1;  // @writes-together
  return NULL;
}

static void in_two_threads(Rig rig) {
  launch_and_wait(rig);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_t thread;
  pthread_create(&thread, NULL, crash_at_barrier, &barrier);
  crash_at_barrier(&barrier);
}

static void in_kernel(Rig rig) {
  launch_and_wait(rig);
  cl_program program =
      build_program(rig.device, "kernel void stray(global int* a) { a[-(1L << 36)] = 1; }");
  cl_kernel kernel = create_kernel(program, "stray");
  set_buffer(kernel, 0, rig.data);
  cl_event gate = clCreateUserEvent(rig.device.context, NULL);
  cl_command_queue queue = rig.device.queue;
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &kOneItem, NULL, 1, &gate, NULL);  // @strays
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(rig.device.queue);
}

static void unprotect(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  g_calls += info->si_code > 0 ? info->si_addr == g_page : 100 * (info->si_pid == getpid());
  mprotect((void*)g_page, kPage, PROT_READ | PROT_WRITE);
}

static void handle_with_unprotect(int flags) {
  g_page = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO | flags};
  sigaction(SIGSEGV, &action, NULL);
}

static void print_state(void) {
  struct sigaction action;
  sigaction(SIGSEGV, NULL, &action);
  printf("%d calls, own %d, default %d\n", g_calls, action.sa_sigaction == unprotect,
         action.sa_handler == SIG_DFL);
  fflush(stdout);
}

static void handled(Rig rig) {
  handle_with_unprotect(0);
  for (int i = 0; i < 3; ++i) {
    launch_and_wait(rig);
    print_state();
    mprotect((void*)g_page, kPage, PROT_NONE);
    *g_page = 1;
  }
  print_state();
}

static void handled_once(Rig rig) {
  handle_with_unprotect(SA_RESETHAND);
  launch_and_wait(rig);
  *g_page = 1;
  print_state();
}

static void sent(Rig rig) {
  handle_with_unprotect(0);
  launch_and_wait(rig);
  raise(SIGSEGV);
  print_state();
}

static void ignored(Rig rig) {
  handle_with_unprotect(0);
  printf("%d\n", (void*)signal(SIGSEGV, SIG_IGN) == (void*)unprotect);
  launch_and_wait(rig);
  fflush(stdout);
  execlp("sh", "sh", "-c", "kill -SEGV $$; echo alive", NULL);
}

// Python's subprocess resets each signal's action in this way.
static void reset_in_child(Rig rig) {
  handle_with_unprotect(0);
  launch_and_wait(rig);
  // NOLINTNEXTLINE(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork)
  const pid_t child = vfork();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  waitpid(child, NULL, 0);
  *g_page = 1;
  print_state();
}

static struct sigaction g_earlier;

static void pass_on(int number, siginfo_t* info, void* context) {
  g_calls += 10;
  g_earlier.sa_sigaction(number, info, context);
}

// A library that is loaded with RTLD_DEEPBIND calls libc's own function too.
static void passed_on(Rig rig) {
  handle_with_unprotect(0);
  launch_and_wait(rig);
  __typeof__(sigaction)* set = NULL;
  *(void**)&set = dlsym(dlopen("libc.so.6", RTLD_NOW), "sigaction");
  set(SIGSEGV, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, &g_earlier);
  for (int i = 0; i < 2; ++i) {
    print_state();
    mprotect((void*)g_page, kPage, PROT_NONE);
    *g_page = 1;
  }
  print_state();
}

static void in_iso_c(Rig rig) {
  handle_with_unprotect(0);
  launch_and_wait(rig);
  printf("%d\n", (void*)__sysv_signal(SIGSEGV, SIG_DFL) == (void*)unprotect);
}

static void* read_action(void* unused) {
  struct sigaction action;
  while (g_calls == 0) sigaction(SIGSEGV, NULL, &action);
  return unused;
}

static void read_meanwhile(Rig rig) {
  launch_and_wait(rig);
  pthread_t thread;
  pthread_create(&thread, NULL, read_action, NULL);
  int lost = 0;
  for (int i = 0; i < 20000; ++i) {
    const struct sigaction action = {.sa_sigaction = i % 2 ? unprotect : pass_on,
                                     .sa_flags = SA_SIGINFO};
    struct sigaction now;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, NULL, &now);
    lost += now.sa_sigaction != action.sa_sigaction;
  }
  g_calls = 1;
  pthread_join(thread, NULL);
  printf("%d lost\n", lost);
}

static void small_signal_stack(Rig rig) {
  static char stack[2048];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  handled(rig);
}

static void handled_and_then_fails(Rig rig) {
  handled(rig);
  exit(3);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(in_host_code),
                                SCENARIO(in_kernel),
                                SCENARIO(handled),
                                SCENARIO(handled_once),
                                SCENARIO(sent),
                                SCENARIO(ignored),
                                SCENARIO(reset_in_child),
                                SCENARIO(handled_and_then_fails),
                                SCENARIO(in_two_threads),
                                SCENARIO(passed_on),
                                SCENARIO(in_iso_c),
                                SCENARIO(read_meanwhile),
                                SCENARIO(small_signal_stack)};
  return RUN_SCENARIO(scenarios);
}
