#include "collect/cuda/assertions.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "collect/core/recorder.hpp"
#include "collect/core/redirect.hpp"

namespace gpuwhy::collect::cuda {
namespace {

constinit std::atomic<bool> g_has_recorded{false};
constinit std::array<char, 2048> g_text{};

int on_print(FILE* file, const char* format, ...) {
  va_list arguments;
  if (strstr(format, "Assertion") != nullptr && !g_has_recorded.exchange(true)) {
    va_start(arguments, format);
    vsnprintf(g_text.data(), g_text.size(), format, arguments);
    va_end(arguments);
    record_now(format::DeviceAssertion{g_text.data()});
  }
  va_start(arguments, format);
  const int length = vfprintf(file, format, arguments);
  va_end(arguments);
  return length;
}

}  // namespace

void watch_assertions() {
  for_each_module([](uint64_t address, const char* path) {
    if (strstr(path, "/libcuda.so") == nullptr) return false;
    redirect_imports(address, "fprintf", [](const char* name, void* /*function*/) {
      return strcmp(name, "fprintf") == 0 ? reinterpret_cast<void*>(on_print) : nullptr;
    });
    return true;
  });
}

}  // namespace gpuwhy::collect::cuda
