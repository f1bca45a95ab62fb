#include "collect/cuda/kernels.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <mutex>

#include "collect/core/spin_lock.hpp"
#include "collect/cuda/card.hpp"

namespace gpuwhy::collect::cuda {
namespace {

GPUWHY_DRIVER(cuFuncGetAttribute);
GPUWHY_DRIVER(cuKernelGetAttribute);
GPUWHY_DRIVER(cuKernelGetFunction);
// From CUDA 12.3 and 12.4.
using GetName = CUresult(const char**, void*);
using GetParameter = CUresult(void*, size_t, size_t*, size_t*);
constinit DriverEntry<GetName> function_name("cuFuncGetName");
constinit DriverEntry<GetName> kernel_name("cuKernelGetName");
constinit DriverEntry<GetParameter> function_parameter("cuFuncGetParamInfo");
constinit DriverEntry<GetParameter> kernel_parameter("cuKernelGetParamInfo");
constinit DriverEntry<CUresult(CUfunction)> load_function("cuFuncLoad");

// A launch takes a CUfunction or a CUkernel. Querying one as the other can crash the driver, so a
// handle is queried only if the call that returned it was seen.
enum class Type : uint8_t { kUnknown, kFunction, kKernel };

struct Known {
  const void* handle;
  Handle id;
  const char* name;     // the driver's own
  uint32_t generation;  // the rest is valid if this equals g_generation
  Type type;
  bool has_sizes;
  uint8_t parameters;
  std::array<uint16_t, 56> sizes;
};

// A cache: an evicted handle is defined again, from its name alone.
constexpr size_t kSlots = 8192;
constexpr size_t kProbes = 8;
// The entries are used in order, so that a program's few dozen lie on a page or two.
constinit std::array<Known, 1 + kSlots> g_known{};
constinit std::array<uint16_t, kSlots> g_entry_in_slot{};  // or 0
constinit uint16_t g_entries = 0;
constinit SpinLock g_lock;
constinit std::atomic<uint32_t> g_generation{1};

Known& slot_of(const void* handle) {
  const size_t first = (reinterpret_cast<uint64_t>(handle) * 0x9e3779b97f4a7c15U >> 40U) % kSlots;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    uint16_t& entry = g_entry_in_slot[(first + probe) % kSlots];
    if (entry == 0) entry = ++g_entries;
    if (g_known[entry].handle == handle || g_known[entry].handle == nullptr) return g_known[entry];
  }
  return g_known[g_entry_in_slot[first]];
}

// Copies the entry to a thread-local, so that a launch reads the table only once. A defined kernel
// does not change for the rest of its generation.
Known& look_up(const void* handle) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Known last{};
  if (last.handle == handle && last.generation == g_generation.load(std::memory_order_relaxed)) {
    return last;
  }
  const std::lock_guard lock(g_lock);
  const Known& known = slot_of(handle);
  return last = known.handle == handle ? known : Known{.handle = handle};
}

// Libraries look a kernel up before each launch, so a repeated lookup must not reset its entry.
void note_type(const void* handle, Type type) {
  const std::lock_guard lock(g_lock);
  Known& known = slot_of(handle);
  if (known.handle != handle || known.type != type) known = {.handle = handle, .type = type};
}

uint32_t attribute_of(const Known& known, CUfunction_attribute attribute) {
  int value = 0;
  void* handle = const_cast<void*>(known.handle);
  if (known.type == Type::kFunction) {
    driver_cuFuncGetAttribute(&value, attribute, static_cast<CUfunction>(handle));
  } else if (const Handle device = current_device();
             known.type == Type::kKernel && device != Handle::kNone) {
    driver_cuKernelGetAttribute(&value, attribute, static_cast<CUkernel>(handle),
                                static_cast<CUdevice>(format::address_of(device) - 1));
  }
  return static_cast<uint32_t>(value);
}

void learn_parameters(Known& known) {
  known.has_sizes = false;
  if (known.type == Type::kUnknown) return;
  auto& ask = known.type == Type::kKernel ? kernel_parameter : function_parameter;
  // NOLINTNEXTLINE(bugprone-too-small-loop-variable): there are 56
  for (known.parameters = 0; known.parameters < known.sizes.size(); ++known.parameters) {
    size_t offset = 0;
    size_t size = 0;
    const CUresult status =
        ask(const_cast<void*>(known.handle), size_t{known.parameters}, &offset, &size);
    if (status != CUDA_SUCCESS) {
      known.has_sizes = status == CUDA_ERROR_INVALID_VALUE;  // which marks the end
      return;
    }
    known.sizes[known.parameters] = static_cast<uint16_t>(size);
  }
}

