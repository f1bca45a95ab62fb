#include "collect/cuda/assertions.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "collect/core/recorder.hpp"
#include "collect/core/redirect.hpp"
#include "collect/core/spin_lock.hpp"

namespace gpuwhy::collect::cuda {
namespace {

constexpr size_t kLongestLine = 2048;

constinit std::atomic<bool> g_has_recorded{false};
constinit SpinLock g_lock;
constinit std::array<char, kLongestLine> g_line{};
constinit size_t g_length = 0;

bool is_wanted(const FILE* file) { return file == stderr && !g_has_recorded; }

// The driver prints a line in pieces.
void note_output(std::string_view text) {
  const std::unique_lock lock(g_lock, std::try_to_lock);
  for (const char letter : lock ? text : "") {
    if (letter != '\n') {
      if (g_length < g_line.size()) g_line[g_length++] = letter;
      continue;
    }
    const std::string_view line(g_line.data(), std::exchange(g_length, 0));
    if (line.find("] Assertion `") != line.npos && !g_has_recorded.exchange(true))
      record_now(format::DeviceAssertion{line});
  }
}

int on_vfprintf(FILE* file, const char* format, va_list arguments) {
  if (is_wanted(file)) {
    std::array<char, kLongestLine> text{};
    va_list copy;
    va_copy(copy, arguments);
    vsnprintf(text.data(), text.size(), format, copy);
    va_end(copy);
    note_output(text.data());
  }
  return vfprintf(file, format, arguments);
}

int on_fprintf(FILE* file, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = on_vfprintf(file, format, arguments);
  va_end(arguments);
  return length;
}

size_t on_fwrite(const void* data, size_t size, size_t count, FILE* file) {
  if (is_wanted(file)) note_output({static_cast<const char*>(data), size * count});
  return fwrite(data, size, count, file);
}

int on_fputs(const char* text, FILE* file) {
  if (is_wanted(file)) note_output(text);
  return fputs(text, file);
}

int on_fputc(int letter, FILE* file) {
  const auto byte = static_cast<char>(letter);
  if (is_wanted(file)) note_output({&byte, 1});
  return fputc(letter, file);
}

void* printer_for(const char* name, void* /*function*/) {
  const std::string_view wanted = name;
  if (wanted == "vfprintf") return reinterpret_cast<void*>(on_vfprintf);
  if (wanted == "fprintf") return reinterpret_cast<void*>(on_fprintf);
  if (wanted == "fwrite") return reinterpret_cast<void*>(on_fwrite);
  if (wanted == "fputs") return reinterpret_cast<void*>(on_fputs);
  return wanted == "fputc" || wanted == "putc" ? reinterpret_cast<void*>(on_fputc) : nullptr;
}

}  // namespace

void watch_assertions() {
  for_each_module([](uint64_t address, const char* path) {
    if (strstr(path, "/libcuda.so") == nullptr) return false;
    redirect_imports(address, "", printer_for);
    return true;
  });
}

}  // namespace gpuwhy::collect::cuda
