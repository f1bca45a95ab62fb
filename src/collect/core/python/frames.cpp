#include "collect/core/python/frames.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "collect/core/loaded_module.hpp"
#include "collect/core/python/layout.hpp"
#include "collect/core/python/line_table.hpp"

namespace gpuwhy::collect::python {
namespace {

// Written once, before g_layout.
struct Interpreter {
  const char* (*thread_state)();
  int (*is_finalizing)();
  const void* code_type;
};
constinit Interpreter g_interpreter{};
constinit std::atomic<const Layout*> g_layout{nullptr};
constinit std::atomic<uint64_t> g_module_start{0};

template <class T = const char*>
T field(const char* object, size_t offset) {
  T value;
  memcpy(&value, object + offset, sizeof value);
  return value;
}

// `version` is like "3.12.1" or "3.14.0b2".
const Layout* layout_of(std::string_view version, const char* runtime) {
  constexpr unsigned kFreeThreadedFlag = 16;  // in what 3.13 and later publish for debuggers
  if (!version.starts_with("3.") || version.find_first_of("ab") != std::string_view::npos) {
    return nullptr;
  }
  unsigned minor = 0;
  for (size_t at = 2; at < version.size() && version[at] != '.'; ++at) {
    minor = 10 * minor + static_cast<unsigned>(version[at] - '0');
  }
  const bool free_threaded =
      minor >= 13 && runtime != nullptr && field<uint64_t>(runtime, kFreeThreadedFlag) != 0;
  const auto* found = std::find_if(kLayouts.begin(), kLayouts.end(), [&](const Layout& layout) {
    return layout.minor == minor && layout.free_threaded == free_threaded;
  });
  return found != kLayouts.end() ? found : nullptr;
}

// Up to 3.12, a build with Py_TRACE_REFS has two more pointers at the start of every object.
bool has_longer_objects(const Layout& layout, uint64_t module_start) {
  return layout.minor <= 12 && symbol_in_module(module_start, "_Py_ForgetReference") != nullptr;
}

// An executable that refers to a library's variable gets a copy of it, which the library uses too.
const void* code_type_of(uint64_t module_start) {
  const void* copy = symbol_in_module(getauxval(AT_ENTRY), "PyCode_Type");
  return copy != nullptr ? copy : symbol_in_module(module_start, "PyCode_Type");
}

uint32_t offset_in(const Layout& layout, const char* frame, const char* code) {
  if (layout.minor <= 10) {
    const int index = std::max(field<int>(frame, layout.frame_instruction), 0);
    return static_cast<uint32_t>(layout.minor == 9 ? index : 2 * index);
  }
  const char* first = code + layout.code_instructions;
  if (layout.copies_bytecode()) {
    const auto copy = field<uint32_t>(frame, kFrameBytecodeCopy);
    first = field(field(code, kCodeBytecodeCopies), sizeof(void*) * (1 + copy));
  }
  return static_cast<uint32_t>(
      std::max<ptrdiff_t>(field(frame, layout.frame_instruction) - first, 0));
}

char* put_utf8(char* out, uint32_t point) {
  // That is how Python holds the bytes of a file name that are no UTF-8.
  const bool is_escaped_byte = point >= 0xdc80 && point <= 0xdcff;
  if (point < 0x80 || is_escaped_byte) {
    *out++ = static_cast<char>(point);
    return out;
  }
  unsigned rest = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  *out++ = static_cast<char>((0xff80U >> rest) | (point >> (6 * rest)));
  while (rest-- > 0) *out++ = static_cast<char>(0x80U | ((point >> (6 * rest)) & 0x3fU));
  return out;
}

std::string_view text_of(const Layout& layout, const char* string, std::span<char> buffer) {
  const uint32_t state =
      field<uint32_t>(string, layout.string_state()) >> layout.string_kind_shift();
  const size_t width = state & 7U;
  const bool is_compact = (state & 8U) != 0;  // all but instances of a subclass of str
  if (!is_compact || width > sizeof(uint32_t)) return {};
  const char* characters = string + ((state & 16U) != 0 ? layout.ascii_text : layout.unicode_text);
  const auto length = field<size_t>(string, layout.object_size());
  char* out = buffer.data();
  for (size_t i = 0; i < length && out + 4 <= buffer.data() + buffer.size(); ++i) {
    uint32_t point = 0;
    memcpy(&point, characters + i * width, width);
    out = put_utf8(out, point);
  }
  return {buffer.data(), out};
}

std::string_view file_of(const Layout& layout, const char* code, std::span<char> buffer) {
  const char* string = field(code, layout.code_file);
  const std::string_view name = text_of(layout, string, buffer);
  if (name.empty() || name.starts_with('/') || name.starts_with('<')) return name;
  const size_t folder_size =
      getcwd(buffer.data(), buffer.size() / 2) != nullptr ? strlen(buffer.data()) + 1 : 0;
  if (folder_size > 0) buffer[folder_size - 1] = '/';
  return {buffer.data(), folder_size + text_of(layout, string, buffer.subspan(folder_size)).size()};
}

}  // namespace

std::optional<format::Notice> consider_module(uint64_t start) {
  if (g_module_start.load(std::memory_order_relaxed) != 0) return std::nullopt;
  void* thread_state = symbol_in_module(start, "PyGILState_GetThisThreadState");
  void* get_version = symbol_in_module(start, "Py_GetVersion");
  uint64_t none = 0;
  if (thread_state == nullptr || get_version == nullptr ||
      !g_module_start.compare_exchange_strong(none, start)) {
    return std::nullopt;
  }
  std::string_view version = reinterpret_cast<const char* (*)()>(get_version)();
  version = {version.data(), std::min(version.find(' '), version.size())};
  void* is_finalizing = symbol_in_module(start, "Py_IsFinalizing");
  if (is_finalizing == nullptr) is_finalizing = symbol_in_module(start, "_Py_IsFinalizing");
  const Layout* layout =
      layout_of(version, static_cast<const char*>(symbol_in_module(start, "_PyRuntime")));
  if (layout == nullptr || is_finalizing == nullptr || has_longer_objects(*layout, start)) {
    return format::Notice{format::NoticeKind::kUnknownPython, version};
  }
  g_interpreter = {reinterpret_cast<const char* (*)()>(thread_state),
                   reinterpret_cast<int (*)()>(is_finalizing), code_type_of(start)};
  g_layout.store(layout, std::memory_order_release);
  return std::nullopt;
}

void forget_unloaded_interpreter() {
  const uint64_t start = g_module_start;
  if (start == 0 || symbol_in_module(start, "Py_GetVersion") != nullptr) return;
  g_layout = nullptr;
  g_module_start = 0;
}

size_t walk(std::span<Frame> frames) {
  const Layout* layout = g_layout.load(std::memory_order_acquire);
  // An interpreter that is shutting down frees the states of threads that still run.
  if (layout == nullptr || g_interpreter.is_finalizing() != 0) return 0;
  const char* thread = g_interpreter.thread_state();
  const char* frame = thread != nullptr ? field(thread, layout->thread_frame) : nullptr;
  if (frame != nullptr && layout->cframe_frame >= 0) frame = field(frame, layout->cframe_frame);

  size_t count = 0;
  for (; frame != nullptr && count < frames.size(); frame = field(frame, layout->frame_previous)) {
    const uint8_t entry = layout->minor >= 11 ? field<uint8_t>(frame, layout->frame_entry) : 1;
    if (layout->minor >= 12 && entry >= kFirstMarkerOwner) {
      if (count > 0) frames[count - 1].is_entry = true;
      continue;
    }
    constexpr uint64_t kTagBits = 3;
    const auto* code =
        reinterpret_cast<const char*>(field<uint64_t>(frame, layout->frame_code) & ~kTagBits);
    if (code == nullptr || field(code, layout->object_type()) != g_interpreter.code_type) continue;
    frames[count++] = {code, offset_in(*layout, frame, code), layout->minor <= 11 && entry != 0};
  }
  return count;
}

// A freed code object's address is soon another's, so what it points to counts as well.
uint64_t identity_of(const Frame& frame) {
  const Layout& layout = *g_layout.load(std::memory_order_relaxed);
  const char* file = field(frame.code, layout.code_file);
  const char* lines = field(frame.code, layout.code_lines());
  uint64_t hash = frame.offset * 2 + (frame.is_entry ? 1 : 0);
  for (const uint64_t part :
       {reinterpret_cast<uint64_t>(frame.code), reinterpret_cast<uint64_t>(file),
        field<uint64_t>(frame.code, layout.code_name()),
        reinterpret_cast<uint64_t>(lines) ^ field<uint64_t>(lines, layout.object_size()) << 48U,
        field<uint64_t>(file, layout.object_size()) << 32U |
            field<uint32_t>(frame.code, layout.code_first_line)}) {
    hash = (std::rotl(hash, 29) ^ part) * 0x9e3779b97f4a7c15U;
  }
  return hash;
}

format::ScriptFrame describe(const Frame& frame, std::span<char> buffer) {
  constexpr size_t kMaxNameBytes = 256;
  const Layout& layout = *g_layout.load(std::memory_order_relaxed);
  const char* lines = field(frame.code, layout.code_lines());
  const std::span table(reinterpret_cast<const uint8_t*>(lines + layout.bytes_data()),
                        field<size_t>(lines, layout.object_size()));
  return {.id = identity_of(frame),
          .file = file_of(layout, frame.code, buffer.subspan(kMaxNameBytes)),
          .function =
              text_of(layout, field(frame.code, layout.code_name()), buffer.first(kMaxNameBytes)),
          .line = line_at(layout.minor, table, field<int>(frame.code, layout.code_first_line),
                          frame.offset),
          .is_entry = frame.is_entry};
}

}  // namespace gpuwhy::collect::python
