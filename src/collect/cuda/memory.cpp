// Every kind of memory that the driver hands out.
#include "collect/cuda/memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "collect/core/python/cycles.hpp"
#include "collect/cuda/card.hpp"
#include "collect/cuda/contexts.hpp"
#include "collect/cuda/graphs.hpp"
#include "collect/cuda/migrations.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::MemoryKind;
using format::ObjectKind;

constexpr int kUploadsScanned = 256;

constinit std::atomic<uint64_t> g_lowest{UINT64_MAX};
constinit std::atomic<uint64_t> g_highest{0};
constinit std::atomic<int> g_uploads_to_scan{0};

void before_allocation(const Call& /*call*/) { record_card_at_start(); }

void allocated(const Call& call, MemoryKind kind, const auto* result, uint64_t bytes,
               Handle device = current_device()) {
  if (!call.succeeded()) {
    const bool on_host = kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered;
    return call.describe_failure(
        {.product = on_host ? ObjectKind::kPinnedBuffer : ObjectKind::kSharedMemory,
         .context = device,
         .requested_bytes = bytes,
         .memory = kind,
         .result = handle_of(result)});
  }
  const Handle address = handle_of(*result);
  if (address == Handle::kNone) return;
  if (kind != MemoryKind::kArray && kind != MemoryKind::kPhysical) note_addresses(address, bytes);
  const bool outlives_context = kind == MemoryKind::kStreamOrdered || kind == MemoryKind::kPhysical;
  const Handle context = outlives_context ? Handle::kNone : handle_of(current_context());
  if (kind == MemoryKind::kManaged) want_migrations();
  call.record([&](Recorder& recorder) {
    recorder.append(format::DeviceAlloc{kind, address, bytes, call.stack(), device, context,
                                        handle_of(result)});
  });
}

void freed(const Call& call, MemoryKind kind, auto address) {
  if (call.succeeded())
    call.record_one(format::DeviceFree{kind, handle_of(address), python::is_collecting_cycles()});
}

// A video format counts as one byte per channel.
uint64_t element_bits_of(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const uint64_t channels = shape.NumChannels;
  switch (shape.Format) {
    case CU_AD_FORMAT_BC1_UNORM:
    case CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM:
    case CU_AD_FORMAT_BC4_SNORM: return 4;
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X4:
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 32 * channels;
    default: break;
  }
  const bool is_compressed =
      shape.Format >= CU_AD_FORMAT_BC1_UNORM && shape.Format <= CU_AD_FORMAT_BC7_UNORM_SRGB;
  return is_compressed ? 8 : 8 * channels;
}

// The driver does not publish an array's layout, so this excludes its padding.
uint64_t bytes_of(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels = 1) {
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool has_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const uint64_t longest = std::max({shape.Width, shape.Height, has_layers ? 0 : shape.Depth});
  uint64_t elements = 0;
  for (unsigned level = 0;
       level < std::min<uint64_t>(std::max(levels, 1U), std::bit_width(longest)); ++level) {
    const auto halved = [&](uint64_t extent) { return std::max<uint64_t>(extent >> level, 1); };
    elements += halved(shape.Width) * halved(shape.Height) *
                (has_layers ? shape.Depth : halved(shape.Depth));
  }
  return elements * element_bits_of(shape) / 8;
}

template <class Parameters, MemoryKind kKind>
void on_device_allocation(const Call& call) {
  allocated(call, kKind, call.as<Parameters>().dptr, call.as<Parameters>().bytesize);
}

template <class Parameters>
void on_pinned_allocation(const Call& call) {
  allocated(call, MemoryKind::kPinned, call.as<Parameters>().pp, call.as<Parameters>().bytesize);
}

// Memory that is allocated during a capture belongs to the graph, which allocates it each time it
// runs.
template <class Parameters>
void on_stream_allocation(const Call& call) {
  const auto& p = call.as<Parameters>();
  if (is_captured(call.stream(p.hStream))) return;
  allocated(
      call, MemoryKind::kStreamOrdered, p.dptr, p.bytesize,
      call.succeeded() ? device_of_block(*p.dptr) : device_of_command(call.stream(p.hStream)));
}

