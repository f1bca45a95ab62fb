#include "diagnose/offload/no_gpu.hpp"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "diagnose/host/host_time.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/script_lines.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Process;
using model::Run;

Situation situation_of(const Process& process, const Run& run) {
  return {.machine = run.machine_of(process),
          .variables = process.variables,
          .is_openmp = false,
          .has_image = true};
}

bool lacks_gpu(const Situation& here) { return here.machine != nullptr && here.gpu() == nullptr; }

// Appends any obstacle on the machine, since the main reason may not be the only one.
NoGpu with_machine(NoGpu found, const Situation& here) {
  if (const auto also = obstacle_to_cuda(here, 0)) {
    found.detail += " Also, " + also->summary + ".";
    found.fix += " Then: " + also->fix;
  }
  return found;
}

std::string stem_of(const std::string& path) {
  const std::string name = model::file_name_of(path);
  return name.substr(0, name.find('.'));
}

// Most load failures are harmless: programs probe for optional libraries, and try several paths for
// one library.
bool matters(const model::LoadFailure& failure, const Process& process, const Run& run) {
  const model::SymbolStore& symbols = run.stacks.symbols();
  const std::string& path = symbols.path_of(failure.module);
  const bool was_loaded = std::ranges::any_of(process.libraries, [&](const model::Library& each) {
    return stem_of(symbols.path_of(each.module)) == stem_of(path);
  });
  if (was_loaded || failure.text.starts_with("libcuda.so") ||
      model::contains_any(path, {"/openmpi/", "/ucx/"}))
    return false;
  if (const model::Binary* binary = symbols.binary_of(failure.module))
    return binary->is_for_gpu || binary->toolchain.has_value();
  return situation_of(process, run).gpu() != nullptr &&
         model::starts_with_any(stem_of(path),
                                {"libcudart", "libcublas", "libcudnn", "libnvrtc", "libcufft",
                                 "libcusparse", "libcusolver", "libcurand"});
}

std::string fix_for_load(const model::LoadFailure& failure) {
  const std::string first = failure.text.substr(0, failure.text.find(": "));
  if (model::contains_any(failure.text, {"cannot open shared object file"})) {
    return fmt::format("Install the package that has {}, or put its folder on LD_LIBRARY_PATH.",
                       model::file_name_of(first));
  }
  if (model::contains_any(failure.text, {"version `GOMP_", "version `OMP_"})) {
    return "That libgomp is older than the GCC that built the library, or it is LLVM's libomp "
           "under "
           "that name, as conda installs it beside PyTorch or MKL. Keep the two packages in "
           "separate environments, or name GCC's own libgomp in LD_PRELOAD.";
  }
  return "It was built against another version of a library than the one that is found here; ldd "
         "-r on it "
         "shows which. Install the packages together in a fresh environment, and take other copies "
         "off "
         "LD_LIBRARY_PATH.";
}

std::optional<NoGpu> failed_load(const Process& process, const Run& run) {
  const auto failure = std::ranges::find_if(
      process.load_failures, [&](const auto& each) { return matters(each, process, run); });
  if (failure == process.load_failures.end()) return std::nullopt;
  const std::string& path = run.stacks.symbols().path_of(failure->module);
  const std::string package = model::python_package_around(path).filename();
  return with_machine(
      {"load-failed",
       fmt::format("{}{} failed to load", package.empty() ? "" : package + "'s ", stem_of(path)),
       fmt::format("The loader said: {}.", failure->text), fix_for_load(*failure), failure->stack},
      situation_of(process, run));
}

// Where the process computed, and for how long inside each package.
struct HostWork {
  HotSpots spots;
  std::map<std::string, double> ns_by_package;
};

