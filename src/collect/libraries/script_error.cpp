#include "collect/libraries/script_error.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "collect/core/entry.hpp"
#include "collect/core/recorder.hpp"
#include "format/known_errors.hpp"

namespace gpuwhy::collect {
namespace {

// Python's functions, all of its stable interface. They are called with the GIL held.
constinit Entry<0, int()> holds_gil("PyGILState_Check");
constinit Entry<nullptr, void*()> pending_error("PyErr_Occurred");
constinit Entry<0, void()> clear_error("PyErr_Clear");
constinit Entry<0, void(void*)> drop_reference("Py_DecRef");
constinit Entry<nullptr, void*(const char*)> import_module("PyImport_ImportModule");
constinit Entry<nullptr, void*(const char*)> variable_of_sys("PySys_GetObject");
constinit Entry<nullptr, void*(void*, const char*)> attribute_of("PyObject_GetAttrString");
constinit Entry<nullptr, void*(void*, ...)> call("PyObject_CallFunctionObjArgs");
constinit Entry<nullptr, void*(const char*, ...)> build_value("Py_BuildValue");
constinit Entry<nullptr, void*(void*, void*, void*)> new_function("PyCFunction_NewEx");
constinit Entry<nullptr, void*(void*, ssize_t)> item_of("PySequence_GetItem");
constinit Entry<nullptr, void*(void*)> string_of("PyObject_Str");
constinit Entry<nullptr, const char*(void*)> text_of_string("PyUnicode_AsUTF8");

// Owns a reference to a Python object, or none if getting the object failed.
class Reference {
 public:
  explicit Reference(void* object) : object_(object) {
    if (object == nullptr) clear_error.get()();
  }
  Reference(const Reference&) = delete;
  Reference& operator=(Reference&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Reference() { drop_reference.get()(object_); }

  [[nodiscard]] void* get() const { return object_; }
  Reference operator[](const char* name) const {
    return Reference(object_ != nullptr ? attribute_of(object_, name) : nullptr);
  }
  [[nodiscard]] Reference as_string() const {
    return Reference(object_ != nullptr ? string_of(object_) : nullptr);
  }
  // Calls `use` if the object is a string.
  void with_text(const auto& use) const {
    const char* text = object_ != nullptr ? text_of_string(object_) : nullptr;
    text != nullptr ? use(std::string_view(text)) : clear_error.get()();
  }

 private:
  void* object_;
};

class Text {
 public:
  void add(std::string_view part) {
    size_ += part.copy(&letters_[size_], letters_.size() - 1 - size_);
  }
  void add(const Reference& object) {
    object.with_text([&](std::string_view text) { add(text); });
  }
  [[nodiscard]] std::string_view view() const { return {letters_.data(), size_}; }

 private:
  std::array<char, format::kMaxTextBytes / 2> letters_{};
  size_t size_ = 0;
};
constinit Text g_frames;
constinit Text g_message;

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

void add_message(std::string_view text) {
  for (const std::string_view phrase : format::kErrorPhrases) {
    if (!has_any(text, {phrase})) continue;
    g_message.add(phrase);
    g_message.add("\n");
  }
  // The frames of a worker's traceback.
  constexpr std::string_view kFrame = "\n  File \"";
  for (size_t at = text.find(kFrame); at != text.npos; at = text.find(kFrame, at + 1)) {
    g_frames.add({&text[at + 1], std::min(text.find('\n', at + 1), text.size()) - at - 1});
    g_frames.add("\n");
  }
}

// Pytest too sets sys.last_value. Only an exception that left the outermost frame ended the script.
bool was_uncaught(const Reference& error) {
  const Reference caller = error["__traceback__"]["tb_frame"]["f_back"];
  return caller.get() != nullptr && caller["f_code"].get() == nullptr;
}

void* record_script_error(void* /*self*/, void* /*arguments*/) {
  void* last = is_recording() && is_recorded_process() ? variable_of_sys("last_value") : nullptr;
  if (last == nullptr) return build_value("");
  const Reference error(build_value("O", last));
  if (!was_uncaught(error)) return build_value("");
  g_frames = g_message = {};
  for (Reference link = error["__traceback__"]; link["tb_frame"].get() != nullptr;
       link = link["tb_next"]) {
    const Reference code = link["tb_frame"]["f_code"];
    g_frames.add("  File \"");
    g_frames.add(code["co_filename"]);
    g_frames.add("\", line ");
    g_frames.add(link["tb_lineno"].as_string());
    g_frames.add(", in ");
    g_frames.add(code["co_name"]);
    g_frames.add("\n");
  }
  // str(error) could run the program's own code.
  if (const Reference arguments = error["args"]; arguments.get() != nullptr)
    Reference(item_of(arguments.get(), 0)).with_text(add_message);
  if (!g_message.view().empty()) record_now(format::ScriptError{g_message.view(), g_frames.view()});
  return build_value("");
}

struct MethodDefinition {
  static constexpr int kTakesNoArguments = 4;
  const char* name = "gpuwhy_record_error";
  void* (*function)(void*, void*) = record_script_error;
  int flags = kTakesNoArguments;
  const char* documentation = nullptr;
};
constinit MethodDefinition g_method;

}  // namespace

void watch_script_error(const void* library, const char* name) {
  static constinit std::atomic<bool> is_done{false};
  if (is_done || !std::string_view(name).starts_with("PyInit_") || !is_recording() ||
      !has_any(static_cast<const link_map*>(library)->l_name, {"/torch/", "/jaxlib/", "/cupy/"}) ||
      holds_gil() == 0 || pending_error() != nullptr || is_done.exchange(true))
    return;
  const Reference function(new_function(&g_method, nullptr, nullptr));
  const Reference add = Reference(import_module("atexit"))["register"];
  if (function.get() == nullptr || add.get() == nullptr) return;
  const Reference result(call(add.get(), function.get(), nullptr));
}

}  // namespace gpuwhy::collect
