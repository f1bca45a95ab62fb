#define CL_TARGET_OPENCL_VERSION 120
#include <gpuwhy/profile.h>
#include <stdio.h>

#include "queue.h"

int main(void) {
  cl_command_queue queue = open_queue();
  launch_times(queue, "first", 100);
  gpuwhy_profile profile = gpuwhy_profile_begin("solve");
  launch_times(queue, "first", 3);
  gpuwhy_range_push("part");
  launch_times(queue, "second", 4);
  gpuwhy_range_pop();
  gpuwhy_profile_end(&profile);
  launch_times(queue, "second", 100);
  printf("%d %d %d %d %d\n", (int)gpuwhy_profile_launches(&profile, "first"),
         (int)gpuwhy_profile_launches(&profile, "fir"),
         (int)gpuwhy_profile_launches(&profile, NULL),
         gpuwhy_profile_kernel_ns(&profile, "second") > 0, gpuwhy_profile_json(&profile) != NULL);
  fputs(gpuwhy_profile_text(&profile), stdout);
  gpuwhy_profile_release(&profile);
  return clFinish(queue);
}
