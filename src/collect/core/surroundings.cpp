#include "collect/core/surroundings.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "collect/core/recorder.hpp"
#include "format/environment.hpp"

namespace gpuwhy::collect {
namespace {

using format::LibraryKind;

struct KnownLibrary {
  std::string_view prefix;
  LibraryKind kind;
};
constexpr std::array kKnownLibraries = {
    KnownLibrary{"libcuda.so", LibraryKind::kCudaDriver},
    KnownLibrary{"libcudart", LibraryKind::kCudaRuntime},
    KnownLibrary{"libOpenCL", LibraryKind::kOpenCl},
    KnownLibrary{"libomptarget", LibraryKind::kOpenMpTarget},
    KnownLibrary{"libgomp-plugin-", LibraryKind::kOpenMpTarget},
    KnownLibrary{"libze_loader", LibraryKind::kLevelZero},
    KnownLibrary{"libamdhip64", LibraryKind::kHip},
    KnownLibrary{"libhwloc", LibraryKind::kTopology},
};

// A cache of the handles and modules seen so far. An evicted entry is only examined again.
constinit std::array<std::atomic<uint64_t>, 1024> g_seen{};

// The path is part of the key, since an unloaded library's address can be reused.
bool is_new(uint64_t key, std::string_view path) {
  key += g_attachment;
  for (const char letter : path) key = key * 31 + static_cast<uint8_t>(letter);
  auto& slot = g_seen[(key * 0x9e3779b97f4a7c15U >> 40U) % g_seen.size()];
  return slot.load(std::memory_order_relaxed) != key && slot.exchange(key) != key;
}

// The libraries that once failed to load. A program may try again, in another folder.
constinit std::array<std::atomic<uint64_t>, 64> g_failed{};
constinit std::atomic<size_t> g_failures{0};
// The path that the thread last passed to dlopen, unless it has called dlsym since.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<char, 320> t_wanted{};

uint64_t hash_of_stem(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  uint64_t hash = 1;
  for (size_t at = 0; at < path.size() && path[at] != '.'; ++at)
    hash = hash * 31 + static_cast<uint8_t>(path[at]);
  return hash;
}

bool is_first_of_package(std::string_view path) {
  constexpr std::string_view kPackages = "-packages/";
  const size_t start = path.rfind(kPackages);
  const size_t end = start != path.npos ? path.find('/', start + kPackages.size()) : path.npos;
  return end != path.npos && is_new(0, {path.data(), end});
}

std::optional<LibraryKind> kind_of(uint64_t address, const char* path) {
  const char* slash = strrchr(path, '/');
  const std::string_view name = slash != nullptr ? slash + 1 : path;
  if (name.starts_with("libjulia")) trust_frame_pointers_in_generated_code();
  for (const KnownLibrary& known : kKnownLibraries) {
    if (name.starts_with(known.prefix)) return known.kind;
  }
  // With no device to build for, Clang makes no call for a region. It still links its runtime.
  const bool may_offload = name.empty() || imports_from_module(address, "GOMP_target") ||
                           needed_by_module(address, "libomp") != nullptr ||
                           needed_by_module(address, "libiomp") != nullptr ||
                           imports_from_module(address, "GOACC_") ||
                           needed_by_module(address, "libacchost") != nullptr ||
                           needed_by_module(address, "libnvomp") != nullptr;
  const bool had_failed = std::count(g_failed.begin(), g_failed.end(), hash_of_stem(name)) > 0;
  if (may_offload || had_failed) return LibraryKind::kProgram;
  return is_first_of_package(path) ? std::optional(LibraryKind::kPackage) : std::nullopt;
}

}  // namespace

void record_variable(const char* name) {
  if (const char* value = getenv(name)) record_now(format::Variable{name, value});
}

void record_rank() {
  for (const format::RankVariables& names : format::kRankVariables) {
    record_variable(names.rank);
    record_variable(names.size);
    if (names.mark != nullptr) record_variable(names.mark);
  }
}

void record_device_variables() {
  for (const char* name : format::kDeviceVariables) record_variable(name);
  record_variable(format::kLaunchBlockingVariable);
}

void record_new_libraries() {
  const int saved_errno = errno;
  if (Recorder recorder; recorder) {
    for_each_module([&](uint64_t address, const char* path) {
      const auto kind = is_new(address, path) ? kind_of(address, path) : std::nullopt;
      if (const auto module = kind ? module_at(address, recorder.path_buffer()) : std::nullopt) {
        recorder.write(now_ns(), format::Library{*kind, module->path, module->build_id});
      }
      return false;
    });
  }
  errno = saved_errno;
}

void note_wanted_library(const char* path) {
  const size_t bytes = path != nullptr ? strlen(path) + 1 : SIZE_MAX;
  t_wanted[0] = '\0';
  if (bytes <= t_wanted.size()) memcpy(t_wanted.data(), path, bytes);
}

void note_loader_error(const char* text) {
  if (text != nullptr && t_wanted[0] != '\0') {
    const int saved_errno = errno;
    const size_t place = g_failures++;
    if (Recorder recorder; recorder && place < g_failed.size()) {
      g_failed[place] = hash_of_stem(t_wanted.data());
      recorder.write(now_ns(), format::LoadFailure{recorder.stack(), t_wanted.data(), text});
    }
    errno = saved_errno;
  }
  t_wanted[0] = '\0';
}

void note_library_in_use(const void* handle) {
  const char* path = static_cast<const link_map*>(handle)->l_name;
  if (is_new(reinterpret_cast<uint64_t>(handle), path)) record_new_libraries();
}

}  // namespace gpuwhy::collect