HostWork host_work_of(const Process& process, const Run& run) {
  HostWork work;
  for (const Moment& moment : moments_of(process, run)) {
    const model::Stack& stack = run.stacks[moment.stack];
    if (moment.pursuit == Pursuit::kImport || moment.sample->thread != process.pid ||
        moment.pursuit == Pursuit::kSleep || moment.pursuit == Pursuit::kApiCall ||
        moment.pursuit == Pursuit::kNoCore || stack.site == nullptr ||
        stack.site->owner != model::CodeOwner::kUser)
      continue;
    work.spots.add(moment.stack, moment.ns);
    std::set<std::string> packages;
    for (const model::Frame* frame : frames_within_site(stack)) packages.insert(package_of(*frame));
    for (const std::string& package : packages) work.ns_by_package[package] += moment.ns;
  }
  return work;
}

// Examines the package in which most time was spent, among those that could use a GPU.
std::optional<NoGpu> blame_package(const Process& process, const Run& run) {
  std::vector<const model::Package*> packages;
  for (const model::Library& library : process.libraries) {
    const model::Package* package = run.stacks.symbols().package_of(library.module);
    if (package != nullptr && may_use_gpu(*package)) packages.push_back(package);
  }
  if (packages.empty()) return std::nullopt;
  HostWork work = host_work_of(process, run);
  const model::Package& package = **std::ranges::max_element(packages, [&](auto* a, auto* b) {
    return work.ns_by_package[a->folder] < work.ns_by_package[b->folder];
  });
  const Situation here = situation_of(process, run);
  if (auto obstacle = obstacle_for(package, here, cuda_major_of(process, run))) {
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "JAX_PLATFORM"}) {
      if (model::contains_any(obstacle->summary, {name}))
        obstacle->stack = script_line_like(
            fmt::format(R"(environ(\[.{0}\w*.\] *=[^=]|\.setdefault\(.{0}))", name), run);
    }
    return obstacle;
  }
  const Library* library = library_in_package(package.folder);
  if (const model::StackId line =
          script_line_like(R"(config\.update\(.jax_\w+., *(jax\.devices\()?["']cpu["'])", run);
      line != model::StackId::kEmpty && library == &libraries::kJax && process.status == 0) {
    return NoGpu{"left-on-cpu", "the script chooses the CPU for JAX",
                 package_text(package) + " has its plugin for a GPU, but no kernel ran.",
                 "Remove this setting. JAX then uses the GPU if it can start one.", line};
  }
  const auto spots = work.spots.ranked(run.stacks);
  // A program that failed may not have reached its GPU work.
  if (here.gpu() == nullptr || library == nullptr || spots.empty() || process.status != 0)
    return std::nullopt;
  std::string fix(library->on_work_left_on_cpu);
  const model::StackId choice = script_line_like(R"(=.*["']cpu["']|(use_cpu|no_cuda)\s*=)", run);
  if (choice != model::StackId::kEmpty) {
    fix = fmt::format("{} names the CPU as the device: choose the GPU there. Otherwise: {}",
                      line_text(run.stacks[choice]), fix);
  }
  return NoGpu{
      "left-on-cpu", "the work stayed on the CPU",
      fmt::format("{} is a build for a GPU, and this machine has one ({}). But no kernel ran, and "
                  "the program spent {} in {}.",
                  package_text(package), here.gpu()->name, time_text(spots.front().ns),
                  spot_text(run.stacks[spots.front().stack])),
      fix, spots.front().stack};
}

// CUDA's toolkit has a stand-in for the driver, to link against. Each of its functions fails.
std::optional<NoGpu> stub_driver(const Process& process, const Run& run) {
  for (const model::Library& library : process.libraries) {
    const std::string& path = run.stacks.symbols().path_of(library.module);
    if (library.kind != model::LibraryKind::kCudaDriver || !model::contains_any(path, {"/stubs/"}))
      continue;
    return with_machine(
        {"load-failed", "the program loaded a stub in place of the NVIDIA driver",
         fmt::format("{} is only for linking, and every CUDA call fails with it.", path),
         "Take that stubs folder off LD_LIBRARY_PATH, and out of the program's run path (-rpath)."},
        situation_of(process, run));
  }
  return std::nullopt;
}

