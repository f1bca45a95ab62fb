// Segmentation faults after the use of a GPU, both fatal and handled.
#define _GNU_SOURCE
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

static void in_kernel(Rig rig) {
  launch_and_wait(rig);
  cl_program program =
      build_program(rig.device, "kernel void stray(global int* a) { a[-(1L << 36)] = 1; }");
  cl_kernel kernel = create_kernel(program, "stray");
  set_buffer(kernel, 0, rig.data);
  clEnqueueNDRangeKernel(rig.device.queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL,
                         NULL);  // @strays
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
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  waitpid(child, NULL, 0);
  *g_page = 1;
  print_state();
}

static void handled_and_then_fails(Rig rig) {
  handled(rig);
  exit(3);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(in_host_code), SCENARIO(in_kernel), SCENARIO(handled),
                                SCENARIO(handled_once), SCENARIO(sent), SCENARIO(ignored),
                                SCENARIO(reset_in_child), SCENARIO(handled_and_then_fails)};
  return RUN_SCENARIO(scenarios);
}
