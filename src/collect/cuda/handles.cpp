// Contexts, streams, events, modules and graphs: their making and their end.
#include "collect/cuda/handles.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "collect/core/fingerprint.hpp"
#include "collect/cuda/card.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/parameters.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::ObjectKind;

// Each of these stores the new handle through its first parameter.
template <ObjectKind kKind>
void on_create(const Call& call) {
  record_creation(call, kKind, call.as<void* const*>());
}

template <ObjectKind kKind>
void on_destroy(const Call& call) {
  if (call.succeeded()) call.record_one(format::Release{handle_of(call.as<void*>()), kKind});
}

void before_unload(const Call& /*call*/) { forget_kernel_names(); }

template <class Parameters>
void on_context(const Call& call) {
  const Handle device = device_handle(call.as<Parameters>().dev);
  if (!call.succeeded())
    call.describe_failure({.product = ObjectKind::kContext, .context = device});
}

template <class Parameters>
void on_own_context(const Call& call) {
  if (call.succeeded()) on_create<ObjectKind::kContext>(call);
  on_context<Parameters>(call);
}

struct ContextV4Parameters {
  CUcontext* pctx;
  const void* parameters;
  unsigned flags;
  CUdevice dev;
};

// The runtime loads the program's own code bit by bit as it is first needed, and says that the
// image stays in memory. That is no module for the program to unload.
void on_library(const Call& call) {
  const auto& p = call.as<cuLibraryLoadData_params>();
  if (!call.succeeded() || std::count(p.libraryOptions, p.libraryOptions + p.numLibraryOptions,
                                      CU_LIBRARY_BINARY_IS_PRESERVED) == 0) {
    on_create<ObjectKind::kModule>(call);
  }
}

// A fat binary and an ELF file say how long they are. Anything else is PTX, or a file's name.
std::string_view image_at(const char* image) {
  constexpr size_t kFatHeaderBytes = 16;
  const auto number_at = [&](size_t offset) {
    uint64_t number = 0;
    memcpy(&number, image + offset, sizeof number);
    return number;
  };
  if (strncmp(image, "\x50\xed\x55\xba", 4) == 0) return {image, kFatHeaderBytes + number_at(8)};
  if (strncmp(image, ELFMAG, SELFMAG) == 0)
    return {image, number_at(offsetof(Elf64_Ehdr, e_shoff))};
  const bool is_wrapper = strncmp(image, "\xb1\x43\x62\x46", 4) == 0;  // around a pointer to one
  return is_wrapper ? "" : image;
}

// The image is each such function's second parameter.
void on_module(const Call& call) {
  on_create<ObjectKind::kModule>(call);
  if (!call.succeeded()) return;
  const std::string_view image = image_at(call.as<std::array<const char*, 2>>()[1]);
  const uint64_t hash = image.empty() ? 0 : hash_of(image, format::address_of(current_device()));
  call.record([&](Recorder& recorder) { recorder.append(format::Build{recorder.stack(), hash}); });
}

constexpr std::array kHandlers = {
    Handler{"cuDevicePrimaryCtxRetain", on_context<cuDevicePrimaryCtxRetain_params>},
    Handler{"cuCtxCreate_v2", on_own_context<cuCtxCreate_v2_params>},
    Handler{"cuCtxCreate_v3", on_own_context<cuCtxCreate_v3_params>},
    Handler{"cuCtxCreate_v4", on_own_context<ContextV4Parameters>},
    Handler{"cuStreamCreate", on_create<ObjectKind::kQueue>},
    Handler{"cuStreamCreateWithPriority", on_create<ObjectKind::kQueue>},
    Handler{"cuStreamDestroy_v2", on_destroy<ObjectKind::kQueue>},
    Handler{"cuEventCreate", on_create<ObjectKind::kEvent>},
    Handler{"cuEventDestroy_v2", on_destroy<ObjectKind::kEvent>},
    Handler{"cuModuleLoad", on_module},
    Handler{"cuModuleLoadData", on_module},
    Handler{"cuModuleLoadDataEx", on_module},
    Handler{"cuModuleLoadFatBinary", on_create<ObjectKind::kModule>},
    Handler{"cuModuleUnload", on_destroy<ObjectKind::kModule>, before_unload},
    Handler{"cuLibraryLoadData", on_library},
    Handler{"cuLibraryLoadFromFile", on_create<ObjectKind::kModule>},
    Handler{"cuLibraryUnload", on_destroy<ObjectKind::kModule>, before_unload},
    Handler{"cuGraphCreate", on_create<ObjectKind::kGraph>},
    Handler{"cuGraphClone", on_create<ObjectKind::kGraph>},
    Handler{"cuGraphDestroy", on_destroy<ObjectKind::kGraph>},
    Handler{"cuGraphExecDestroy", on_destroy<ObjectKind::kGraph>},
};

}  // namespace

std::span<const Handler> handle_handlers() { return kHandlers; }

void record_creation(const Call& call, ObjectKind kind, const void* result) {
  if (!call.succeeded()) return call.describe_failure({.product = kind});
  if (result == nullptr) return;
  call.record([&](Recorder& recorder) {
    recorder.append(
        format::Create{kind, handle_of(*static_cast<void* const*>(result)), recorder.stack()});
  });
}

}  // namespace gpuwhy::collect::cuda
