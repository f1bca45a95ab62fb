// GCC's libgomp, which has no interface for tools. It does not say where a region ran, but its rule
// is simple: on the device, if that exists and has loaded an image which lists the region.
#include <algorithm>
#include <cstring>
#include <optional>

#include "collect/core/next_symbol.hpp"
#include "collect/core/stand_ins.hpp"
#include "collect/openmp/construct.hpp"
#include "collect/openmp/declared.hpp"
#include "collect/openmp/device_memory.hpp"
#include "collect/openmp/gcc_map_kinds.hpp"
#include "collect/openmp/openmp.hpp"
#include "collect/openmp/setup.hpp"

namespace gpuwhy::collect::openmp {
namespace {

using Kind = format::Construct;

constexpr Entry kRegion(0, "GOMP_target_ext");
constexpr Entry kData(1, "GOMP_target_data_ext");
constexpr Entry kEndData(2, "GOMP_target_end_data");
constexpr Entry kUpdate(3, "GOMP_target_update_ext");
constexpr Entry kEnterOrExit(4, "GOMP_target_enter_exit_data");
constexpr Entry kRegister(5, "GOMP_offload_register_ver");
constexpr Entry kOpenAccRegion(6, "GOACC_parallel_keyed");

constexpr int kDefaultDevice = -1;
constexpr int kHostDevice = -2;
constexpr int kInitialDevice = -1;  // omp_initial_device, as a default device
constexpr unsigned kNoWaitFlag = 1;
constexpr unsigned kExitDataFlag = 2;

struct Maps {
  size_t count;
  void** addresses;
  const size_t* sizes;
  const uint16_t* kinds;  // the kind is the low byte, and the alignment the high
};

uint32_t teams_in(void* const* arguments) {
  constexpr intptr_t kValueFollows = 0x80;
  constexpr intptr_t kIdAndDevice = 0xff7f;
  constexpr intptr_t kTeamsOnAnyDevice = 0x100;
  while (arguments != nullptr && *arguments != nullptr) {
    const auto id = reinterpret_cast<intptr_t>(*arguments++);
    const auto value =
        (id & kValueFollows) != 0 ? reinterpret_cast<intptr_t>(*arguments++) : id >> 16;
    if ((id & kIdAndDevice) == kTeamsOnAnyDevice) {
      return static_cast<uint32_t>(std::clamp<intptr_t>(value, 0, INT32_MAX));
    }
  }
  return 0;
}

// The runtimes that have loaded a plugin.
constinit std::array<std::atomic<const Client*>, 8> g_with_plugin{};

bool has_plugin(const void* runtime) {
  return std::count(g_with_plugin.begin(), g_with_plugin.end(), &Client::at(runtime)) > 0;
}

// The client that began each of the thread's open `target data` constructs.
struct OpenData {
  std::array<Client*, 8> clients;
  uint32_t depth;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local OpenData t_data{};

// The first query starts the runtime's devices, as the construct itself was about to do.
TargetBegin ask_runtime(Client& client, const Entry& entry, Kind kind, int device) {
  TargetBegin record{.construct = kind, .module = client.handle()};
  if (device == kHostDevice) {
    record.flags = TargetBegin::kChoseHost;
    return record;
  }
  void* runtime = client.find(entry);
  const auto address = reinterpret_cast<uint64_t>(runtime);
  const int devices = ask_in(address, "omp_get_num_devices");
  if (client.needs_describing()) describe_gcc_setup(client, address, devices, has_plugin(runtime));
  if (device == kDefaultDevice) {
    device = ask_in(address, "omp_get_default_device");
    if (device == kInitialDevice) record.flags = TargetBegin::kChoseHost;
  } else {
    record.flags = TargetBegin::kNamesDevice;
  }
  if (device >= 0 && device < devices) record.flags |= TargetBegin::kHasDevice;
  record.device = static_cast<uint32_t>(device);
  return record;
}

void begin(Construct& construct, const TargetBegin& record, const Maps& maps) {
  construct.begin(record, [&](Recorder& recorder) {
    for (size_t i = 0; i < maps.count; ++i) {
      if (const auto flags = flags_of(maps.kinds[i]); flags) {
        const uint64_t bytes = (maps.kinds[i] & 0x0fU) == 0x0f ? 0 : maps.sizes[i];
        construct.append(recorder,
                         {handle_of(maps.addresses[i]), bytes,
                          static_cast<uint8_t>(*flags | declared_flag(maps.addresses[i]))});
      }
    }
  });
}

template <class... Rest>
void move_data(Client& client, const Entry& entry, Kind kind, int device, Maps maps, Rest... rest) {
  auto* real =
      client.real<void(int, size_t, void**, const size_t*, const uint16_t*, Rest...)>(entry);
  const auto call = [&] {
    real(device, maps.count, maps.addresses, maps.sizes, maps.kinds, rest...);
  };
  if (!is_recording()) return call();
  Construct construct(entry);
  const TargetBegin record = ask_runtime(client, entry, kind, device);
  begin(construct, record, maps);
  call();
  construct.end((record.flags & TargetBegin::kHasDevice) != 0 ? TargetEnd::kOnDevice
                                                              : TargetEnd::kOnHost);
}

// Later versions take more pointers, which all fit in registers.
using LoadImage = int (*)(int, unsigned, const void*, void*, void*, void*);

int load_image(LoadImage real, int device, unsigned version, const void* image, void* table,
               void* fifth, void* sixth) {
  const int entries = real(device, version, image, table, fifth, sixth);
  if (entries >= 0) {
    Client::at(image).gcc_image_loaded = true;
  } else {
    record_now(TargetEnd{TargetEnd::kImageRejected});  // libgomp is about to exit
  }
  return entries;
}

}  // namespace

bool is_plugin_entry(const char* name) {
  return name[0] == 'G' && strcmp(name, "GOMP_OFFLOAD_load_image") == 0;
}

// dlsym's hook jumps here, so the caller is the runtime.
void* find_plugin_entry(void* library, const char* name) {
  const Client* runtime = &Client::at(__builtin_return_address(0));
  for (auto& slot : g_with_plugin) {
    const Client* known = nullptr;
    if (slot.compare_exchange_strong(known, runtime) || known == runtime) break;
  }
  return StandIns<LoadImage, load_image>::for_real(real_dlsym()(library, name));
}

// OpenACC's regions are seen as the CUDA calls that they make. This notes why they may make none.
extern "C" [[gnu::visibility("hidden"), gnu::used]] void* gpuwhy_route_openacc(int /*flags*/,
                                                                               void* body) {
  Client& client = Client::at(body);
  void* real = client.real<void>(kOpenAccRegion);
  if (is_recording() && client.needs_describing()) {
    ++t_thread.api_depth;
    const auto runtime = reinterpret_cast<uint64_t>(real);
    const int devices = ask_in(runtime, "omp_get_num_devices");
    describe_gcc_setup(client, runtime, devices, has_plugin(real));
    --t_thread.api_depth;
  }
  return real;
}
GPUWHY_DEFINE_TRAMPOLINE(GOACC_parallel_keyed, gpuwhy_route_openacc);

// NOLINTBEGIN(readability-identifier-naming)
GPUWHY_EXPORT void GOMP_offload_register_ver(unsigned version, void* const* const* table, int type,
                                             const void* image) {
  Client& client = Client::at(image);
  note_gcc_policy();
  note_gcc_variables(client, table);
  client.gcc_regions = table[0];
  client.gcc_region_count = static_cast<size_t>(table[1] - table[0]);
  client.real<decltype(GOMP_offload_register_ver)>(kRegister)(version, table, type, image);
  watch_device_memory(client.find(kRegister));
}

GPUWHY_EXPORT void GOMP_target_ext(int device, void* body, size_t count, void** addresses,
                                   const size_t* sizes, const uint16_t* kinds, unsigned flags,
                                   void** depend, void** arguments) {
  Client& client = Client::at(body);
  auto* real = client.real<decltype(GOMP_target_ext)>(kRegion);
  if (!is_recording()) {
    return real(device, body, count, addresses, sizes, kinds, flags, depend, arguments);
  }
  Construct construct(kRegion);
  TargetBegin record = ask_runtime(client, kRegion, Kind::kRegion, device);
  const std::span regions(client.gcc_regions.load(), client.gcc_region_count);
  const bool has_image = std::find(regions.begin(), regions.end(), body) != regions.end();
  const bool may_offload = has_image && (record.flags & TargetBegin::kHasDevice) != 0;
  if (has_image) record.flags |= TargetBegin::kHasImage;
  // NVIDIA's plugin waits despite `nowait`, whereas on the host the region becomes a task.
  if ((flags & kNoWaitFlag) != 0 && !may_offload) record.flags |= TargetBegin::kMayOutlast;
  record.teams = teams_in(arguments);
  begin(construct, record, {count, addresses, sizes, kinds});
  if (!may_offload) construct.leave_runtime();
  real(device, body, count, addresses, sizes, kinds, flags, depend, arguments);
  construct.end(may_offload && client.gcc_image_loaded ? TargetEnd::kOnDevice : TargetEnd::kOnHost);
}

GPUWHY_EXPORT void GOMP_target_data_ext(int device, size_t count, void** addresses,
                                        const size_t* sizes, const uint16_t* kinds) {
  Client& client = Client::at(__builtin_return_address(0));
  move_data(client, kData, Kind::kDataBegin, device, {count, addresses, sizes, kinds});
  if (t_data.depth < t_data.clients.size()) t_data.clients[t_data.depth] = &client;
  ++t_data.depth;
}

// This is often tail-called, so the return address does not identify the client.
GPUWHY_EXPORT void GOMP_target_end_data() {
  Client& client =
      t_data.depth > 0
          ? *t_data.clients[std::min<size_t>(--t_data.depth, t_data.clients.size() - 1)]
          : Client::at(__builtin_return_address(0));
  Construct construct(kEndData);
  begin(construct, {.construct = Kind::kDataEnd}, {});
  client.real<void()>(kEndData)();
  construct.end(TargetEnd::kOnHost);
}

GPUWHY_EXPORT void GOMP_target_update_ext(int device, size_t count, void** addresses,
                                          const size_t* sizes, const uint16_t* kinds,
                                          unsigned flags, void** depend) {
  move_data(Client::at(__builtin_return_address(0)), kUpdate, Kind::kUpdate, device,
            {count, addresses, sizes, kinds}, flags, depend);
}

GPUWHY_EXPORT void GOMP_target_enter_exit_data(int device, size_t count, void** addresses,
                                               const size_t* sizes, const uint16_t* kinds,
                                               unsigned flags, void** depend) {
  move_data(Client::at(__builtin_return_address(0)), kEnterOrExit,
            (flags & kExitDataFlag) != 0 ? Kind::kExitData : Kind::kEnterData, device,
            {count, addresses, sizes, kinds}, flags, depend);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace gpuwhy::collect::openmp
