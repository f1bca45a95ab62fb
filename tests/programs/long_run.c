// usage: long_run SECONDS [LAUNCHES_A_STEP]
// A simulation that leaks a block and an event in each step. It prints how many steps it took.
#include <gpuwhy/profile.h>
#include <unistd.h>

#include "support.h"

enum { kBlockBytes = 100000 };

int main(int argc, char** argv) {
  const Rig rig = open_rig();
  const long launches = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
  launch_and_wait(rig);
  puts("waiting");
  fflush(stdout);
  const double end_s = finish(rig.device) + (argc > 1 ? strtod(argv[1], NULL) : 0);
  int steps = 0;
  for (; finish(rig.device) < end_s; ++steps) {
    gpuwhy_range_push("step");
    cl_event event;
    CHECK(try_launch(rig.device.queue, rig.kernel, &event));
    for (long i = 1; i < launches; ++i) CHECK(try_launch(rig.device.queue, rig.kernel, NULL));
    char* volatile block = malloc(kBlockBytes);  // @long-leak
    memset(block, 1, kBlockBytes);
    usleep(2000);
    gpuwhy_range_pop();
  }
  printf("%d\n", steps);
  return 0;
}