std::optional<NoGpu> ignored_directive(const Process& process, const Run& run) {
  const model::SymbolStore& symbols = run.stacks.symbols();
  for (const model::Library& library : process.libraries) {
    const auto found = run.ignored_directives.find(library.module);
    if (found == run.ignored_directives.end()) continue;
    const model::Binary& binary = *symbols.binary_of(library.module);
    if (!binary.directive_condition.empty()) {
      return NoGpu{
          .reason = "cpu-only-build",
          .summary = fmt::format("{} has no target region",
                                 model::file_name_of(symbols.path_of(library.module))),
          .detail = fmt::format(
              "It was built for OpenMP offload, but this directive was not compiled. It is "
              "in a branch of `{}`.",
              binary.directive_condition),
          .fix =
              "Build it so that this branch is taken, by adding or removing the -D option for "
              "that macro. If it is taken already, check that the function is used.",
          .stack = found->second};
    }
    const bool is_gcc = binary.compiler.name == "GCC" || binary.is_openacc;
    const Situation situation{.file = model::file_name_of(symbols.path_of(library.module)),
                              .binary = &binary,
                              .machine = run.machine_of(process),
                              .setup = {is_gcc ? model::Toolchain::kGcc : model::Toolchain::kLlvm},
                              .asked_runtime = false};
    return NoGpu{.reason = "directives-ignored",
                 .summary = fmt::format("{} was compiled without {}",
                                        model::file_name_of(binary.ignored_directive->file),
                                        binary.is_openacc ? "OpenACC" : "OpenMP"),
                 .detail = fmt::format(
                     "The compiler ignored this directive, so {} has no GPU code.", situation.file),
                 .fix = fix_for(Cause::kNoDeviceImage, situation),
                 .stack = found->second};
  }
  return std::nullopt;
}

}  // namespace

bool may_use_gpu(const model::Package& package) {
  const Library* known = library_in_package(package.folder);
  return !package.host_only_file.empty() ||
         (known != nullptr && !known->on_work_left_on_cpu.empty());
}

uint32_t cuda_major_of(const Process& process, const Run& run) {
  uint32_t major = 0;
  for (const model::Library& library : process.libraries) {
    const std::string& path = run.stacks.symbols().path_of(library.module);
    const size_t at = path.rfind(".so.");
    if (library.kind == model::LibraryKind::kCudaRuntime && at != std::string::npos)
      std::from_chars(path.data() + at + 4, path.data() + path.size(), major);
  }
  return major;
}

std::optional<NoGpu> obstacle_to_cuda(const Situation& here, uint32_t runtime_major) {
  const model::Machine* machine = here.machine;
  const auto because = [&](const char* reason, Cause cause) {
    return NoGpu{reason, reason_for(cause, here), "", fix_for(cause, here)};
  };
  if (machine != nullptr && !machine->has_driver() && machine->has_nvidia_card &&
      machine->is_container) {
    return NoGpu{"hidden-by-environment", "the container was not given the machine's NVIDIA GPU",
                 "", "Start it with docker run --gpus all, or apptainer --nv."};
  }
  if (machine != nullptr && !machine->has_driver()) return because("no-device", Cause::kNoDriver);
  if (lacks_gpu(here) && here.hiding_variable().empty())
    return because("no-device", Cause::kNoDevice);
  if (!here.hiding_variable().empty()) return because("hidden-by-environment", Cause::kNoDevice);
  if (machine == nullptr || machine->cuda_version == 0 ||
      machine->cuda_version / 1000 >= runtime_major)
    return std::nullopt;
  return NoGpu{"driver-too-old",
               fmt::format("the driver is for CUDA {}, and the program for CUDA {}",
                           machine->cuda_version / 1000, runtime_major),
               "",
               fmt::format("Install a build for CUDA {}, or have the NVIDIA driver updated.",
                           machine->cuda_version / 1000)};
}

