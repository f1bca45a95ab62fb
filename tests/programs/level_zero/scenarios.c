// Level Zero programs, for the test driver. usage: scenarios NAME
#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check(call, __LINE__)

enum { kCount = 25600, kBytes = kCount * sizeof(float), kGroup = 64, kSteps = 50, kLeaks = 300 };

static void check(ze_result_t result, int line) {
  if (result == ZE_RESULT_SUCCESS) return;
  fprintf(stderr, "line %d: error %#x\n", line, result);
  exit(3);
}

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_event_pool_handle_t pool;
static ze_event_handle_t done;
static ze_kernel_handle_t vadd;
static ze_kernel_handle_t tick;
static const ze_group_count_t kGroups = {kCount / kGroup, 1, 1};

static ze_module_handle_t build(void) {
  static const char kCode[] = "vadd 50000 tick 5000 step 30000 long 2000000 chase 100000";
  const ze_module_desc_t code = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, ZE_MODULE_FORMAT_NATIVE,
                                 strlen(kCode), (const uint8_t*)kCode};
  ze_module_handle_t module;
  CHECK(zeModuleCreate(context, device, &code, &module, NULL));  // @ze-build
  return module;
}

static ze_kernel_handle_t kernel_in(ze_module_handle_t module, const char* name) {
  ze_kernel_handle_t kernel;
  CHECK(zeKernelCreate(module, &(ze_kernel_desc_t){.pKernelName = name}, &kernel));  // @ze-kernel
  CHECK(zeKernelSetGroupSize(kernel, kGroup, 1, 1));
  return kernel;
}

static ze_event_handle_t event_at(uint32_t index) {
  ze_event_handle_t event;
  CHECK(zeEventCreate(pool, &(ze_event_desc_t){.index = index}, &event));  // @ze-event
  return event;
}

static void* on_device(size_t bytes) {
  void* block;
  const ze_device_mem_alloc_desc_t how = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  CHECK(zeMemAllocDevice(context, &how, bytes, 64, device, &block));  // @ze-memory
  return block;
}

static void* pinned(size_t bytes) {
  void* block;
  CHECK(zeMemAllocHost(context, &(ze_host_mem_alloc_desc_t){0}, bytes, 64, &block));
  return block;
}

static ze_command_list_handle_t immediate_list(ze_command_queue_mode_t mode) {
  ze_command_list_handle_t list;
  CHECK(zeCommandListCreateImmediate(context, device, &(ze_command_queue_desc_t){.mode = mode},
                                     &list));
  return list;
}

static void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                   ze_event_handle_t event) {
  CHECK(zeCommandListAppendLaunchKernel(list, kernel, &kGroups, event, 0, NULL));  // @ze-launch
}

static void copy(ze_command_list_handle_t list, void* to, const void* from, size_t bytes) {
  CHECK(zeCommandListAppendMemoryCopy(list, to, from, bytes, NULL, 0, NULL));  // @ze-copy
}

static void await(ze_command_list_handle_t list, ze_event_handle_t event) {
  CHECK(zeCommandListAppendBarrier(list, event, 0, NULL));
  CHECK(zeEventHostSynchronize(event, UINT64_MAX));
  CHECK(zeEventHostReset(event));
}

static void run_regular(ze_command_list_handle_t list, int with_fence) {
  ze_command_queue_handle_t queue;
  ze_fence_handle_t fence = NULL;
  CHECK(zeCommandQueueCreate(context, device, &(ze_command_queue_desc_t){0}, &queue));
  if (with_fence) CHECK(zeFenceCreate(queue, &(ze_fence_desc_t){0}, &fence));
  CHECK(zeCommandListClose(list));
  for (int step = 0; step < kSteps; ++step) {
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    CHECK(fence ? zeFenceHostSynchronize(fence, UINT64_MAX)
                : zeCommandQueueSynchronize(queue, UINT64_MAX));
    CHECK(fence ? zeFenceReset(fence) : ZE_RESULT_SUCCESS);
    CHECK(zeEventHostReset(done));
  }
  if (fence) CHECK(zeFenceDestroy(fence));
  CHECK(zeCommandQueueDestroy(queue));
}

