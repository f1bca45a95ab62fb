// empty-profile: no kernel was seen, either because none ran or because gpuwhy could not see it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/offload/host_regions.hpp"
#include "diagnose/offload/no_gpu.hpp"
#include "diagnose/support/notices.hpp"
#include "diagnose/support/process_tree.hpp"
#include "diagnose/support/units.hpp"
#include "diagnose/usage/kernel_crash.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::empty_profile {
namespace {

using format::NoticeKind;
using model::LibraryKind;
using model::Process;
using model::Run;

// A program that moves data this often and launches nothing is measuring or moving data on purpose.
constexpr uint64_t kManyTransfers = 256;
constexpr size_t kFilesNamed = 3;

bool has_loaded(const Process& process, LibraryKind kind) {
  return std::ranges::any_of(process.libraries,
                             [&](const model::Library& library) { return library.kind == kind; });
}

std::string name_of(const Process& process) { return model::file_name_of(process.executable); }

// If part of the result is missing, it may have held the kernels. The report's notes say so.
bool is_all_there(const Run& run) {
  const bool has_ended = std::ranges::all_of(
      run.results, [](const auto& result) { return result.manifest.elapsed_ns.has_value(); });
  return !run.absent.any() && std::ranges::none_of(run.processes, [&](const Process& p) {
    return p.cut || p.stop_errno != 0 || p.dropped_records != 0 || p.was_attached() ||
           (p.ending == model::Ending::kRunning && !has_ended);
  });
}

bool is_empty_on_purpose(const Run& run) {
  uint64_t transfers = 0;
  for (const Process& process : run.processes) {
    for (const model::Work& work : process.work) transfers += work.is_command() ? work.calls : 0;
    for (const model::ConstructRuns& runs : process.constructs) {
      if (runs.construct == model::Construct::kRegion)
        return true;  // it ran, or offload-fallback reports it
    }
  }
  return transfers >= kManyTransfers || !regions_seen_only_in_samples(run).empty();
}

const char* fix_for_untraced(const model::UntracedProgram& program) {
  using format::Obstacle;
  if (model::runs_commands_as_another_user(program.path) ||
      program.obstacle == Obstacle::kMixedUsers) {
    return "Change the user first, and start gpuwhy as that user, as in: sudo gpuwhy ./app.";
  }
  switch (program.obstacle) {
    case Obstacle::kOutOfReach:
      return "Start gpuwhy inside the container or root folder, as the user who runs the program.";
    case Obstacle::kOtherRun: return "Read the inner gpuwhy's result, or leave one of them out.";
    case Obstacle::kPrivileged: return "Trace a copy made with cp, which drops that bit.";
    case Obstacle::kCapabilities: return "Trace a copy made with cp, which drops the capabilities.";
    case Obstacle::kOtherProcessor: return "Build it for x86-64, without -m32.";
    default:
      return "Link it without -static. -static-libstdc++, -static-libgcc and a static cudart do no "
             "harm.";
  }
}

// The system's own static helpers, such as ldconfig, count only if nothing else ran.
std::optional<Finding> untraced_program(const Run& run) {
  std::optional<model::UntracedProgram> found;
  for (const Process& process : run.processes) {
    for (const auto& program : process.untraced) {
      if (!model::is_installed_program(program.path) || may_hide_gpu_work(program)) found = program;
    }
  }
  for (const auto& result : run.results) {
    if (result.manifest.untraced && (!found || run.processes.empty()))
      found = result.manifest.untraced;
  }
  if (!found && !run.processes.empty()) return std::nullopt;
  if (!found && run.results.front().manifest.has_failed()) {
    return Finding{.cause = "no-gpu-calls",
                   .title = "The program ended before it had started",
                   .detail =
                       "It exited before gpuwhy's collector could load. The dynamic linker "
                       "probably could not find a library.",
                   .fix = "Start with the message above, and with ldd on the program."};
  }
  if (!found) {
    return Finding{
        .cause = "static-binary",
        .title = "Nothing was traced: the program did not load gpuwhy's collector",
        .detail = "Its interpreter may be statically linked, or it may have file capabilities.",
        .fix = "Run it through a dynamically linked program with no special privileges."};
  }
  const bool is_static = found->obstacle == format::Obstacle::kStatic;
  return Finding{
      .cause = "static-binary",
      .title = fmt::format("{} was not traced: it is {}", model::file_name_of(found->path),
                           obstacle_text(found->obstacle)),
      .detail = fmt::format(
          "gpuwhy's collector could not be loaded into {}.{}", found->path,
          is_static
              ? " GPU drivers are shared libraries, so such a program can seldom use one either."
              : " What it did, and what it started, is not known."),
      .fix = fix_for_untraced(*found)};
}

std::optional<Finding> blind_spot_in(const Run& run, const Process& process) {
  for (const auto& [kind, text] : process.notices) {
    const bool has_rival =
        (kind == NoticeKind::kOtherInjection && has_loaded(process, LibraryKind::kCudaDriver)) ||
        (kind == NoticeKind::kCuptiRefused &&
         text.find("MULTIPLE_SUBSCRIBERS") != std::string::npos);
    const bool is_missing = kind == NoticeKind::kNoCudaCollector || kind == NoticeKind::kNoCupti ||
                            kind == NoticeKind::kNoTracingLayer ||
                            kind == NoticeKind::kCommandBuffers;
    if (!has_rival && !is_missing && kind != NoticeKind::kCuptiRefused) continue;
    const NoticeText notice = explain_notice(kind, name_of(process), text);
    return Finding{.cause = has_rival    ? "profiler-conflict"
                            : is_missing ? "collector-missing"
                                         : "unsupported-driver",
                   .title = has_rival ? "No kernel was seen: another profiler is tracing CUDA"
                            : is_missing
                                ? "No kernel was seen: gpuwhy cannot trace its GPU API here"
                                : "No kernel was seen: CUPTI does not work with this driver",
                   .detail = notice.effect,
                   .fix = notice.fix};
  }
  if (process.calls_gpu()) return std::nullopt;
  const model::Machine* machine = run.machine_of(process);
  if (has_loaded(process, LibraryKind::kCudaDriver) && machine != nullptr &&
      machine->has_driver() && machine->cuda_version > 0 &&
      machine->cuda_version < model::kOldestTracedCuda) {
    return Finding{.cause = "unsupported-driver",
                   .title = "No kernel was seen: the NVIDIA driver is too old to trace",
                   .detail = fmt::format("It is for CUDA {}, and gpuwhy traces CUDA 12 and 13.",
                                         machine->cuda_version / 1000),
                   .fix = "Update the driver to version 525 or later."};
  }
  if (has_loaded(process, LibraryKind::kHip)) {
    return Finding{.cause = "collector-missing",
                   .title = "No kernel was seen: gpuwhy has no collector for HIP",
                   .detail = fmt::format("{} loaded HIP, and may have run kernels through it.",
                                         name_of(process)),
                   .fix = "Profile its kernels with AMD's rocprofv3."};
  }
  return std::nullopt;
}

std::string contents_text(const model::Binary& binary) {
  if (binary.is_nvhpc()) return "was built by NVIDIA's HPC compilers";
  if (binary.has_only_empty_images()) return "was built for offload, and has no target region";
  if (!binary.toolchain) return "holds CUDA kernels";
  if (binary.regions.empty()) return "has constructs that map data, and no target region";
  if (binary.is_openacc) return "holds " + count_text(binary.regions.size(), "OpenACC region");
  return fmt::format("holds {}, and none was seen to run",
                     count_text(binary.regions.size(), "target region"));
}

bool starts_elsewhere(const Run& run) {
  return std::ranges::any_of(run.processes, [](const Process& p) {
    return model::starts_with_any(name_of(p), {"ssh", "srun", "sbatch", "docker", "podman"});
  });
}

// Adds the loaded files' device code that did not run, and what prevents it from running.
void add_idle_code(const Run& run, Finding& finding) {
  const model::SymbolStore& symbols = run.stacks.symbols();
  std::map<model::ModuleId, const Process*> loaders;
  for (const Process& process : run.processes) {
    for (const model::Library& library : process.libraries) {
      const model::Binary* binary = symbols.binary_of(library.module);
      if (binary != nullptr && (binary->may_offload() || !binary->images.empty()))
        loaders.try_emplace(library.module, &process);
    }
  }
  size_t named = 0;
  std::string fix;
  for (const auto& [module, process] : loaders) {
    if (++named > kFilesNamed) break;
    const model::Binary& binary = *symbols.binary_of(module);
    const bool has_asked = binary.is_openacc && process->has_run_openacc();
    const Situation situation{
        .file = model::file_name_of(symbols.path_of(module)),
        .binary = &binary,
        .package = symbols.package_of(module),
        .machine = run.machine_of(*process),
        .variables = process->variables,
        .setup = has_asked
                     ? process->setups.front()
                     : model::OffloadSetup{binary.toolchain.value_or(model::Toolchain::kLlvm)},
        .is_openmp = binary.may_offload(),
        .asked_runtime = has_asked,
        .has_image = binary.is_nvhpc() ? binary.is_for_gpu : !binary.images.empty()};
    finding.detail += fmt::format(" {} {}.", situation.file, contents_text(binary));
    if (binary.has_only_empty_images()) continue;
    std::vector<Cause> causes = causes_in(situation);
    // With no runtime to ask, these two causes are only defaults, so drop them unless the machine
    // confirms them.
    if (situation.machine == nullptr ||
        (situation.gpu() != nullptr && situation.hiding_variable().empty())) {
      std::erase_if(causes, [](Cause cause) {
        return cause == Cause::kNoDevice || cause == Cause::kNoDriver;
      });
    }
    if (causes.empty() && binary.toolchain == model::Toolchain::kLlvm && !binary.regions.empty()) {
      finding.detail +=
          " Under Clang, a region with a false `if` clause and no `teams` makes no call that can "
          "be traced. The host's samples show it only if it takes some time, in a build with -g.";
      finding.fix =
          "Check that this input reaches those regions, and whether their `if` clauses are true.";
    }
    if (causes.empty()) continue;
    if (finding.fix == fix_for(causes.front(), situation)) {
      fix = finding.fix;  // The cause has been given already.
      continue;
    }
    finding.detail += fmt::format(" Nothing in it could run on a GPU, since {}.",
                                  reason_for(causes.front(), situation));
    if (!fix.empty()) continue;
    fix = fix_for(causes.front(), situation);
    const std::string_view reason = reason_id_of(causes.front(), situation);
    if (!reason.empty() && finding.evidence.empty())
      finding.evidence = {{fact::reason, std::string(reason)}};
  }
  if (!fix.empty()) finding.fix = starts_elsewhere(run) ? fix + " " + finding.fix : fix;
}

Finding no_kernels(const Run& run) {
  uint64_t calls = 0;
  uint64_t data_constructs = 0;
  std::set<std::string> errors;
  for (const Process& process : run.processes) {
    if (!process.calls_gpu()) continue;
    for (const model::ApiFunction& function : process.functions) calls += function.calls;
    for (const model::ConstructRuns& runs : process.constructs) {
      data_constructs += runs.placement != model::Placement::kDevice ? runs.runs : 0;
    }
    for (const model::Failure& failure : process.failures) {
      if (errors.size() < kFilesNamed)
        errors.insert(fmt::format(" {} failed with {}.", failure.function, failure.error));
    }
  }
  return {
      .cause = "no-kernels",
      .title = "The program called a GPU runtime, and launched no kernel",
      .detail = fmt::format("It made {}.{}{}", count_text(calls, "call"),
                            data_constructs > 0
                                ? fmt::format(" Its {} had no device, and so did nothing.",
                                              count_text(data_constructs, "OpenMP data construct"))
                                : "",
                            fmt::join(errors, "")),
      .fix =
          "Check that this input and these options reach the code that launches, and that the "
          "program does not take a path for the CPU or end early."};
}

Finding no_gpu_calls(const Run& run) {
  Finding finding{
      .cause = "no-gpu-calls",
      .title = "The program made no call to a GPU",
      .fix =
          "If it should use a GPU, check that this is its GPU build and that its options select "
          "the GPU: gpuwhy inspect shows what this machine can run, and what a file holds."};
  const auto loader = std::ranges::find_if(run.processes, [](const Process& p) {
    return !p.only_lists_devices() && !runtimes_of(p).empty();
  });
  if (loader == run.processes.end()) {
    const bool mpi_looked =
        std::ranges::any_of(run.processes, [](const Process& p) { return p.only_lists_devices(); });
    finding.detail =
        mpi_looked ? "The devices were only listed, as an MPI does when it starts."
                   : "No process loaded a runtime for CUDA, OpenCL, Level Zero or OpenMP offload.";
  } else {
    finding.detail = fmt::format("{} loaded {}, and used no device.", name_of(*loader),
                                 list_text(runtimes_of(*loader)));
    const Situation situation{.machine = run.machine_of(*loader),
                              .variables = loader->variables,
                              .is_openmp = false,
                              .has_image = true};
    if (has_loaded(*loader, LibraryKind::kCudaRuntime) ||
        has_loaded(*loader, LibraryKind::kCudaDriver)) {
      if (const auto found = obstacle_to_cuda(situation, cuda_major_of(*loader, run))) {
        finding.detail += fmt::format(" CUDA had no device, since {}.", found->summary);
        finding.fix = found->fix;
        finding.evidence = {{fact::reason, found->reason}};
      }
    } else if (has_loaded(*loader, LibraryKind::kOpenCl) && situation.machine != nullptr) {
      // With no driver at all, a loader answers without calling its layers, so no request is
      // recorded.
      const NoGpu found = why_opencl_has_no_gpu(*loader, run);
      finding.detail += found.detail;
      if (situation.gpu() == nullptr && !situation.machine->has_render_node) {
        finding.title = "Nothing ran on a GPU: " + found.summary;
        finding.fix = found.fix;
        finding.evidence = {{fact::reason, found.reason}};
      } else {
        finding.fix += " If it asked OpenCL for one and got none: " + found.fix;
      }
    }
  }
  if (starts_elsewhere(run)) {
    finding.title = "No process that gpuwhy could follow made a call to a GPU";
    finding.fix =
        "Work that is started on another host, by a scheduler or in a container may not be visible "
        "to gpuwhy. Put gpuwhy inside, as in: mpirun -np 4 gpuwhy run -o DIR -- ./app. " +
        finding.fix;
  }
  return finding;
}

std::vector<Finding> find_no_launches(const Run& run) {
  if (run.has_launches() || !is_all_there(run) || is_empty_on_purpose(run)) return {};
  std::optional<Finding> finding;
  for (const Process& process : run.processes) {
    if (!crashed_kernel_of(process, run.stacks).empty()) return {};
    if (!finding) finding = blind_spot_in(run, process);
  }
  const bool made_calls =
      std::ranges::any_of(run.processes, [](const Process& p) { return p.calls_gpu(); });
  const auto untraced = untraced_programs(run);
  std::optional<NoGpu> why;
  if (!finding && (!made_calls || std::ranges::any_of(untraced, may_hide_gpu_work)))
    finding = untraced_program(run);
  if (!finding) {
    finding = made_calls ? no_kernels(run) : no_gpu_calls(run);
    why = why_no_gpu(run);
    if (why) {
      *finding = {.cause = finding->cause,
                  .stack = why->stack,
                  .title = "Nothing ran on a GPU: " + why->summary,
                  .detail = why->detail,
                  .fix = why->fix,
                  .evidence = {{fact::reason, why->reason}}};
    } else {
      add_idle_code(run, *finding);
    }
    if ((!why || why->stack == model::StackId::kEmpty) &&
        std::ranges::any_of(run.results, [](const auto& result) {
          return result.manifest.has_failed() && !result.manifest.stopped_at_bytes;
        })) {
      finding->fix =
          "The program failed, perhaps before it came to its GPU work: start with its own error "
          "message. " +
          finding->fix;
    }
  }
  // The process tree is unnecessary once the reason is known.
  if (!why) finding->tree = process_tree(run);
  finding->evidence.insert(finding->evidence.end(),
                           {{fact::launches_while_paused, uint64_t{0}},
                            {fact::processes_traced, uint64_t{run.processes.size()}}});
  return {*finding};
}

}  // namespace

std::vector<Finding> find(const Run& run) {
  std::vector<Finding> findings = find_no_launches(run);
  for (Finding& finding : never_resumed::find(run)) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace gpuwhy::diagnose::empty_profile
