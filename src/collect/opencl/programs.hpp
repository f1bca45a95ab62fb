// Building programs. Each build is recorded with a hash of all that decides its outcome.
#pragma once

#include "collect/opencl/api.hpp"

namespace gpuwhy::collect::opencl {

cl_program create_from_binary(Call& call, decltype(Driver::clCreateProgramWithBinary) real,
                              cl_context context, cl_uint count, const cl_device_id* devices,
                              const size_t* sizes, const unsigned char** binaries,
                              cl_int* binary_status, cl_int* status);
cl_int set_constant(Call& call, decltype(Driver::clSetProgramSpecializationConstant) real,
                    cl_program program, cl_uint id, size_t bytes, const void* value);

using BuildCallback = void (*)(cl_program, void*);
cl_int build(Call& call, decltype(Driver::clBuildProgram) real, cl_program program, cl_uint count,
             const cl_device_id* devices, const char* options, BuildCallback callback, void* data);
cl_int compile(Call& call, decltype(Driver::clCompileProgram) real, cl_program program,
               cl_uint count, const cl_device_id* devices, const char* options,
               cl_uint header_count, const cl_program* headers, const char** header_names,
               BuildCallback callback, void* data);

}  // namespace gpuwhy::collect::opencl
