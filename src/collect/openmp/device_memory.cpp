// The device memory routines, which are the same in every runtime.
#include "collect/core/next_symbol.hpp"
#include "collect/openmp/construct.hpp"

namespace gpuwhy::collect::openmp {
namespace {

constexpr Entry kAllocate(24, "omp_target_alloc", format::Role::kCreate);
constexpr Entry kFree(25, "omp_target_free", format::Role::kRelease);
constexpr Entry kCopy(26, "omp_target_memcpy");

// A runtime calls these itself, and one may hand them on to another.
bool is_watched() { return is_recording() && t_thread.api_depth == 0; }

// The other numbers are the host's, or wrong.
bool is_device(void* real, int number) {
  return number >= 0 && number < ask_in(reinterpret_cast<uint64_t>(real), "omp_get_num_devices");
}

}  // namespace

GPUWHY_EXPORT void* omp_target_alloc(size_t bytes, int device) {
  void* real = Client::at(__builtin_return_address(0)).real_in_own_runtime(kAllocate);
  const auto call_real = [&] {
    return reinterpret_cast<decltype(&omp_target_alloc)>(real)(bytes, device);
  };
  if (!is_watched() || bytes == 0 || !is_device(real, device) || is_device_traced())
    return call_real();
  ApiCall call(kAllocate.function);
  void* block = call_real();
  note_calls_since(call.start_ns());
  if (is_device_traced()) return block;
  if (block == nullptr) {
    call.fail({.error = "NULL",
               .kind = format::ErrorKind::kOutOfMemory,
               .product = format::ObjectKind::kBuffer,
               .requested_bytes = bytes});
    return nullptr;
  }
  call.finish([&](Recorder& recorder) {
    recorder.append(format::Create{.kind = format::ObjectKind::kSharedMemory,
                                   .handle = handle_of(block),
                                   .stack = recorder.stack(),
                                   .bytes = bytes});
  });
  return block;
}

GPUWHY_EXPORT void omp_target_free(void* block, int device) {
  void* real = Client::at(__builtin_return_address(0)).real_in_own_runtime(kFree);
  const auto call_real = [&] { reinterpret_cast<decltype(&omp_target_free)>(real)(block, device); };
  if (!is_watched() || block == nullptr || is_device_traced() || !is_device(real, device))
    return call_real();
  ApiCall call(kFree.function);
  record_now(format::Release{handle_of(block)});
  call_real();
  call.finish();
}

GPUWHY_EXPORT int omp_target_memcpy(void* target, const void* source, size_t bytes,
                                    size_t target_offset, size_t source_offset, int target_device,
                                    int source_device) {
  Client& client = Client::at(__builtin_return_address(0));
  void* real = client.real_in_own_runtime(kCopy);
  const auto call_real = [&] {
    return reinterpret_cast<decltype(&omp_target_memcpy)>(real)(
        target, source, bytes, target_offset, source_offset, target_device, source_device);
  };
  if (!is_watched()) return call_real();
  const bool is_upload = is_device(real, target_device);
  if (is_upload == is_device(real, source_device)) return call_real();
  const uint64_t on_host = is_upload ? reinterpret_cast<uint64_t>(source) + source_offset
                                     : reinterpret_cast<uint64_t>(target) + target_offset;
  Construct construct(kCopy);
  construct.begin({.construct = format::Construct::kCopy,
                   .flags = TargetBegin::kHasDevice,
                   .module = client.handle(),
                   .device = static_cast<uint32_t>(is_upload ? target_device : source_device)},
                  [&](Recorder& recorder) {
                    recorder.append(TargetMap{static_cast<format::Handle>(on_host), bytes,
                                              is_upload ? TargetMap::kTo : TargetMap::kFrom});
                  });
  const int status = call_real();
  construct.end(status == 0 ? TargetEnd::kOnDevice : TargetEnd::kOnHost);
  return status;
}

}  // namespace gpuwhy::collect::openmp
