// The functions that create, retain and release objects, and set kernel arguments. The analysis
// does the counting, so the collector keeps nothing for an object, however many a program leaks.
#pragma once

#include <tuple>

#include "collect/opencl/commands.hpp"

namespace gpuwhy::collect::opencl {

using format::ObjectKind;

// Each records a successful call that made the object.
void note_created(Call& call, cl_context context);
void note_created(Call& call, cl_mem memory);
void describe_device(const Driver& driver, cl_device_id device);
void note_created(Call& call, cl_kernel kernel, cl_kernel original = nullptr);
void note_created(Call& call, ObjectKind kind, const void* handle);
inline void note_created(Call& call, cl_program program) {
  note_created(call, ObjectKind::kProgram, program);
}
inline void note_created(Call& call, cl_sampler sampler) {
  note_created(call, ObjectKind::kSampler, sampler);
}
inline void note_created(Call& call, cl_event event) {
  note_created(call, ObjectKind::kEvent, event);
}

void note_not_created(Call& call, cl_int status, ObjectKind kind, cl_context context = nullptr,
                      uint64_t bytes = 0);

template <ObjectKind Kind>
inline constexpr auto create = [](Call& call, auto* real, auto... arguments) {
  cl_int status = CL_SUCCESS;
  auto* object = call_for_status(status, real, std::tuple{arguments...});
  call.stop_clock();
  status == CL_SUCCESS ? note_created(call, object) : note_not_created(call, status, Kind);
  return object;
};

// `RequestedBytes` takes the function's arguments after the context.
template <const auto& RequestedBytes>
inline constexpr auto create_memory = [](Call& call, auto* real, cl_context context, auto... rest) {
  cl_int status = CL_SUCCESS;
  cl_mem memory = call_for_status(status, real, std::tuple{context, rest...});
  call.stop_clock();
  if (status == CL_SUCCESS) {
    note_created(call, memory);
  } else {
    note_not_created(call, status, ObjectKind::kBuffer, context, RequestedBytes(rest...));
  }
  return memory;
};

namespace request {

uint64_t image_bytes(const cl_image_format* format, size_t width, size_t height, size_t depth);
uint64_t image_bytes(const cl_image_format* format, const cl_image_desc* image);

inline constexpr auto buffer = [](cl_mem_flags, size_t bytes, auto...) { return bytes; };
inline constexpr auto pipe = [](cl_mem_flags, cl_uint packet_bytes, cl_uint packets, auto...) {
  return uint64_t{packet_bytes} * packets;
};
inline constexpr auto image = [](cl_mem_flags, auto* format, auto* description, auto...) {
  return image_bytes(format, description);
};
inline constexpr auto image_2d = [](cl_mem_flags, auto* format, size_t width, size_t height,
                                    auto...) { return image_bytes(format, width, height, 1); };
inline constexpr auto image_3d = [](cl_mem_flags, auto* format, size_t width, size_t height,
                                    size_t depth,
                                    auto...) { return image_bytes(format, width, height, depth); };
template <const auto& Request>
inline constexpr auto after_properties =
    [](const cl_mem_properties*, auto... rest) { return Request(rest...); };

}  // namespace request

inline constexpr auto retain = [](Call& call, auto* real, auto* object) {
  if (object == nullptr) return call.conclude_vacuous(real(object));
  return call.conclude(real(object), [&](Recorder& recorder) {
    recorder.append(format::Retain{handle_of(object)});
  });
};

void note_release(Call& call, const void* object, ObjectKind kind = ObjectKind::kNone);

inline constexpr auto release = [](Call& call, auto* real, auto* object) {
  if (object == nullptr) return call.conclude_vacuous(real(object));
  note_release(call, object);
  return call.conclude(real(object));
};

cl_int release_context(Call& call, decltype(Driver::clReleaseContext) real, cl_context context);

cl_int create_kernels(Call& call, decltype(Driver::clCreateKernelsInProgram) real,
                      cl_program program, cl_uint capacity, cl_kernel* kernels, cl_uint* count);
cl_kernel clone_kernel(Call& call, decltype(Driver::clCloneKernel) real, cl_kernel original,
                       cl_int* status);

cl_int set_argument(Call& call, decltype(Driver::clSetKernelArg) real, cl_kernel kernel,
                    cl_uint index, size_t bytes, const void* value);
cl_int set_svm_argument(Call& call, decltype(Driver::clSetKernelArgSVMPointer) real,
                        cl_kernel kernel, cl_uint index, const void* pointer);

void* allocate_svm(Call& call, decltype(Driver::clSVMAlloc) real, cl_context context,
                   cl_svm_mem_flags flags, size_t bytes, cl_uint alignment);
void free_svm(Call& call, decltype(Driver::clSVMFree) real, cl_context context, void* pointer);

}  // namespace gpuwhy::collect::opencl
