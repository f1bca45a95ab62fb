#include "model/symbols/code_owner.hpp"

#include "format/script_files.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

// The collector reports the library that it calls; these are the helpers and threads behind it.
bool is_runtime_library(std::string_view name) {
  return starts_with_any(
      name,
      {"libOpenCL",     "libpocl",     "libnvidia-",    "libcuda.",         "libcudart",
       "libcupti",      "libintelocl", "libcpu_device", "libOclCpuBackEnd", "libcommon_clang",
       "libigdrcl",     "libigc.",     "libamdocl",     "libhsa-runtime",   "libRusticlOpenCL",
       "libMesaOpenCL", "liboclgrind", "libomptarget",  "libgomp-plugin",   "libze_"});
}

bool is_system_library(std::string_view name) {
  return starts_with_any(name, {"libc.so", "ld-linux", "linux-vdso", "libstdc++", "libc++",
                                "libgcc_s", "libgfortran", "libgomp", "libomp", "libiomp",
                                "libasan", "liblsan", "libtsan", "libclang_rt", "libjemalloc",
                                "libtcmalloc", "libtbbmalloc", "libmimalloc", "libjulia"}) ||
         name == "julia";
}

// Where package managers and build systems put the headers of other people's libraries.
bool is_installed_header(std::string_view file) {
  const std::string_view prefix = file.substr(0, file.rfind("/include/") + 1);
  return contains_any(file, {"/usr/include/", "/usr/local/include/", "/_deps/"}) ||
         contains_any(prefix,
                      {"conda/", "conda3/", "forge3/", "/envs/", "/opt/spack/", "/easybuild/",
                       "/vcpkg_installed/", "/.conan", "/nix/store/", "/third_party/",
                       "/thirdparty/", "/3rdparty/", "/external/", "/extern/"});
}

// Library code that is compiled into the user's own binary.
bool is_library_source(std::string_view file) {
  if (file.ends_with(".jl")) {
    return !file.starts_with('/') ||
           contains_any(file, {"/share/julia/", "/packages/", "/stdlib/v"});
  }
  const bool is_header = file.ends_with(".h") || file.ends_with(".inl") || file.ends_with(".cuh");
  return is_installed_header(file) ||
         starts_with_any(file, {"/usr/lib/", "/rustc/", "/usr/local/cuda/", "/usr/local/cuda-",
                                "/opt/cuda/", "/opt/nvidia/", "/opt/intel/", "/opt/rocm"}) ||
         contains_any(file, {"/include/sycl/", "/include/oneapi/", "/include/RAJA/",
                             "/include/camp/", "/Kokkos_", "/include/desul/"}) ||
         is_opencl_cpp_header(file) ||
         (is_header &&
          contains_any(file, {"/thrust/", "/cub/", "/include/crt/", "/cuda_runtime.h"})) ||
         contains_any(file, {".cudafe1.", "/targets/x86_64-linux/include/", "/include/cccl/",
                             "/include/cuda/std/", "/include/rmm/"}) ||
         contains_any(
             file, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/libstdc++-v3/", "/sysdeps/",
                    "/include/boost/", "/.cargo/registry/", "/site-packages/", "/dist-packages/"});
}

}  // namespace

bool is_opencl_cpp_header(std::string_view file) {
  return contains_any(file, {"/CL/cl.hpp", "/CL/cl2.hpp", "/CL/opencl.hpp"});
}

bool is_python_interpreter(const std::string& path) {
  const std::string name = file_name_of(path);
  return starts_with_any(name, {"libpython3", "python3"}) || name == "python";
}

bool makes_python_objects(const std::string& path) {
  return is_python_interpreter(path) ||
         contains_any(path, {"/lib-dynload/", "/numpy/", "/scipy/", "/pandas/", "/pyarrow/",
                             "/pyopencl/", "/cupy/", "/jaxlib/", "/libc10", "/libtorch"});
}

bool is_installed_module(const std::string& path) {
  const std::string name = file_name_of(path);
  return starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) ||
         contains_any(path,
                      {"/site-packages/", "/dist-packages/", "/lib-dynload/", "/lib/julia/"}) ||
         is_python_interpreter(path) || is_system_library(name) || is_runtime_library(name);
}

bool is_installed_program(const std::string& path) {
  return starts_with_any(
             path, {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/libexec/",
                    "/usr/local/cuda/", "/usr/local/cuda-", "/opt/cuda/", "/opt/nvidia/"}) ||
         contains_any(path, {"/site-packages/", "/libexec/gcc/"});
}

bool runs_commands_as_another_user(const std::string& path) {
  const Texts names = {"sudo", "su", "doas", "pkexec", "ksu", "sg", "newgrp"};
  return std::find(names.begin(), names.end(), file_name_of(path)) != names.end();
}

CodeOwner owner_of(const SourcePlace& place, const std::string& module_path) {
  const std::string name = file_name_of(module_path);
  if (is_runtime_library(name)) return CodeOwner::kRuntime;
  // PoCL compiles each kernel into a library of its own.
  if (place.line == 0 && starts_with_any(place.function, {"_pocl_kernel_", "__pocl_"}))
    return CodeOwner::kRuntime;
  if (is_system_library(name) || place.function.starts_with("operator new")) {
    return CodeOwner::kSystem;
  }
  if (contains_any(place.function, {"__device_stub_"})) return CodeOwner::kOther;
  // An installed module's lines are never read.
  return place.line > 0 && !is_library_source(place.file) ? CodeOwner::kUser : CodeOwner::kOther;
}

CodeOwner owner_of_script(const SourcePlace& place) {
  // Code with no file was typed in, or else made by a library.
  const bool typed_in =
      starts_with_any(place.file, {"<stdin>", "<ipython-input", "<python-input", "<timed "}) ||
      (place.file == "<string>" && place.function == "<module>");
  const bool installed = !place.file.starts_with('/') || format::is_installed_script(place.file);
  return typed_in || !installed ? CodeOwner::kUser : CodeOwner::kOther;
}

}  // namespace gpuwhy::model
