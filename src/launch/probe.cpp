#include "launch/probe.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "format/environment.hpp"
#include "format/executable.hpp"
#include "format/system.hpp"
#include "launch/environment.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::launch {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr unsigned kPatienceSeconds = 20;

std::string text_in(const std::string& path) {
  std::array<char, 4096> buffer{};
  return std::string(format::read_into(path.c_str(), buffer));
}

std::vector<std::string> paths_like(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

// Returns a discarded JSON value if the child did not finish.
json ask_in_child(const std::function<json()>& question) {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child == 0) {
    const format::Descriptor nowhere("/dev/null", O_WRONLY);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
    signal(SIGALRM, SIG_DFL);
    alarm(kPatienceSeconds);
    const std::string text = question().dump(-1, ' ', false, json::error_handler_t::replace);
    _exit(write(ends[1], text.data(), text.size()) < 0 || close(ends[1]) < 0 ? 1 : 0);
  }
  std::string answer;
  if (child > 0) {
    close(ends[1]);
    std::array<char, 4096> buffer{};
    for (ssize_t got = 0; (got = read(ends[0], buffer.data(), buffer.size())) > 0;) {
      answer.append(buffer.data(), static_cast<size_t>(got));
    }
    close(ends[0]);
    waitpid(child, nullptr, WNOHANG);  // A driver takes a tenth of a second to shut down.
  }
  return json::parse(answer, nullptr, false);
}

// The status is -1 if the library has no such function.
int call(void* library, const char* name, auto... arguments) {
  auto* function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(library, name));
  return function != nullptr ? function(arguments...) : -1;
}

model::Machine ask_cuda() {
  constexpr int kNoDevice = 100;
  constexpr std::array kCapabilityAttributes = {75, 76};
  unsetenv("CUDA_VISIBLE_DEVICES");
  unsetenv(format::kCudaInjectionVariable);
  model::Machine machine;
  void* cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (cuda == nullptr) return machine;
  call(cuda, "cuDriverGetVersion", &machine.cuda_version);
  if (const int status = call(cuda, "cuInit", 0); status != 0 && status != kNoDevice) {
    const char* name = nullptr;
    call(cuda, "cuGetErrorName", status, &name);
    machine.cuda_error = name != nullptr ? name : fmt::format("error {}", status);
  }
  int count = 0;
  call(cuda, "cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<char, 256> name{};
    std::array<int, 2> capability{};
    size_t bytes = 0;
    call(cuda, "cuDeviceGet", &device, index);
    call(cuda, "cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    call(cuda, "cuDeviceTotalMem_v2", &bytes, device);
    for (size_t i = 0; i < capability.size(); ++i) {
      call(cuda, "cuDeviceGetAttribute", &capability[i], kCapabilityAttributes[i], device);
    }
    machine.gpus.push_back({model::Vendor::kNvidia, name.data(),
                            fmt::format("sm_{}{}", capability[0], capability[1]), bytes});
  }
  return machine;
}

json ask_opencl() {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW);
  json found = json::array();
  std::array<cl_platform_id, 32> platforms{};
  if (loader != nullptr)
    call(loader, "clGetPlatformIDs", cl_uint{platforms.size()}, platforms.data(), nullptr);
  const auto name_of = [&](const char* function, void* object, cl_uint what) {
    std::array<char, 256> name{};
    call(loader, function, object, what, name.size() - 1, name.data(), nullptr);
    return std::string(name.data());
  };
  for (cl_platform_id platform : platforms) {
    if (platform == nullptr) break;
    std::array<cl_device_id, 64> devices{};
    call(loader, "clGetDeviceIDs", platform, cl_device_type{CL_DEVICE_TYPE_ALL},
         cl_uint{devices.size()}, devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device == nullptr) break;
      cl_device_type type = 0;
      call(loader, "clGetDeviceInfo", device, cl_uint{CL_DEVICE_TYPE}, sizeof type, &type, nullptr);
      found.push_back({name_of("clGetPlatformInfo", platform, CL_PLATFORM_NAME),
                       name_of("clGetDeviceInfo", device, CL_DEVICE_NAME),
                       (type & CL_DEVICE_TYPE_GPU) != 0});
    }
  }
  return found;
}

void add_amd_gpus(model::Machine& machine) {
  for (const std::string& node : paths_like("/sys/class/kfd/kfd/topology/nodes/*/properties")) {
    if (const uint64_t version = format::number_after(text_in(node), "gfx_target_version ")) {
      machine.gpus.push_back(
          {model::Vendor::kAmd, "AMD GPU",
           fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100)});
    }
  }
}

