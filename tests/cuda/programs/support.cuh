#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

constexpr size_t kMiB = size_t{1} << 20U;

#define CHECK(call)                                                           \
  do {                                                                        \
    if (const int status = (call)) {                                          \
      std::fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, status); \
      std::exit(99);                                                          \
    }                                                                         \
  } while (false)

static __global__ void touch(float* data) { data[threadIdx.x] += 1; }

using Modes = std::map<std::string, void (*)()>;
