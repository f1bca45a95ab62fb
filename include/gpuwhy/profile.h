// Profiles one region of a program from inside it, for any GPU API. For C99 and C++11.
//
//   gpuwhy_profile profile = gpuwhy_profile_begin("solve");
//   solve();
//   gpuwhy_profile_end(&profile);
//   fputs(gpuwhy_profile_text(&profile), stderr);
//   gpuwhy_profile_release(&profile);
//
// Start the program with `gpuwhy run --start-paused -- ./app`. Nothing of gpuwhy is linked: alone,
// the program finds no gpuwhy, marking does nothing, and the text says how to start it.
#ifndef GPUWHY_PROFILE_H
#define GPUWHY_PROFILE_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define GPUWHY_NULL nullptr
#else
#define GPUWHY_NULL NULL
#endif

// The fields are private. It belongs to one thread at a time; do not copy it once it is in use.
typedef struct gpuwhy_profile {  // NOLINT(readability-identifier-naming): a name for C
  uint64_t id;
  int is_open;
  char* summary;
} gpuwhy_profile;

// Private. Sets the function pointer at `function`, and returns 0 if there is no gpuwhy. The answer
// is kept in `known`, whose own address stands for none.
static inline int gpuwhy_detail_find(const char* name, void** known, void* function) {
  void* found = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!found) {
    void* program = dlopen(GPUWHY_NULL, RTLD_LAZY);
    found = program ? dlsym(program, name) : GPUWHY_NULL;
    if (!found) {
      dlerror();  // so that the program does not take the error for its own
      found = known;
    }
    __atomic_store_n(known, found, __ATOMIC_RELAXED);
  }
  memcpy(function, &found, sizeof found);
  return found != known;
}

// Starts a region, which covers every thread. If collection is paused, it resumes until the region
// ends. Regions may nest and overlap.
static inline gpuwhy_profile gpuwhy_profile_begin(const char* name) {
  gpuwhy_profile profile = {0, 0, GPUWHY_NULL};
  static void* known;
  uint64_t (*begin)(const char*);
  if (gpuwhy_detail_find("gpuwhy_v1_begin", &known, &begin)) profile.id = begin(name);
  profile.is_open = profile.id != 0;
  return profile;
}

// It does not wait for the device: work that was launched in the region counts wherever it ends.
static inline void gpuwhy_profile_end(gpuwhy_profile* profile) {
  static void* known;
  void (*end)(uint64_t);
  if (profile->is_open && gpuwhy_detail_find("gpuwhy_v1_end", &known, &end)) end(profile->id);
  profile->is_open = 0;
}

// The summary for a person, or else why there is none; never null. It lasts until the release.
//
// The first call of this or of the next three ends the region, waits for the device and runs gpuwhy
// as a child process.
static inline const char* gpuwhy_profile_text(gpuwhy_profile* profile) {
  static void* known;
  char* (*summary)(uint64_t);
  gpuwhy_profile_end(profile);
  if (profile->id == 0 || !gpuwhy_detail_find("gpuwhy_v1_summary", &known, &summary)) {
    return "There is no profile, since gpuwhy is not recording this program. Start it with:\n"
           "  gpuwhy run --start-paused -- PROGRAM\n";
  }
  if (!profile->summary) profile->summary = summary(profile->id);
  return profile->summary && *profile->summary ? profile->summary
                                               : "There is no profile: gpuwhy could not be run.\n";
}

// The same as `gpuwhy report --format json` has it, or null if there is none.
static inline const char* gpuwhy_profile_json(gpuwhy_profile* profile) {
  const char* text = gpuwhy_profile_text(profile);
  const char* json = text + strlen(text) + 1;
  return text == profile->summary && *json ? json : GPUWHY_NULL;
}

// Private. Adds up one column of the lines "CALLS NANOSECONDS NAME" that follow the JSON.
static inline int64_t gpuwhy_detail_sum(gpuwhy_profile* profile, const char* kernel, int column) {
  const char* json = gpuwhy_profile_json(profile);
  const size_t length = kernel ? strlen(kernel) : 0;
  int64_t sum = 0;
  if (!json) return -1;
  for (const char* line = json + strlen(json) + 1; strchr(line, '\n');
       line = strchr(line, '\n') + 1) {
    char* name;
    const int64_t calls = strtoll(line, &name, 10);
    const int64_t time_ns = strtoll(name, &name, 10);
    name += strncmp(name, " void ", 6) == 0 ? 6 : 1;
    if (!kernel || (strncmp(name, kernel, length) == 0 && strchr("\n(<", name[length]))) {
      sum += column == 0 ? calls : time_ns;
    }
  }
  return sum;
}

// Of the kernels with that name, which needs no parameters or template arguments, or of all if it
// is null. They give -1 if there is no profile.
static inline int64_t gpuwhy_profile_launches(gpuwhy_profile* profile, const char* kernel) {
  return gpuwhy_detail_sum(profile, kernel, 0);
}
static inline int64_t gpuwhy_profile_kernel_ns(gpuwhy_profile* profile, const char* kernel) {
  return gpuwhy_detail_sum(profile, kernel, 1);
}

// Ends the region if need be, and frees its summary.
static inline void gpuwhy_profile_release(gpuwhy_profile* profile) {
  gpuwhy_profile_end(profile);
  free(profile->summary);
  profile->summary = GPUWHY_NULL;
  profile->id = 0;
}

// A named range of this thread, as with NVTX or ITT. Ranges nest, and do not resume collection.
static inline void gpuwhy_range_push(const char* name) {
  static void* known;
  void (*push)(const char*);
  if (gpuwhy_detail_find("gpuwhy_v1_push", &known, &push)) push(name);
}
static inline void gpuwhy_range_pop(void) {  // NOLINT(modernize-redundant-void-arg): for C
  static void* known;
  void (*pop)(void);  // NOLINT(modernize-redundant-void-arg)
  if (gpuwhy_detail_find("gpuwhy_v1_pop", &known, &pop)) pop();
}

#undef GPUWHY_NULL

#ifdef __cplusplus
namespace gpuwhy {

// A region that lasts to the end of its scope, or until it is asked for its summary.
class Profile {
 public:
  explicit Profile(const char* name = "region") noexcept : profile_(gpuwhy_profile_begin(name)) {}
  Profile(Profile&& other) noexcept : profile_(other.take()) {}
  Profile& operator=(Profile&& other) noexcept {
    const gpuwhy_profile taken = other.take();
    gpuwhy_profile_release(&profile_);
    profile_ = taken;
    return *this;
  }
  ~Profile() { gpuwhy_profile_release(&profile_); }

  void end() noexcept { gpuwhy_profile_end(&profile_); }
  const char* text() { return gpuwhy_profile_text(&profile_); }
  const char* json() { return gpuwhy_profile_json(&profile_); }
  int64_t launches(const char* kernel = nullptr) {
    return gpuwhy_profile_launches(&profile_, kernel);
  }
  int64_t kernel_ns(const char* kernel = nullptr) {
    return gpuwhy_profile_kernel_ns(&profile_, kernel);
  }

 private:
  gpuwhy_profile take() noexcept {
    const gpuwhy_profile taken = profile_;
    profile_ = gpuwhy_profile();
    return taken;
  }

  gpuwhy_profile profile_;
};

class Range {
 public:
  explicit Range(const char* name) noexcept { gpuwhy_range_push(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { gpuwhy_range_pop(); }
};

}  // namespace gpuwhy
#endif

#endif