std::optional<NoGpu> obstacle_for(const model::Package& package, const Situation& here,
                                  uint32_t runtime_major) {
  const Library* library = library_in_package(package.folder);
  if (!package.has_gpu_code) {
    const bool is_known = library != nullptr && !library->on_cpu_build.empty();
    return with_machine(
        {"cpu-only-build",
         fmt::format("{} was built for the CPU alone",
                     library != nullptr ? library->name : package.name),
         is_known
             ? fmt::format("{} has no code for a GPU.", package_text(package))
             : fmt::format("{} has OpenMP target constructs in {}, but no device code for them.",
                           package_text(package), package.host_only_file),
         is_known ? std::string(library->on_cpu_build) : rebuild_text(package)},
        here);
  }
  for (const char* name : {"JAX_PLATFORMS", "JAX_PLATFORM_NAME"}) {
    const std::string* value = library == &libraries::kJax ? here.variable(name) : nullptr;
    if (value != nullptr && value->starts_with("cpu")) {
      return with_machine(
          {"hidden-by-environment", fmt::format("{}={} keeps JAX on the CPU", name, *value),
           package_text(package) + " has its plugin for a GPU.", fmt::format("Unset {}.", name)},
          here);
    }
  }
  std::optional<NoGpu> found = obstacle_to_cuda(here, runtime_major);
  if (found) found->detail = package_text(package) + " is a build for a GPU.";
  return found;
}

NoGpu why_opencl_has_no_gpu(const Process& process, const Run& run) {
  const Situation here = situation_of(process, run);
  NoGpu found{
      "no-device", "OpenCL has no GPU to offer", "",
      "Run it on a machine with a GPU and its OpenCL driver; clinfo -l lists the devices. Under "
      "Slurm ask for one with --gpus=1; a container needs docker run --gpus all, or apptainer "
      "--nv."};
  if (const auto& refusal = process.gpu_refusal) {
    found.detail =
        fmt::format("{} was asked for a GPU, and gave {}.", refusal->function, refusal->error);
    found.stack = refusal->stack;
  }
  if (lacks_gpu(here) && !here.machine->has_nvidia_card && !here.machine->has_render_node)
    found.detail += fmt::format(" No GPU was found on {}.", here.machine->host);
  if (here.gpu() == nullptr) return found;
  found.detail += fmt::format(" This machine has a GPU ({}).", here.gpu()->name);
  const bool has_own_loader = std::ranges::any_of(process.libraries, [&](const auto& library) {
    return library.kind == model::LibraryKind::kOpenCl &&
           !model::starts_with_any(run.stacks.symbols().path_of(library.module),
                                   {"/usr/", "/lib", "/opt/rocm"});
  });
  const std::string* vendors = here.variable("OCL_ICD_VENDORS");
  if (!here.hiding_variable().empty()) {
    found.reason = "hidden-by-environment";
    found.summary = reason_for(Cause::kNoDevice, here);
    found.fix = fix_for(Cause::kNoDevice, here);
    return found;
  }
  found.fix = fmt::format(
      "Ask every platform, not only the first. If none has the GPU, its driver needs an .icd file "
      "in {}.{}",
      vendors != nullptr ? *vendors + ", which OCL_ICD_VENDORS names" : "/etc/OpenCL/vendors",
      has_own_loader && vendors == nullptr
          ? " conda's loader looks only in its own environment: install ocl-icd-system there."
          : "");
  return found;
}

std::optional<NoGpu> why_no_gpu(const Run& run) {
  for (const Process& process : run.processes) {
    if (auto found = stub_driver(process, run)) return found;
    if (auto found = failed_load(process, run)) return found;
  }
  for (const Process& process : run.processes) {
    if (process.gpu_refusal && !process.was_granted_gpu) return why_opencl_has_no_gpu(process, run);
  }
  for (const Process& process : run.processes) {
    if (auto found = blame_package(process, run)) return found;
  }
  for (const Process& process : run.processes) {
    if (auto found = ignored_directive(process, run)) return found;
  }
  return std::nullopt;
}

}  // namespace gpuwhy::diagnose
