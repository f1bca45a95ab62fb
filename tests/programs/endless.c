// Prints its arguments, and then launches a kernel now and then until it is stopped.
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) printf("[%s]", argv[i]);
  const Rig rig = open_rig();
  for (int step = 1; step <= 3000; ++step) {
    launch_and_wait(rig);
    printf("\nstep %d", step);
    fflush(stdout);
    usleep(100000);
  }
}
