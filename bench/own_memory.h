#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The key is "VmRSS:" for now, or "VmHWM:" for the peak.
static inline long own_memory_bytes(const char* key) {
  FILE* status = fopen("/proc/self/status", "r");
  long kib = 0;
  for (char line[256]; fgets(line, sizeof line, status);) {
    if (strncmp(line, key, strlen(key)) == 0) kib = atol(line + strlen(key));
  }
  fclose(status);
  return 1024 * kib;
}