void on_stream_free(const Call& call) {
  const auto& p = call.as<cuMemFreeAsync_params>();
  if (!is_captured(call.stream(p.hStream))) freed(call, MemoryKind::kDevice, p.dptr);
}

void on_pitched(const Call& call) {
  const auto& p = call.as<cuMemAllocPitch_v2_params>();
  allocated(call, MemoryKind::kDevice, p.dptr,
            (call.succeeded() ? *p.pPitch : p.WidthInBytes) * p.Height);
}

void on_register(const Call& call) {
  const auto& p = call.as<cuMemHostRegister_v2_params>();
  allocated(call, MemoryKind::kRegistered, &p.p, p.bytesize);
}

void on_array(const Call& call) {
  const auto& [handle, shape] = call.as<cuArrayCreate_v2_params>();
  if (shape == nullptr) return;
  allocated(call, MemoryKind::kArray, handle,
            bytes_of({shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}));
}

void on_array_3d(const Call& call) {
  const auto& [handle, shape] = call.as<cuArray3DCreate_v2_params>();
  if (shape != nullptr) allocated(call, MemoryKind::kArray, handle, bytes_of(*shape));
}

void on_mipmapped_array(const Call& call) {
  const auto& [handle, shape, levels] = call.as<cuMipmappedArrayCreate_params>();
  if (shape == nullptr) return;
  allocated(call, MemoryKind::kArray, handle, bytes_of(*shape, levels));
}

void on_physical(const Call& call) {
  const auto& p = call.as<cuMemCreate_params>();
  if (p.prop == nullptr || p.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return;
  allocated(call, MemoryKind::kPhysical, p.handle, p.size, device_handle(p.prop->location.id));
}

void on_retain(const Call& call) {
  const auto& p = call.as<cuMemRetainAllocationHandle_params>();
  if (call.succeeded()) call.record_one(format::Retain{handle_of(*p.handle)});
}

void on_map(const Call& call) {
  const auto& p = call.as<cuMemMap_params>();
  if (!call.succeeded()) return;
  note_addresses(handle_of(p.ptr), p.size);
  call.record_one(format::DeviceMap{handle_of(p.ptr), p.size, handle_of(p.handle)});
}

void on_unmap(const Call& call) {
  const auto& p = call.as<cuMemUnmap_params>();
  if (call.succeeded()) call.record_one(format::DeviceMap{handle_of(p.ptr), p.size});
}

void on_pool(const Call& call) {
  const auto& [pool, properties] = call.as<cuMemPoolCreate_params>();
  if (call.succeeded() && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    add_pool(*pool, properties->location.id);
  }
}

// A stack limit is a size per thread.
void on_limit(const Call& call) {
  const auto& [limit, bytes] = call.as<cuCtxSetLimit_params>();
  if (call.succeeded()) return;
  call.describe_failure(
      {.product = limit == CU_LIMIT_STACK_SIZE ? ObjectKind::kKernel : ObjectKind::kNone,
       .requested_bytes = bytes});
}

void before_pool_ends(const Call& call) { remove_pool(call.as<cuMemPoolDestroy_params>().pool); }

// Each of these takes the one thing that it frees.
template <MemoryKind kKind>
void on_free(const Call& call) {
  freed(call, kKind, call.as<CUdeviceptr>());
}

constexpr std::array kHandlers = {
    Handler{"cuMemAlloc_v2", on_device_allocation<cuMemAlloc_v2_params, MemoryKind::kDevice>,
            before_allocation},
    Handler{"cuMemAllocPitch_v2", on_pitched, before_allocation},
    Handler{"cuMemAllocManaged",
            on_device_allocation<cuMemAllocManaged_params, MemoryKind::kManaged>,
            before_allocation},
    Handler{"cuMemAllocAsync", on_stream_allocation<cuMemAllocAsync_params>, before_allocation},
    Handler{"cuMemAllocFromPoolAsync", on_stream_allocation<cuMemAllocFromPoolAsync_params>,
            before_allocation},
    Handler{"cuMemAllocHost_v2", on_pinned_allocation<cuMemAllocHost_v2_params>},
    Handler{"cuMemHostAlloc", on_pinned_allocation<cuMemHostAlloc_params>},
    Handler{"cuMemHostRegister_v2", on_register},
    Handler{"cuArrayCreate_v2", on_array, before_allocation},
    Handler{"cuArray3DCreate_v2", on_array_3d, before_allocation},
    Handler{"cuMipmappedArrayCreate", on_mipmapped_array, before_allocation},
    Handler{"cuMemCreate", on_physical, before_allocation},
    Handler{"cuMemRetainAllocationHandle", on_retain},
    Handler{"cuMemMap", on_map},
    Handler{"cuMemUnmap", on_unmap},
    Handler{"cuCtxSetLimit", on_limit},
    Handler{"cuMemPoolCreate", on_pool},
    Handler{"cuMemPoolDestroy", nullptr, before_pool_ends},
    Handler{"cuMemFree_v2", on_free<MemoryKind::kDevice>},
    Handler{"cuMemFreeAsync", on_stream_free},
    Handler{"cuMemFreeHost", on_free<MemoryKind::kPinned>},
    Handler{"cuMemHostUnregister", on_free<MemoryKind::kPinned>},
    Handler{"cuArrayDestroy", on_free<MemoryKind::kArray>},
    Handler{"cuMipmappedArrayDestroy", on_free<MemoryKind::kArray>},
    Handler{"cuMemRelease", on_free<MemoryKind::kPhysical>},
};

}  // namespace

