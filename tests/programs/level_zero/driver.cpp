// The tables through which the loader calls the test device. A module is text: each kernel's name,
// and its nanoseconds. The kernel "vadd" adds two arrays of floats into a third, and the others do
// nothing.
#include <level_zero/ze_ddi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "tables.hpp"

namespace fake {
namespace {

using Module = std::map<std::string, uint64_t>;
struct Kernel {
  std::string name;
  uint64_t duration_ns;
  uint32_t group_threads = 1;
  std::array<float*, 3> arguments{};
};

constexpr auto kListOne = [](auto* count, auto* handles) {
  *count = 1;
  if (handles != nullptr) give(handles, &device());
};
constexpr auto kDrain = [](auto* queue, uint64_t timeout_ns) {
  return device().wait_until([&] { return as<Queue>(queue).commands.empty(); }, timeout_ns);
};
constexpr auto kAwait = [](auto* event, uint64_t timeout_ns) {
  const Pool* pool = as<Event>(event).pool;
  require(pool == nullptr || (pool->description.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0,
          "the host asks only events that it can see");
  return device().wait_until([&] { return as<Event>(event).is_signalled; }, timeout_ns);
};
constexpr auto kReset = [](auto* event) {
  require(as<Event>(event).users == 0, "an event is not reset while a command is to signal it");
  const Pool* pool = as<Event>(event).pool;
  require(pool == nullptr || !pool->counts, "a counter-based event is never reset");
  as<Event>(event).is_signalled = false;
};

// Past any hook on mmap, as a real driver's memory is.
ze_result_t allocate(ze_memory_type_t type, size_t bytes, void** result) {
  // As Intel's driver does, it may find only later that it lacks the memory.
  if (getenv("FAKE_ZE_OVERCOMMITS") == nullptr && type != ZE_MEMORY_TYPE_HOST &&
      device().used_bytes + bytes > kMemoryBytes)
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  *result = reinterpret_cast<void*>(syscall(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  device().blocks[static_cast<char*>(*result)] = {bytes, type};
  device().used_bytes += type != ZE_MEMORY_TYPE_HOST ? bytes : 0;
  return ZE_RESULT_SUCCESS;
}

void fill(ze_global_dditable_t& table) {
  // As Intel's driver does.
  set(table.pfnInit, [](auto) {
    const bool fails =
        getenv("ZET_ENABLE_METRICS") != nullptr && getenv("FAKE_ZE_FAMILY") == nullptr;
    return fails ? ZE_RESULT_ERROR_UNINITIALIZED : ZE_RESULT_SUCCESS;
  });
}

ze_result_t create_event(ze_event_pool_handle_t handle, const ze_event_desc_t* how,
                         ze_event_handle_t* result) {
  auto& pool = as<Pool>(handle);
  require(how->index < pool.description.count && pool.taken.insert(how->index).second,
          "an event has a free place in its pool");
  give(result, new Event{&pool, how->index});
  return ZE_RESULT_SUCCESS;
}

struct CounterEventDescription {
  uint32_t type;
  const void* next;
  uint32_t flags;
};

// It starts as signalled.
ze_result_t create_counter_event(ze_context_handle_t context, ze_device_handle_t /*device*/,
                                 const CounterEventDescription* how, ze_event_handle_t* result) {
  const ze_event_pool_flags_t flags =
      ((how->flags & 4U) != 0 ? ZE_EVENT_POOL_FLAG_HOST_VISIBLE : 0) |
      ((how->flags & 16U) != 0 ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0);
  give(result, new Event{.pool = new Pool{&as<Context>(context), {.flags = flags}, {}, true},
                         .is_signalled = true});
  return ZE_RESULT_SUCCESS;
}

template <bool kBegins>
ze_result_t capture(ze_command_list_handle_t list) {
  as<Queue>(list).is_capturing = kBegins;
  return ZE_RESULT_SUCCESS;
}

void fill(ze_driver_dditable_t& table) {
  // Extensions are called past the loader and its layers.
  set(table.pfnGetExtensionFunctionAddress, [](auto, std::string_view name, void** function) {
    give(function, create_event);
    if (name == "zexCounterBasedEventCreate2") give(function, create_counter_event);
    if (name == "zeCommandListBeginGraphCaptureExp") give(function, capture<true>);
    if (name == "zeCommandListEndGraphCaptureExp") give(function, capture<false>);
  });
  set(table.pfnGet, kListOne);
  set(table.pfnGetApiVersion, [](auto, auto* version) { *version = ZE_API_VERSION_1_3; });
  set(table.pfnGetProperties, [](auto, auto* about) { about->driverVersion = 1; });
  set(table.pfnGetExtensionProperties, [](auto, auto* count, auto) { *count = 0; });
}

void fill(ze_device_dditable_t& table) {
  set(table.pfnGet, [](auto, auto* count, auto* handles) { kListOne(count, handles); });
  set(table.pfnGetProperties, [](auto, ze_device_properties_t* about) {
    *about = {.stype = about->stype,
              .pNext = about->pNext,
              .type = ZE_DEVICE_TYPE_GPU,
              .maxMemAllocSize = kMemoryBytes,
              .physicalEUSimdWidth = 8,
              .numSubslicesPerSlice = 4,
              .numSlices = 1,
              .timerResolution = about->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
                                     ? 1'000'000'000 / kTickNs
                                     : kTickNs,
              .timestampValidBits = kValidBits,
              .kernelTimestampValidBits = kValidBits,
              .uuid = kUuid};
    strcpy(about->name, "Test device");
  });
  set(table.pfnGetMemoryProperties, [](auto, auto* count, auto* parts) {
    *count = 1;
    if (parts == nullptr) return;
    parts->totalSize = kMemoryBytes;
    if (auto* more = static_cast<ze_device_memory_ext_properties_t*>(parts->pNext)) {
      more->readBandwidth = more->writeBandwidth = peak_bytes_per_ns();
      more->bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
    }
  });
  set(table.pfnGetGlobalTimestamps,
      [](auto, auto* host, auto* ticks) { *ticks = ticks_at(*host = now_ns()); });
}

void fill(ze_context_dditable_t& table) {
  set(table.pfnCreate, [](auto, auto, auto* result) { give(result, new Context); });
  set(table.pfnMakeMemoryResident, [](auto...) {
    return device().used_bytes <= kMemoryBytes ? ZE_RESULT_SUCCESS
                                               : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  });
  set(table.pfnDestroy, [](auto* context) {
    require(as<Context>(context).pools == 0, "a context outlasts its pools of events and queries");
    delete &as<Context>(context);
  });
}

void fill(ze_command_queue_dditable_t& table) {
  set(table.pfnCreate, [](auto* context, auto, auto* how, auto* result) {
    give(result,
         new Queue{&as<Context>(context), true, how->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS});
  });
  set(table.pfnDestroy, [](auto* queue) {
    require(as<Queue>(queue).commands.empty(), "a queue is idle when it is destroyed");
    delete &as<Queue>(queue);
  });
  set(table.pfnExecuteCommandLists, [](auto* handle, uint32_t count, auto* lists, auto* fence) {
    auto& queue = as<Queue>(handle);
    for (uint32_t i = 0; i < count; ++i) {
      auto& list = as<Queue>(lists[i]);
      require(list.is_closed && list.executions++ == 0,
              "a list is closed, and not running, when it is executed");
      for (const Command& command : list.commands) device().submit(queue, command);
      device().submit(queue, {.effect = [&list] { --list.executions; }});
    }
    device().submit(queue, {.signal = reinterpret_cast<Event*>(fence)});
    if (queue.is_synchronous) kDrain(handle, UINT64_MAX);
  });
  set(table.pfnSynchronize, kDrain);
}

void fill(ze_command_list_dditable_t& table) {
  set(table.pfnCreate, [](auto* context, auto, auto, auto* result) {
    give(result, new Queue{&as<Context>(context)});
  });
  set(table.pfnCreateImmediate, [](auto* context, auto, auto* how, auto* result) {
    give(result,
         new Queue{&as<Context>(context), true, how->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS});
  });
  set(table.pfnDestroy, [](auto* handle) {
    auto& list = as<Queue>(handle);
    require(list.is_immediate ? list.commands.empty() : list.executions == 0,
            "a list is idle when it is destroyed");
    delete &list;
  });
  set(table.pfnClose, [](auto* list) { as<Queue>(list).is_closed = true; });
  set(table.pfnReset, [](auto* list) {
    require(as<Queue>(list).executions == 0, "a list is idle when it is reset");
    as<Queue>(list) = {as<Queue>(list).context};
  });
  set(table.pfnAppendBarrier, [](auto* list, auto... events) { append(list, {}, events...); });
  set(table.pfnAppendSignalEvent, [](auto* list, auto* event) { append(list, {}, event); });
  set(table.pfnAppendEventReset, [](auto* list, auto* event) {
    append(list, {.effect = [event] { as<Event>(event).is_signalled = false; }}, nullptr);
  });
  set(table.pfnAppendMemoryCopy,
      [](auto* list, void* to, const void* from, size_t bytes, auto... events) {
        const bool is_pageable = device().type_of(to) == ZE_MEMORY_TYPE_UNKNOWN ||
                                 device().type_of(from) == ZE_MEMORY_TYPE_UNKNOWN;
        append(list, {bytes / (is_pageable ? 5 : 10), [=] { memcpy(to, from, bytes); }}, events...);
      });
  set(table.pfnAppendMemoryFill,
      [](auto* list, void* to, const void* pattern, size_t, size_t bytes, auto... events) {
        append(list,
               {bytes / 10,
                [=, byte = *static_cast<const char*>(pattern)] { memset(to, byte, bytes); }},
               events...);
      });
  constexpr auto kTakesNoTime = [](auto* list, auto, auto, auto, auto... events) {
    append(list, {}, events...);
  };
  set(table.pfnAppendImageCopyFromMemory, kTakesNoTime);
  set(table.pfnAppendImageCopyToMemory, kTakesNoTime);
  set(table.pfnAppendLaunchKernel, [](auto* list, auto* handle, auto* groups, auto... events) {
    const Kernel& kernel = as<Kernel>(handle);
    const auto run = [kernel, count = groups->groupCountX * kernel.group_threads] {
      count_kernel(kernel.name, kernel.duration_ns);
      const auto& [a, b, sum] = kernel.arguments;
      for (uint32_t i = 0; kernel.name == "vadd" && i < count; ++i) sum[i] = a[i] + b[i];
    };
    append(list, {kernel.duration_ns, run}, events...);
  });
}

void fill(ze_fence_dditable_t& table) {
  set(table.pfnCreate, [](auto, auto, auto* result) { give(result, new Event); });
  set(table.pfnDestroy, [](auto* fence) { delete &as<Event>(fence); });
  set(table.pfnHostSynchronize, kAwait);
  set(table.pfnQueryStatus, [](auto* fence) { return kAwait(fence, 0); });
  set(table.pfnReset, kReset);
}

void fill(ze_event_pool_dditable_t& table) {
  set(table.pfnCreate, [](auto* context, auto* how, auto, auto, auto* result) {
    ++as<Context>(context).pools;
    give(result, new Pool{&as<Context>(context), *how});
  });
  set(table.pfnDestroy, [](auto* pool) {
    require(as<Pool>(pool).taken.empty(), "a pool outlasts its events");
    --as<Pool>(pool).context->pools;
    delete &as<Pool>(pool);
  });
}

void fill(ze_event_dditable_t& table) {
  set(table.pfnCreate, [](auto... arguments) { return create_event(arguments...); });
  set(table.pfnDestroy, [](auto* handle) {
    auto& event = as<Event>(handle);
    require(event.users == 0, "an event is not in use when it is destroyed");
    event.pool->taken.erase(event.index);
    delete &event;
  });
  set(table.pfnHostSignal, [](auto* event) {
    as<Event>(event).is_signalled = true;
    as<Event>(event).end_ns = now_ns();
  });
  set(table.pfnHostSynchronize, kAwait);
  set(table.pfnQueryStatus, [](auto* event) { return kAwait(event, 0); });
  set(table.pfnHostReset, kReset);
  set(table.pfnQueryKernelTimestamp, [](auto* handle, auto* stamps) {
    const auto& event = as<Event>(handle);
    require((event.pool->description.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP) != 0,
            "timestamps come from a pool that has them");
    if (event.is_signalled)
      stamps->global = stamps->context = {ticks_at(event.start_ns), ticks_at(event.end_ns)};
    return event.is_signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
  });
}

void fill(ze_module_dditable_t& table) {
  set(table.pfnCreate, [](auto, auto, auto* code, auto* result, auto) {
    auto* module = new Module;
    std::istringstream text({reinterpret_cast<const char*>(code->pInputModule), code->inputSize});
    for (std::string name; text >> name;) text >> (*module)[name];
    usleep(5000);
    give(result, module);
  });
  set(table.pfnDestroy, [](auto* module) { delete &as<Module>(module); });
}

void fill(ze_kernel_dditable_t& table) {
  set(table.pfnCreate, [](auto* module, auto* how, auto* result) {
    const auto found = as<Module>(module).find(how->pKernelName);
    if (found == as<Module>(module).end()) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    give(result, new Kernel{found->first, found->second});
    return ZE_RESULT_SUCCESS;
  });
  set(table.pfnDestroy, [](auto* kernel) { delete &as<Kernel>(kernel); });
  set(table.pfnGetProperties, [](auto, auto* about) { about->numKernelArgs = 1; });
  set(table.pfnSetGroupSize,
      [](auto* kernel, auto x, auto y, auto z) { as<Kernel>(kernel).group_threads = x * y * z; });
  set(table.pfnSetArgumentValue, [](auto* kernel, auto index, size_t bytes, const void* value) {
    memcpy(&as<Kernel>(kernel).arguments.at(index), value, bytes);
  });
}

void fill(ze_mem_dditable_t& table) {
  set(table.pfnAllocDevice, [](auto, auto, size_t bytes, auto, auto, void** result) {
    return allocate(ZE_MEMORY_TYPE_DEVICE, bytes, result);
  });
  set(table.pfnAllocShared, [](auto, auto, auto, size_t bytes, auto, auto, void** result) {
    return allocate(ZE_MEMORY_TYPE_SHARED, bytes, result);
  });
  set(table.pfnAllocHost, [](auto, auto, size_t bytes, auto, void** result) {
    return allocate(ZE_MEMORY_TYPE_HOST, bytes, result);
  });
  set(table.pfnFree, [](auto, void* pointer) {
    const auto block = device().blocks.extract(static_cast<char*>(pointer));
    if (!block) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    device().used_bytes -= block.mapped().second != ZE_MEMORY_TYPE_HOST ? block.mapped().first : 0;
    syscall(SYS_munmap, pointer, block.mapped().first);
    return ZE_RESULT_SUCCESS;
  });
  set(table.pfnGetAllocProperties, [](auto, const void* pointer, auto* about, auto) {
    about->type = device().type_of(pointer);
  });
}

void fill(ze_image_dditable_t& table) {
  set(table.pfnCreate, [](auto, auto, auto, auto* result) { give(result, new char); });
  set(table.pfnDestroy, [](auto* image) { delete &as<char>(image); });
}

void fill(ze_physical_mem_dditable_t& table) {
  set(table.pfnCreate, [](auto, auto, auto, auto* result) { give(result, new char); });
  set(table.pfnDestroy, [](auto, auto* memory) { delete &as<char>(memory); });
}

// What is reserved is device memory already.
void fill(ze_virtual_mem_dditable_t& table) {
  set(table.pfnReserve, [](auto, auto, size_t bytes, void** result) {
    return allocate(ZE_MEMORY_TYPE_DEVICE, bytes, result);
  });
  set(table.pfnMap, [](auto...) {});
}

// These are newer than some distributions' headers, so they go by their places.
template <class... Arguments>
auto& entry_at(size_t place, auto& table) {
  return reinterpret_cast<ze_result_t (**)(Arguments...)>(&table)[place];
}

void add_later_entries(ze_command_list_dditable_t& table, ze_api_version_t version) {
  using List = ze_command_list_handle_t;
  using Signal = ze_event_handle_t;
  if (version >= ZE_MAKE_VERSION(1, 6)) set(entry_at<List, uint64_t>(28, table), kDrain);
  if (version < ZE_MAKE_VERSION(1, 16)) return;
  set(entry_at<List, ze_kernel_handle_t, ze_group_count_t, ze_group_count_t, void**, void*, Signal>(
          37, table),
      [](auto* list, auto* kernel, auto, auto, auto, auto, auto* signal) {
        append(list, {as<Kernel>(kernel).duration_ns}, signal);
      });
  // The copy, the fill and the appending of lists that take extensions.
  set(entry_at<List, void*, void*, size_t, void*, Signal>(38, table),
      [](auto* list, auto, auto, auto, auto, auto* signal) { append(list, {}, signal); });
  set(entry_at<List, void*, void*, size_t, size_t, void*, Signal>(39, table),
      [](auto* list, auto, auto, auto, auto, auto, auto* signal) { append(list, {}, signal); });
  set(entry_at<List, uint32_t, List*, void*, Signal>(40, table),
      [](auto* list, auto, auto* others, auto, auto* signal) {
        for (const Command& command : as<Queue>(others[0]).commands) {
          device().submit(as<Queue>(list), command);
        }
        append(list, {}, signal);
      });
  if (version < ZE_MAKE_VERSION(1, 17)) return;
  entry_at<List>(45, table) = capture<true>;
  entry_at<List>(48, table) = capture<false>;
}

void add_later_entries(ze_device_dditable_t& table, ze_api_version_t version) {
  if (version < ZE_MAKE_VERSION(1, 14)) return;
  set(entry_at<ze_device_handle_t>(22, table),  // zeDeviceSynchronize
      [](auto) { return device().wait_until([] { return device().is_idle(); }, UINT64_MAX); });
}

void add_later_entries(const auto& /*table*/, ze_api_version_t /*version*/) {}

}  // namespace

void append(ze_command_list_handle_t handle, Command command, ze_event_handle_t signal,
            uint32_t count, ze_event_handle_t* waits) {
  auto& list = as<Queue>(handle);
  require(!list.is_closed, "a list is open when it is appended to");
  command.signal = reinterpret_cast<Event*>(signal);
  require(signal == nullptr || command.signal->pool->context == list.context,
          "a list and its events have one context");
  for (uint32_t i = 0; i < count; ++i) command.waits.push_back(&as<Event>(waits[i]));
  if (list.is_capturing) return require(signal == nullptr, "the tests' graphs have no events");
  if (!list.is_immediate) return list.commands.push_back(std::move(command));
  device().submit(list, std::move(command));
  if (list.is_synchronous) kDrain(handle, UINT64_MAX);
}

}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming)
#define TABLE(name, type)                                                 \
  ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version,        \
                                         ze_##type##_dditable_t* table) { \
    fake::fill(*table);                                                   \
    fake::add_later_entries(*table, version);                             \
    return ZE_RESULT_SUCCESS;                                             \
  }
TABLE(Global, global)
TABLE(Driver, driver)
TABLE(Device, device)
TABLE(Context, context)
TABLE(CommandQueue, command_queue)
TABLE(CommandList, command_list)
TABLE(Fence, fence)
TABLE(EventPool, event_pool)
TABLE(Event, event)
TABLE(Module, module)
TABLE(Kernel, kernel)
TABLE(Mem, mem)
TABLE(Image, image)
TABLE(PhysicalMem, physical_mem)
TABLE(VirtualMem, virtual_mem)
// NOLINTEND(readability-identifier-naming)