// Each step uploads two arrays, adds them and reads the sum back.
static void add_vectors(const char* how) {
  const int is_regular = strcmp(how, "regular") == 0 || strcmp(how, "fenced") == 0;
  float* host = pinned(3 * kBytes);
  float* arrays[3];
  for (int i = 0; i < 2 * kCount; ++i) host[i] = (float)i;
  for (int i = 0; i < 3; ++i) {
    arrays[i] = on_device(kBytes);
    CHECK(zeKernelSetArgumentValue(vadd, i, sizeof(float*), &arrays[i]));
  }
  ze_command_list_handle_t list;
  if (is_regular) {
    CHECK(zeCommandListCreate(context, device, &(ze_command_list_desc_t){0}, &list));
  } else {
    list = immediate_list(strcmp(how, "synchronous") == 0 ? ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS
                                                          : ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  }
  ze_result_t (*drain)(ze_command_list_handle_t, uint64_t) =
      strcmp(how, "drained") == 0 ? dlsym(RTLD_DEFAULT, "zeCommandListHostSynchronize") : NULL;
  for (int step = 0; step < (is_regular ? 1 : kSteps); ++step) {
    copy(list, arrays[0], host, kBytes);
    copy(list, arrays[1], host + kCount, kBytes);
    launch(list, vadd, strcmp(how, "fenced") == 0 ? done : NULL);
    copy(list, host + 2 * kCount, arrays[2], kBytes);
    if (drain) CHECK(drain(list, UINT64_MAX));
    if (strcmp(how, "immediate") == 0) await(list, done);
  }
  if (is_regular) run_regular(list, strcmp(how, "fenced") == 0);
  printf("%.0f\n", host[3 * kCount - 1]);
  CHECK(zeCommandListDestroy(list));
  for (int i = 0; i < 3; ++i) CHECK(zeMemFree(context, arrays[i]));
  CHECK(zeMemFree(context, host));
}

static void* launch_many(void* index) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&creating);
  ze_event_handle_t event = event_at((uintptr_t)index);
  pthread_mutex_unlock(&creating);
  for (int step = 1; step <= 5000; ++step) {
    launch(list, tick, NULL);
    if (step % 100 == 0) await(list, event);
  }
  return NULL;
}

static void loop(const char* name) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  if (strncmp(name, "backlog", 7) == 0) {
    const int waits = strstr(name, "bounded") != NULL;
    ze_kernel_handle_t kernel = kernel_in(build(), "step");
    for (int step = 1; step <= 50000; ++step) {
      launch(list, kernel, NULL);
      if (waits && step % 1000 == 0) await(list, done);
    }
  }
  const int frees = strstr(name, "freed") != NULL;
  for (int step = 1; step <= kLeaks && strncmp(name, "event", 5) == 0; ++step) {
    ze_event_handle_t event = event_at(step);
    launch(list, tick, event);
    CHECK(zeEventHostSynchronize(event, UINT64_MAX));
    if (frees) CHECK(zeEventDestroy(event));
  }
  for (int step = 0; step < kLeaks && strncmp(name, "memory", 6) == 0; ++step) {
    void* block = on_device(strstr(name, "full") ? 8 << 20 : 1 << 20);
    CHECK(zeKernelSetArgumentValue(tick, 0, sizeof block, &block));
    launch(list, tick, NULL);
    await(list, done);
    if (frees) CHECK(zeMemFree(context, block));
  }
  if (strncmp(name, "upload", 6) == 0) {
    enum { kLarge = 16 << 20 };
    char* host = strstr(name, "pageable") ? calloc(kLarge, 1) : pinned(kLarge);
    void* block = on_device(kLarge);
    for (int step = 0; step < 20; ++step) {
      if (!strstr(name, "same")) host[0] = (char)step;
      copy(list, block, host, kLarge);
      launch(list, tick, NULL);
      await(list, done);
    }
  }
  for (int step = 0; step < 10 && strcmp(name, "rebuild") == 0; ++step) {
    launch(list, kernel_in(build(), "tick"), NULL);
  }
  for (int step = 0; step < 20 && strcmp(name, "narrow") == 0; ++step) {
    static ze_kernel_handle_t slow;
    if (!slow) slow = kernel_in(build(), "long");
    CHECK(zeCommandListAppendLaunchKernel(list, slow, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL));
  }
  if (strcmp(name, "misnamed") == 0) kernel_in(build(), "vsub");
  await(list, done);
}