bool has_nvidia_card() {
  const auto devices = paths_like("/sys/bus/pci/devices/*");
  return std::any_of(devices.begin(), devices.end(), [](const std::string& device) {
    return text_in(device + "/vendor").starts_with("0x10de") &&
           text_in(device + "/class").starts_with("0x03");
  });
}

std::string system_names() {
  const std::string release = text_in("/etc/os-release");
  std::string names;
  for (const std::string_view line : model::split(release, '\n')) {
    if (!model::starts_with_any(line, {"ID=", "ID_LIKE="})) continue;
    names += fmt::format("{}{}", names.empty() ? "" : " ", line.substr(line.find('=') + 1));
  }
  std::erase(names, '"');
  return names;
}

// The folders that ldconfig puts in the dynamic linker's cache, and then the linker's own.
std::vector<std::string> system_library_folders() {
  std::vector<std::string> folders;
  for (const std::string& path : paths_like("/etc/ld.so.conf.d/*.conf")) {
    const std::string list = text_in(path);
    for (const std::string_view line : model::split(list, '\n')) {
      if (line.starts_with('/')) folders.emplace_back(line);
    }
  }
  folders.insert(folders.end(), {"/usr/lib64", "/usr/lib"});
  return folders;
}

std::string find_cupti() {
  if (fs::path named = variable("GPUWHY_CUPTI"); access(named.c_str(), R_OK) == 0) return named;
  std::vector<std::string> folders;
  for (const std::string& root :
       {variable("CUDA_HOME"), variable("CUDA_PATH"), variable("CONDA_PREFIX"),
        std::string("/usr/local/cuda"), std::string("/opt/cuda")}) {
    for (const char* folder : {"/lib64", "/lib", "/extras/CUPTI/lib64"}) {
      if (!root.empty()) folders.push_back(root + folder);
    }
  }
  const std::string newer = find_library("libcupti.so.13", folders);
  return !newer.empty() ? newer : find_library("libcupti.so.12", folders);
}

void add_if_found(std::vector<std::string>& paths, const std::string& path) {
  std::error_code ignored;
  const auto same = [&](const std::string& other) { return fs::equivalent(other, path, ignored); };
  if (!path.empty() && std::none_of(paths.begin(), paths.end(), same)) paths.push_back(path);
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string find_library(const std::string& name, const std::vector<std::string>& run_paths) {
  const std::string list = variable("LD_LIBRARY_PATH");
  const auto listed = model::split(list, ':');
  std::vector<std::string> folders(listed.begin(), listed.end());
  folders.insert(folders.end(), run_paths.begin(), run_paths.end());
  static const std::vector<std::string> system = system_library_folders();
  folders.insert(folders.end(), system.begin(), system.end());
  for (const std::string& folder : folders) {
    const fs::path path = (fs::path(folder) / name).lexically_normal();
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

model::Machine probe_machine() {
  const json answer = ask_in_child(ask_cuda);
  model::Machine machine = answer.is_discarded()
                               ? model::Machine{.cuda_error = "it crashed or hung"}
                               : answer.get<model::Machine>();
  machine.host = host_name();
  machine.system = system_names();
  machine.has_nvidia_card = has_nvidia_card();
  machine.is_container = std::ranges::any_of(
      model::Texts{"/.dockerenv", "/run/.containerenv", "/.singularity.d"},
      [](std::string_view mark) { return access(std::string(mark).c_str(), F_OK) == 0; });
  machine.has_render_node = !paths_like("/dev/dri/renderD*").empty();
  add_amd_gpus(machine);
  return machine;
}

model::Software probe_software() {
  model::Software software{.opencl_loader = find_library("libOpenCL.so.1"),
                           .cupti = find_cupti(),
                           .libgomp = find_library("libgomp.so.1"),
                           .level_zero = find_library("libze_loader.so.1"),
                           .hip = find_library("libamdhip64.so", {"/opt/rocm/lib"})};
  if (const json devices = ask_in_child(ask_opencl); devices.is_discarded()) {
    software.opencl_error = "a driver crashed or hung";
  } else {
    for (const json& device : devices)
      software.opencl_devices.push_back({device[0], device[1], device[2]});
  }
  for (const char* name : format::kLibgompPlugins)
    add_if_found(software.libgomp_plugins, find_library(name));
  add_if_found(software.libomptargets, find_library("libomptarget.so"));
  for (const std::string& path : paths_like("/usr/lib/llvm-*/lib/libomptarget.so")) {
    add_if_found(software.libomptargets, path);
  }
  for (const char* name : {"mpirun", "mpiexec", "srun"}) {
    std::array<char, PATH_MAX> buffer{};
    if (const char* path = format::find_program(name, buffer))
      add_if_found(software.launchers, path);
  }
  return software;
}

}  // namespace gpuwhy::launch
