#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline long peak_rss_bytes(void) {
  FILE* status = fopen("/proc/self/status", "r");
  long kib = 0;
  for (char line[256]; fgets(line, sizeof line, status);) {
    if (strncmp(line, "VmHWM:", 6) == 0) kib = atol(line + 6);
  }
  fclose(status);
  return 1024 * kib;
}