// Each step makes an image and physical memory of 1 MiB each, and copies to and from them.
static void use_other_memory(int frees) {
  enum { kSide = 256, kMiB = 1 << 20 };
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  const ze_image_desc_t shape = {.type = ZE_IMAGE_TYPE_2D,
                                 .format.layout = ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
                                 .width = kSide,
                                 .height = kSide,
                                 .depth = 7};
  const ze_image_region_t corner = {.width = 2, .height = 2, .depth = 1};
  void* host = pinned(kMiB);
  for (int step = 0; step < kSteps; ++step) {
    ze_image_handle_t image;
    ze_physical_mem_handle_t physical;
    ze_physical_mem_desc_t size = {.size = kMiB};
    void* mapped;
    CHECK(zeImageCreate(context, device, &shape, &image));          // @ze-image
    CHECK(zePhysicalMemCreate(context, device, &size, &physical));  // @ze-physical
    CHECK(zeVirtualMemReserve(context, NULL, kMiB, &mapped));
    CHECK(
        zeVirtualMemMap(context, mapped, kMiB, physical, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
    CHECK(zeCommandListAppendImageCopyFromMemory(list, image, host, NULL, NULL, 0, NULL));
    CHECK(zeCommandListAppendImageCopyToMemory(list, mapped, image, &corner, NULL, 0, NULL));
    copy(list, host, mapped, 100);
    launch(list, tick, NULL);
    await(list, done);
    if (frees) CHECK(zeImageDestroy(image) | zePhysicalMemDestroy(context, physical));
  }
}

static void await_an_extensions_event(void) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  __typeof__(zeEventCreate)* create;
  ze_event_handle_t event;
  CHECK(zeDriverGetExtensionFunctionAddress(driver, "zexEventCreate", (void**)&create));
  CHECK(create(pool, &(ze_event_desc_t){.index = 1}, &event));
  for (int step = 0; step < kSteps; ++step) {
    void* block = on_device(4 << 20);
    CHECK(zeKernelSetArgumentValue(tick, 0, sizeof block, &block));
    launch(list, tick, event);
    CHECK(zeEventHostSynchronize(event, UINT64_MAX) | zeEventHostReset(event));
    CHECK(zeMemFree(context, block));
  }
}

#define LATER(name, ...) CHECK(((ze_result_t(*)())dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__))

static void call_later_functions(void) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  ze_command_list_handle_t regular;
  CHECK(zeCommandListCreate(context, device, &(ze_command_list_desc_t){0}, &regular));
  launch(regular, tick, NULL);
  CHECK(zeCommandListClose(regular));
  void* host = pinned(kBytes);
  void* block = on_device(kBytes);
  for (int step = 0; step < kSteps; ++step) {
    LATER(zeCommandListAppendMemoryCopyWithParameters, list, block, host, 100UL, NULL, NULL, 0,
          NULL);
    LATER(zeCommandListAppendMemoryFillWithParameters, list, block, host, 1UL, 200UL, NULL, NULL, 0,
          NULL);
    LATER(zeCommandListImmediateAppendCommandListsWithParameters, list, 1, &regular, NULL, NULL, 0,
          NULL);
    LATER(zeDeviceSynchronize, device);
  }
}

static ze_result_t (*extension(const char* name))() {
  ze_result_t (*function)();
  CHECK(zeDriverGetExtensionFunctionAddress(driver, name, (void**)&function));
  return function;
}

// As SYCL's second adapter launches: with its arguments, and with an event that is never reset.
static void launch_as_sycl(int with_arguments) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  const struct {
    uint32_t type;
    const void* next;
    uint32_t flags;
    uint32_t scopes[2];
  } how = {.flags = 7};
  ze_event_handle_t event;
  CHECK(extension("zexCounterBasedEventCreate2")(context, device, &how, &event));
  void* blocks[kSteps];
  for (int step = 0; step < kSteps; ++step) {
    blocks[step] = on_device(1 << 20);
    void* arguments[] = {&blocks[step / 3]};
    if (with_arguments) {
      LATER(zeCommandListAppendLaunchKernelWithArguments, list, tick, kGroups,
            (ze_group_count_t){kGroup, 1, 1}, arguments, NULL, event, 0, NULL);
    } else {
      launch(list, tick, event);
    }
    CHECK(zeEventHostSynchronize(event, UINT64_MAX));
  }
}