const char* ask_for_name(const Known& known) {
  if (known.generation == g_generation) return known.name;
  const OwnCalls own;
  const char* name = nullptr;
  if (known.type == Type::kUnknown) return nullptr;
  (known.type == Type::kKernel ? kernel_name : function_name)(&name,
                                                              const_cast<void*>(known.handle));
  return name;
}

void define(Known& known, const char* name) {
  const OwnCalls own;
  known.name = name != nullptr ? name : ask_for_name(known);
  const std::string_view text = known.name != nullptr ? known.name : "(unnamed kernel)";
  known.id = kernel_id_of(text);
  known.generation = g_generation;
  learn_parameters(known);
  record_now(format::Kernel{known.id, text, attribute_of(known, CU_FUNC_ATTRIBUTE_NUM_REGS),
                            attribute_of(known, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                            attribute_of(known, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)});
  const std::lock_guard lock(g_lock);
  slot_of(known.handle) = known;
}

// The arguments come packed in one buffer.
void scan_extra(void** extra, PointerList& pointers) {
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<size_t*>(extra[1]);
  }
  buffer != nullptr&& size != nullptr ? pointers.scan(buffer, *size) : pointers.mark_incomplete();
}

template <Type kType>
void on_handle(const Call& call) {
  if (call.succeeded()) note_type(*call.as<void* const*>(), kType);
}

template <Type kType>
void on_handles(const Call& call) {
  const auto& [handles, count] = call.as<EnumerateParameters>();
  for (unsigned i = 0; call.succeeded() && i < count; ++i) note_type(handles[i], kType);
}

constexpr std::array kHandlers = {
    Handler{"cuModuleGetFunction", on_handle<Type::kFunction>},
    Handler{"cuKernelGetFunction", on_handle<Type::kFunction>},
    Handler{"cuModuleEnumerateFunctions", on_handles<Type::kFunction>},
    Handler{"cuLibraryGetKernel", on_handle<Type::kKernel>},
    Handler{"cuLibraryEnumerateKernels", on_handles<Type::kKernel>},
};

}  // namespace

std::span<const Handler> kernel_handlers() { return kHandlers; }

Handle kernel_id_of(std::string_view name) {
  uint64_t hash = name.size();
  for (size_t at = 0; at < name.size(); at += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, name.data() + at, std::min(sizeof word, name.size() - at));
    hash = (std::rotl(hash, 29) ^ word) * 0x9e3779b97f4a7c15U;
  }
  return static_cast<Handle>(hash | uint64_t{1} << 63U);  // unlike any address
}

Interest note_launch(CUfunction function) {
  if (!is_collecting()) return Interest::kUsual;
  const Known& known = look_up(function);
  const char* name = ask_for_name(known);
  if (name == nullptr) return Interest::kNewWork;  // CUPTI can supply its name
  const Handle id = known.generation == g_generation ? known.id : kernel_id_of(name);
  return g_kernel_watch.note_launch(KernelWatch::slot_of(format::address_of(id)));
}

const char* name_of(CUfunction function) { return ask_for_name(look_up(function)); }

const char* name_in_graph(CUfunction function) {
  Known known = look_up(function);
  if (known.type != Type::kUnknown) return ask_for_name(known);
  note_type(function, Type::kFunction);
  known = {.handle = function, .type = Type::kFunction};
  return ask_for_name(look_up(function) = known);
}

void load_kernel(CUfunction function) {
  const Type type = look_up(function).type;
  if (type == Type::kUnknown) return;
  if (type == Type::kFunction ||
      driver_cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS) {
    load_function(function);
  }
}

Handle inspect_kernel(CUfunction function, const char* name, void** arguments, void** extra,
                      PointerList& pointers) {
  Known& known = look_up(function);
  if (known.generation != g_generation.load(std::memory_order_relaxed) ||
      (known.name == nullptr && name != nullptr)) {
    define(known, name);
  }
  if (extra != nullptr && arguments == nullptr) {
    scan_extra(extra, pointers);
  } else if (!known.has_sizes) {
    pointers.mark_incomplete();
  } else {
    for (size_t i = 0; arguments != nullptr && i < known.parameters; ++i) {
      pointers.scan_argument(arguments[i], known.sizes[i]);
    }
  }
  return known.id;
}

void forget_kernel_names() { ++g_generation; }

}  // namespace gpuwhy::collect::cuda