std::span<const Handler> memory_handlers() { return kHandlers; }

void note_addresses(Handle address, uint64_t bytes) {
  const uint64_t start = format::address_of(address);
  for (uint64_t seen = g_lowest; start < seen && !g_lowest.compare_exchange_weak(seen, start);) {
  }
  for (uint64_t seen = g_highest;
       start + bytes > seen && !g_highest.compare_exchange_weak(seen, start + bytes);) {
  }
  g_uploads_to_scan = kUploadsScanned;
}

void PointerList::scan(const void* data, size_t bytes) {
  const uint64_t lowest = g_lowest.load(std::memory_order_relaxed);
  // One comparison, since which side of the range a word lies on cannot be predicted.
  const uint64_t span = std::max(g_highest.load(std::memory_order_relaxed), lowest) - lowest;
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, static_cast<const char*>(data) + at, sizeof word);
    if (word - lowest >= span || (count_ > 0 && pointers_[count_ - 1] == word)) continue;
    if (count_ == pointers_.size()) return mark_incomplete();
    pointers_[count_++] = word;
  }
}

void PointerList::scan_argument(const void* data, size_t bytes) {
  using enum format::Argument;
  const size_t before = count_;
  scan(data, bytes);
  format::Argument argument = count_ > before ? kNextPointer : kOther;
  if (bytes == sizeof(uint64_t) && count_ == before) {
    uint64_t word = 0;
    memcpy(&word, data, sizeof word);
    if (word == 0) argument = kZero;
    if (count_ > 0 && word == pointers_[count_ - 1]) argument = kSamePointer;
  }
  has_word_ |= bytes == sizeof(uint64_t);
  const bool is_known =
      arguments_ != 0 && arguments_ >> 62U == 0 && (bytes == sizeof(uint64_t) || count_ == before);
  arguments_ = is_known ? arguments_ << 2U | static_cast<uint64_t>(argument) : 0;
}

void PointerList::scan_upload(uint64_t address, size_t bytes) {
  std::array<uint64_t, 256> words;
  if (bytes == 0 || bytes % sizeof(uint64_t) != 0 ||
      g_uploads_to_scan.load(std::memory_order_relaxed) <= 0) {
    return;
  }
  --g_uploads_to_scan;
  // The driver accepts a device pointer where a host pointer is meant, so reading it could crash.
  const OwnCalls own;
  const bool is_whole = bytes <= sizeof words;
  bytes = std::min(bytes, sizeof words);
  const iovec copy{words.data(), bytes};
  const iovec original{reinterpret_cast<void*>(address), bytes};
  if (process_vm_readv(getpid(), &copy, 1, &original, 1, 0) == static_cast<ssize_t>(bytes)) {
    scan(words.data(), bytes);
    if (!is_whole && count_ > 0) mark_incomplete();
  } else if (errno != EFAULT) {
    mark_incomplete();
  }
}

}  // namespace gpuwhy::collect::cuda
