// Prints how many times it received SIGTERM, once the first has come.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t received;

static void count(int signal) {
  (void)signal;
  ++received;
}

int main(void) {
  signal(SIGTERM, count);
  puts("waiting");
  fflush(stdout);
  while (!received) usleep(1000);
  for (int i = 0; i < 300; ++i) usleep(1000);
  printf("%d\n", received);
  return 0;
}
