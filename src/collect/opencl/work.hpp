// What each clEnqueue function does. Each takes that function's arguments after the queue, as far
// as it needs them. They run before the driver has checked anything, so pointers may be null.
#pragma once

#include "collect/opencl/commands.hpp"

namespace gpuwhy::collect::opencl::work {

using Triple = const size_t*;
using enum CommandKind;

inline uint64_t volume_of(Triple region) {
  return region != nullptr ? region[0] * region[1] * region[2] : 0;
}

inline uint64_t image_bytes(const Driver& driver, cl_mem image, Triple region) {
  return volume_of(region) * query<size_t>(driver.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

// The bytes that a read puts in host memory are the target's; a write is its mirror image.
template <CommandKind Kind>
Work host_transfer(uint64_t bytes, cl_mem memory, const void* host, cl_bool blocking) {
  if (Kind == kDeviceToHost) return {Kind, bytes, memory, host, blocking};
  return {Kind, bytes, host, memory, blocking};
}

inline Work mapping(uint64_t bytes, const void* memory, cl_map_flags flags, cl_bool blocking) {
  return {(flags & CL_MAP_READ) != 0 ? kMapForReading : kMapForWriting, bytes, memory, nullptr,
          blocking};
}

inline constexpr auto other = [](const Driver&, auto...) { return Work{}; };

inline constexpr auto kernel = [](const Driver&, cl_kernel launched, cl_uint dimensions, Triple,
                                  Triple global, Triple local, auto...) {
  return Work{.kind = kKernel,
              .kernel = launched,
              .global_size = {global, global != nullptr ? dimensions : 0},
              .local_size = local};
};

inline constexpr auto task = [](const Driver&, cl_kernel launched, auto...) {
  return Work{.kind = kKernel, .kernel = launched};
};

inline constexpr auto native_kernel = [](const Driver&, auto...) { return Work{.kind = kKernel}; };

template <CommandKind Kind>
inline constexpr auto buffer = [](const Driver&, cl_mem memory, cl_bool blocking, size_t offset,
                                  size_t bytes, const void* host, cl_uint waits, auto...) {
  Work work = host_transfer<Kind>(bytes, memory, host, blocking);
  // Until its events have happened, the bytes may not be there.
  work.is_readable_upload = Kind == kHostToDevice && (blocking != CL_FALSE || waits == 0);
  work.offsets = {offset, offset};
  return work;
};

template <CommandKind Kind>
inline constexpr auto rectangle =
    [](const Driver&, cl_mem memory, cl_bool blocking, Triple, Triple, Triple region, size_t,
       size_t, size_t, size_t, const void* host,
       auto...) { return host_transfer<Kind>(volume_of(region), memory, host, blocking); };

template <CommandKind Kind>
inline constexpr auto image = [](const Driver& driver, cl_mem memory, cl_bool blocking, Triple,
                                 Triple region, size_t, size_t, const void* host, auto...) {
  return host_transfer<Kind>(image_bytes(driver, memory, region), memory, host, blocking);
};

inline constexpr auto copy_buffer = [](const Driver&, cl_mem from, cl_mem to, size_t from_offset,
                                       size_t to_offset, size_t bytes, auto...) {
  Work work{kDeviceToDevice, bytes, from, to};
  work.offsets = {from_offset, to_offset};
  return work;
};

inline constexpr auto copy_rectangle = [](const Driver&, cl_mem from, cl_mem to, Triple, Triple,
                                          Triple region, auto...) {
  return Work{kDeviceToDevice, volume_of(region), from, to};
};

inline constexpr auto copy_image = [](const Driver& driver, cl_mem from, cl_mem to, Triple, Triple,
                                      Triple region, auto...) {
  return Work{kDeviceToDevice, image_bytes(driver, from, region), from, to};
};

inline constexpr auto image_to_buffer = [](const Driver& driver, cl_mem from, cl_mem to, Triple,
                                           Triple region, auto...) {
  return Work{kDeviceToDevice, image_bytes(driver, from, region), from, to};
};

inline constexpr auto buffer_to_image = [](const Driver& driver, cl_mem from, cl_mem to, size_t,
                                           Triple, Triple region, auto...) {
  return Work{kDeviceToDevice, image_bytes(driver, to, region), from, to};
};

inline constexpr auto fill_buffer = [](const Driver&, cl_mem memory, const void*, size_t,
                                       size_t offset, size_t bytes, auto...) {
  Work work{kFill, bytes, nullptr, memory};
  work.offsets = {0, offset};
  return work;
};

inline constexpr auto fill_image = [](const Driver& driver, cl_mem memory, const void*, Triple,
                                      Triple region, auto...) {
  return Work{kFill, image_bytes(driver, memory, region), nullptr, memory};
};

inline constexpr auto map_buffer = [](const Driver&, cl_mem memory, cl_bool blocking,
                                      cl_map_flags flags, size_t offset, size_t bytes, auto...) {
  Work work = mapping(bytes, memory, flags, blocking);
  work.offsets = {offset, 0};
  return work;
};

inline constexpr auto map_image = [](const Driver& driver, cl_mem memory, cl_bool blocking,
                                     cl_map_flags flags, Triple, Triple region, auto...) {
  return mapping(image_bytes(driver, memory, region), memory, flags, blocking);
};

inline constexpr auto unmap = [](const Driver&, cl_mem memory, void* pointer, auto...) {
  return Work{kUnmap, 0, memory, pointer};
};

inline constexpr auto migrate = [](const Driver&, cl_uint count, const cl_mem* memory, auto...) {
  return Work{.source = count > 0 && memory != nullptr ? memory[0] : nullptr};
};

inline constexpr auto copy_svm = [](const Driver&, cl_bool blocking, void* to, const void* from,
                                    size_t bytes, auto...) {
  return Work{kCopy, bytes, from, to, blocking};
};

inline constexpr auto fill_svm = [](const Driver&, void* pointer, const void*, size_t, size_t bytes,
                                    auto...) {
  return Work{kFill, bytes, nullptr, pointer};
};

inline constexpr auto map_svm = [](const Driver&, cl_bool blocking, cl_map_flags flags,
                                   void* pointer, size_t bytes,
                                   auto...) { return mapping(bytes, pointer, flags, blocking); };

inline constexpr auto unmap_svm = [](const Driver&, void* pointer, auto...) {
  return Work{kUnmap, 0, pointer, pointer};
};

}  // namespace gpuwhy::collect::opencl::work
