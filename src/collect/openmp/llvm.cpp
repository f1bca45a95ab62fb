// LLVM's libomptarget, through the calls that Clang makes. Its tool interface reports nothing when
// a region falls back, and accepts only one tool, so gpuwhy leaves it for other tools.
#include <alloca.h>

#include <algorithm>
#include <cstdarg>

#include "collect/core/next_symbol.hpp"
#include "collect/openmp/construct.hpp"
#include "collect/openmp/declared.hpp"
#include "collect/openmp/device_memory.hpp"
#include "collect/openmp/setup.hpp"

GPUWHY_DEFINE_CALL_WITH();

namespace gpuwhy::collect::openmp {
namespace {

using Kind = format::Construct;

constexpr Entry kRegister(8, "__tgt_register_lib");
constexpr Entry kKernel(9, "__tgt_target_kernel");
constexpr Entry kDataBegin(10, "__tgt_target_data_begin_mapper");
constexpr Entry kDataEnd(11, "__tgt_target_data_end_mapper");
constexpr Entry kUpdate(12, "__tgt_target_data_update_mapper");
constexpr Entry kDataBeginNoWait(13, "__tgt_target_data_begin_nowait_mapper");
constexpr Entry kDataEndNoWait(14, "__tgt_target_data_end_nowait_mapper");
constexpr Entry kUpdateNoWait(15, "__tgt_target_data_update_nowait_mapper");
constexpr Entry kForkTeams(16, "__kmpc_fork_teams");
constexpr Entry kInHostRuntime(17, "__kmpc_get_target_offload");  // which no libgomp has
constexpr Entry kDefaultDevice(23, "omp_get_default_device");
// Clang 12 to 16 call these too.
constexpr Entry kKernelNoWait(18, "__tgt_target_kernel_nowait");
constexpr Entry kTarget(19, "__tgt_target_mapper");
constexpr Entry kTargetNoWait(20, "__tgt_target_nowait_mapper");
constexpr Entry kTeams(21, "__tgt_target_teams_mapper");
constexpr Entry kTeamsNoWait(22, "__tgt_target_teams_nowait_mapper");

struct Location {
  std::array<int32_t, 4> reserved;
  const char* text;
};

struct Maps {
  uint32_t count;
  void** bases;
  void** addresses;
  const int64_t* sizes;
  const int64_t* types;
};

// The start of the runtime's structure, which is the same in every version.
struct KernelArguments {
  uint32_t version;
  uint32_t count;
  void** bases;
  void** addresses;
  const int64_t* sizes;
  const int64_t* types;
  void** names;
  void** mappers;
  uint64_t trip_count;
  uint64_t flags;  // from version 2
};

struct Request {
  const Entry& entry;
  Kind kind;
  const Location* location;
  int64_t device;
  Maps maps;
  int32_t teams = 0;
  bool no_wait = false;
};

// The runtime's entry points call each other, and its CPU device runs teams on the same thread.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool t_in_runtime = false;

void append_maps(Construct& construct, Recorder& recorder, const Client& client, const Maps& maps) {
  constexpr int64_t kClose = 0x400;
  constexpr int64_t kSameAsOurs = 0xf;
  constexpr int64_t kPrivateOrLiteral = 0x180;
  constexpr int64_t kStrided = int64_t{1} << 44U;  // its size is a number of dimensions
  for (uint32_t i = 0; i < maps.count; ++i) {
    if ((maps.types[i] & (kPrivateOrLiteral | kStrided)) != 0 || maps.sizes[i] < 0) continue;
    const bool is_shared = client.shares_memory && (maps.types[i] & kClose) == 0;
    construct.append(recorder,
                     {handle_of(maps.addresses[i]), static_cast<uint64_t>(maps.sizes[i]),
                      static_cast<uint8_t>((maps.types[i] & kSameAsOurs) |
                                           (is_shared ? uint8_t{TargetMap::kShared}
                                                      : declared_flag(maps.addresses[i])))});
  }
}

TargetBegin ask_runtime(Client& client, const Request& request) {
  const auto runtime = reinterpret_cast<uint64_t>(client.find(request.entry));
  const auto ask = [](void* question) {
    return question != nullptr ? reinterpret_cast<int (*)()>(question)() : 0;
  };
  // The runtime must not be queried until some module has registered an image.
  const bool is_ready = Client::at(reinterpret_cast<void*>(runtime)).has_image;
  const int devices = is_ready ? ask_in(runtime, "omp_get_num_devices") : 0;
  const auto host_runtime = reinterpret_cast<uint64_t>(client.find(kInHostRuntime));
  if (client.needs_describing()) describe_llvm_setup(client, runtime, host_runtime, devices);
  const bool is_named = request.device != -1;
  const int64_t device =
      is_named ? request.device : ask(client.find_in(host_runtime, kDefaultDevice));
  TargetBegin record{.construct = request.kind,
                     .module = client.handle(),
                     .place = handle_of(request.location),
                     .device = static_cast<uint32_t>(device),
                     .teams = request.teams < 0 ? 1 : static_cast<uint32_t>(request.teams)};
  if (client.has_image) record.flags |= TargetBegin::kHasImage;
  if (device >= 0 && device < devices && !client.barred) record.flags |= TargetBegin::kHasDevice;
  if (is_named) record.flags |= TargetBegin::kNamesDevice;
  if (request.no_wait) record.flags |= TargetBegin::kMayOutlast;
  return record;
}

// A data construct returns nothing, so its result is passed on unread.
template <class... Arguments>
int pass_on(const Request& request, const void* caller, Arguments... arguments) {
  Client& client = Client::at(request.location != nullptr ? request.location : caller);
  auto* real = client.real<int(const Location*, int64_t, Arguments...)>(request.entry);
  if (t_in_runtime || !is_recording()) return real(request.location, request.device, arguments...);
  t_in_runtime = true;
  Construct construct(request.entry);
  const TargetBegin record = ask_runtime(client, request);
  construct.begin(
      record, [&](Recorder& recorder) { append_maps(construct, recorder, client, request.maps); },
      request.location != nullptr ? request.location->text : nullptr);
  const int status = real(request.location, request.device, arguments...);
  const bool on_device =
      request.kind == Kind::kRegion ? status == 0 : (record.flags & TargetBegin::kHasDevice) != 0;
  construct.end(on_device ? TargetEnd::kOnDevice : TargetEnd::kOnHost);
  t_in_runtime = false;
  return status;
}

Request request_for(const Entry& entry, const Location* location, int64_t device, int32_t teams,
                    const KernelArguments& k) {
  const bool no_wait = &entry == &kKernelNoWait || (k.version >= 2 && (k.flags & 1U) != 0);
  return {entry, Kind::kRegion, location, device, {k.count, k.bases, k.addresses, k.sizes, k.types},
          teams, no_wait};
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)
GPUWHY_EXPORT void __tgt_register_lib(const void* images) {
  Client& client = Client::at(images);
  auto* real = client.real<void(const void*)>(kRegister);
  ++t_thread.api_depth;
  real(images);
  --t_thread.api_depth;
  note_llvm_entries(client, images);
  watch_device_memory(reinterpret_cast<void*>(real));
  client.has_image = Client::at(reinterpret_cast<void*>(real)).has_image = true;
}

#define GPUWHY_MAPS                                                                           \
  uint32_t count, void **bases, void **addresses, const int64_t *sizes, const int64_t *types, \
      void *names, void *mappers
#define GPUWHY_PASS_MAPS count, bases, addresses, sizes, types, names, mappers
// Clang leaves these out, and the runtime ignores them, in some versions.
#define GPUWHY_DEPENDENCES int32_t d1, void *d2, int32_t d3, void *d4
#define GPUWHY_CALLER __builtin_return_address(0)

GPUWHY_EXPORT int __tgt_target_kernel(const Location* at, int64_t device, int32_t teams,
                                      int32_t threads, void* id, KernelArguments* arguments) {
  return pass_on(request_for(kKernel, at, device, teams, *arguments), id, teams, threads, id,
                 arguments);
}

GPUWHY_EXPORT int __tgt_target_kernel_nowait(const Location* at, int64_t device, int32_t teams,
                                             int32_t threads, void* id, KernelArguments* arguments,
                                             GPUWHY_DEPENDENCES) {
  return pass_on(request_for(kKernelNoWait, at, device, teams, *arguments), id, teams, threads, id,
                 arguments, d1, d2, d3, d4);
}

#define GPUWHY_REQUEST(entry, kind, teams) \
  Request { entry, kind, at, device, {count, bases, addresses, sizes, types}, teams }

GPUWHY_EXPORT int __tgt_target_mapper(const Location* at, int64_t device, void* id, GPUWHY_MAPS) {
  return pass_on(GPUWHY_REQUEST(kTarget, Kind::kRegion, 1), id, id, GPUWHY_PASS_MAPS);
}

GPUWHY_EXPORT int __tgt_target_nowait_mapper(const Location* at, int64_t device, void* id,
                                             GPUWHY_MAPS, GPUWHY_DEPENDENCES) {
  return pass_on(GPUWHY_REQUEST(kTargetNoWait, Kind::kRegion, 1), id, id, GPUWHY_PASS_MAPS, d1, d2,
                 d3, d4);
}

GPUWHY_EXPORT int __tgt_target_teams_mapper(const Location* at, int64_t device, void* id,
                                            GPUWHY_MAPS, int32_t teams, int32_t threads) {
  return pass_on(GPUWHY_REQUEST(kTeams, Kind::kRegion, teams), id, id, GPUWHY_PASS_MAPS, teams,
                 threads);
}

GPUWHY_EXPORT int __tgt_target_teams_nowait_mapper(const Location* at, int64_t device, void* id,
                                                   GPUWHY_MAPS, int32_t teams, int32_t threads,
                                                   GPUWHY_DEPENDENCES) {
  return pass_on(GPUWHY_REQUEST(kTeamsNoWait, Kind::kRegion, teams), id, id, GPUWHY_PASS_MAPS,
                 teams, threads, d1, d2, d3, d4);
}

#define GPUWHY_DATA_HOOKS(name, entry, kind)                                                      \
  GPUWHY_EXPORT void __tgt_target_data_##name##_mapper(const Location* at, int64_t device,        \
                                                       GPUWHY_MAPS) {                             \
    pass_on(GPUWHY_REQUEST(entry, kind, 0), GPUWHY_CALLER, GPUWHY_PASS_MAPS);                     \
  }                                                                                               \
  GPUWHY_EXPORT void __tgt_target_data_##name##_nowait_mapper(const Location* at, int64_t device, \
                                                              GPUWHY_MAPS, GPUWHY_DEPENDENCES) {  \
    pass_on(GPUWHY_REQUEST(entry##NoWait, kind, 0), GPUWHY_CALLER, GPUWHY_PASS_MAPS, d1, d2, d3,  \
            d4);                                                                                  \
  }
GPUWHY_DATA_HOOKS(begin, kDataBegin, Kind::kEnterData)
GPUWHY_DATA_HOOKS(end, kDataEnd, Kind::kExitData)
GPUWHY_DATA_HOOKS(update, kUpdate, Kind::kUpdate)

// Clang runs a region on the host after the runtime has refused it, or with no offload call if it
// was built for no device. For a region with teams, this call is the only sign of that, and
// provides its time.
GPUWHY_EXPORT void __kmpc_fork_teams(const Location* at, int32_t count, void* body, ...) {
  constexpr size_t kFixed = 3;
  constexpr size_t kFewestWords = 6;
  const size_t size = std::max(kFixed + static_cast<size_t>(count), kFewestWords);
  auto* words = static_cast<uint64_t*>(alloca(size * sizeof(uint64_t)));
  std::fill_n(words, size, 0);
  words[0] = reinterpret_cast<uint64_t>(at);
  words[1] = static_cast<uint64_t>(count);
  words[2] = reinterpret_cast<uint64_t>(body);
  va_list rest;
  va_start(rest, body);
  for (int32_t i = 0; i < count; ++i) words[kFixed + i] = va_arg(rest, uint64_t);
  va_end(rest);

  Client& client = Client::at(body);
  void* real = client.real<void>(kForkTeams);
  if (t_in_runtime || !is_recording()) return arch::gpuwhy_call_with(real, words, size);
  Construct construct(kForkTeams);
  construct.leave_runtime();
  construct.begin(
      {.construct = Kind::kHostTeams,
       .flags = static_cast<uint8_t>(client.has_image ? TargetBegin::kHasImage : 0),
       .module = client.handle(),
       .place = handle_of(at),
       .body = handle_of(body)},
      [](Recorder& /*recorder*/) {}, at != nullptr ? at->text : nullptr);
  arch::gpuwhy_call_with(real, words, size);
  construct.end(TargetEnd::kOnHost, false);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)

}  // namespace gpuwhy::collect::openmp