static void capture_a_graph(int by_extension) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  void* graph;
  if (by_extension) CHECK(extension("zeCommandListBeginGraphCaptureExp")(list, NULL));
  if (!by_extension) LATER(zeCommandListBeginGraphCaptureExt, list, NULL);
  launch(list, tick, NULL);
  if (by_extension) CHECK(extension("zeCommandListEndGraphCaptureExp")(list, &graph, NULL));
  if (!by_extension) LATER(zeCommandListEndGraphCaptureExt, list, NULL, &graph);
  launch(list, tick, NULL);
  await(list, done);
}

static void make_resident(void) {
  for (int block = 0; block < 3; ++block) {
    const size_t bytes = 400 << 20;
    CHECK(zeContextMakeMemoryResident(context, device, on_device(bytes), bytes));  // @ze-resident
  }
}

// Each is destroyed, and its list too, as soon as the program has seen its last launch end.
static void launch_kinds(ze_module_handle_t module) {
  static const char* const kNames[] = {"long", "step", "tick", "chase"};
  for (int kind = 0; kind < 4; ++kind) {
    ze_kernel_handle_t kernel = kernel_in(module, kNames[kind]);
    ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    for (int step = 0; step < 20; ++step) launch(list, kernel, step == 19 ? done : NULL);
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
    CHECK(zeEventHostReset(done));
    CHECK(zeCommandListDestroy(list));
    CHECK(zeKernelDestroy(kernel));
  }
}

// One launch waits for the host, which signals it late. With company, another list runs meanwhile.
static void launch_behind_host(ze_module_handle_t module, int has_company) {
  ze_event_handle_t gate = event_at(1);
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  CHECK(zeCommandListAppendLaunchKernel(list, kernel_in(module, "long"), &kGroups, done, 1, &gate));
  if (has_company)
    launch(immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS), kernel_in(module, "chase"), NULL);
  usleep(50000);
  CHECK(zeEventHostSignal(gate));
  CHECK(zeEventHostSynchronize(done, UINT64_MAX));
}

static void* launch_synchronously(void* kernel) {
  ze_command_list_handle_t list = immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  for (int step = 0; step < 100; ++step) launch(list, kernel, NULL);
  return NULL;
}

static void launch_side_by_side(ze_module_handle_t module) {
  pthread_t other;
  pthread_create(&other, NULL, launch_synchronously, kernel_in(module, "long"));
  usleep(5000);
  launch_synchronously(kernel_in(module, "chase"));
  pthread_join(other, NULL);
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  uint32_t one = 1;
  CHECK(zeInit(0));
  CHECK(zeDriverGet(&one, &driver));
  CHECK(zeDeviceGet(driver, &one, &device));
  CHECK(zeContextCreate(driver, &(ze_context_desc_t){0}, &context));
  CHECK(zeEventPoolCreate(
      context, &(ze_event_pool_desc_t){.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1000}, 0,
      NULL, &pool));
  done = event_at(0);
  ze_module_handle_t module = build();
  vadd = kernel_in(module, "vadd");
  tick = kernel_in(module, "tick");

  if (strcmp(arguments[1], "threads") == 0) {
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; ++i)
      pthread_create(&threads[i], NULL, launch_many, (void*)(i + 1));
    for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  } else if (strncmp(arguments[1], "add-", 4) == 0) {
    add_vectors(arguments[1] + 4);
    CHECK(zeEventDestroy(done));
    CHECK(zeEventPoolDestroy(pool));
    CHECK(zeContextDestroy(context));
  } else if (strncmp(arguments[1], "images", 6) == 0) {
    use_other_memory(strstr(arguments[1], "freed") != NULL);
  } else if (strcmp(arguments[1], "extension") == 0) {
    await_an_extensions_event();
  } else if (strncmp(arguments[1], "sycl", 4) == 0) {
    launch_as_sycl(strstr(arguments[1], "arguments") != NULL);
  } else if (strncmp(arguments[1], "graph", 5) == 0) {
    capture_a_graph(strstr(arguments[1], "extension") != NULL);
  } else if (strcmp(arguments[1], "resident") == 0) {
    make_resident();
  } else if (strcmp(arguments[1], "side-by-side") == 0) {
    launch_side_by_side(module);
  } else if (strcmp(arguments[1], "kinds") == 0) {
    launch_kinds(module);
  } else if (strncmp(arguments[1], "gated", 5) == 0) {
    launch_behind_host(module, strstr(arguments[1], "company") != NULL);
  } else if (strcmp(arguments[1], "later") == 0) {
    call_later_functions();
  } else {
    loop(arguments[1]);
  }
  return 0;
}
