// slow-compile: most of the run goes to compiling one function, in which JAX unrolls a Python loop.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/jax_tracing.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/script_lines.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::slow_compile {
namespace {

constexpr double kLeastCompileNs = 1e9;
constexpr double kLeastShare = 0.5;  // of the run, less its imports and earlier waits
// JAX traces several hundred operations in this time.
constexpr double kLeastUnrolledNs = 50e6;
// A library's layers are slower to trace, and this is about 10 blocks of them.
constexpr double kLeastLayersNs = 500e6;

struct PythonLoop {
  const model::Frame* call = nullptr;
  HotSpots body;
  bool calls_layers = false;
  double ns = 0;
};

struct Case {
  const model::Process* process;
  model::StackId stack{};
  std::string call;
  std::string loop;
  double compile_ns = 0;
  double saving_ns = 0;
  uint64_t end_ns = 0;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    compile_ns += other.compile_ns;
    saving_ns += other.saving_ns;
  }
};

// By the place of their `for` lines. A sample counts for the outermost loop around it.
std::map<std::string, PythonLoop> loops_in(const std::vector<Tracing>& tracing,
                                           const model::StackTable& stacks) {
  std::map<std::string, PythonLoop> loops;
  for (const Tracing& each : tracing) {
    for (auto frame = each.frames.rbegin(); frame != each.frames.rend(); ++frame) {
      // A loop that calls no JAX function adds nothing to the compiled code.
      if (std::none_of(frame, each.frames.rend(),
                       [](auto* inner) { return package_of(*inner) == "jax"; }))
        break;
      model::Frame head = **frame;
      head.line = head.owner == model::CodeOwner::kUser ? loop_around(head, stacks) : 0;
      if (head.line == 0) continue;
      PythonLoop& loop = loops[line_text(&head)];
      if (loop.call == nullptr) loop.call = each.call;
      if (!model::is_same_line(loop.call, each.call)) break;
      loop.body.add(each.stack, each.ns);
      loop.ns += each.ns;
      loop.calls_layers |= std::any_of(frame, each.frames.rend(), [](auto* inner) {
        return model::contains_any(inner->file, {"/flax/", "/equinox/", "/haiku/", "/keras/"});
      });
      break;
    }
  }
  return loops;
}

void add_cases(const model::Process& process, const model::StackTable& stacks,
               Merger<Case>& merger) {
  const std::vector<Tracing> tracing = tracing_in(process, stacks);
  for (const auto& [place, loop] : loops_in(tracing, stacks)) {
    if (loop.ns < (loop.calls_layers ? kLeastLayersNs : kLeastUnrolledNs)) continue;
    double traced_ns = 0;
    for (const Tracing& each : tracing)
      traced_ns += model::is_same_line(each.call, loop.call) ? each.ns : 0;
    double compile_ns = traced_ns;
    double all_ns = 0;
    for (const model::HostSample& sample : process.samples.all) {
      if (sample.thread != process.pid) continue;
      const model::Stack& stack = stacks[sample.stack];
      const std::optional<Meaning> meaning = meaning_of(stack);
      const auto ns = static_cast<double>(sample.duration_ns);
      if (compiler_in(stack) != nullptr && model::is_same_line(stack.site, loop.call))
        compile_ns += ns;
      const bool waits_before = sample.is_blocked() && compile_ns == traced_ns;
      if (!waits_before && (!meaning || meaning->pursuit != Pursuit::kImport)) all_ns += ns;
    }
    // Many short compilations at one line have another cause.
    const auto is_most_of_it = [&](const Compilation& each) {
      return static_cast<double>(each.end_ns - each.start_ns) >= compile_ns / 2;
    };
    const std::vector<Compilation> compilations = jax_compilations_in(process, stacks);
    const auto longest = std::ranges::find_if(compilations, is_most_of_it);
    if (longest == compilations.end()) continue;
    // The rest of the tracing includes the loop's own derivative.
    if (3 * loop.ns < traced_ns || compile_ns < 2 * traced_ns ||
        compile_ns < std::max(kLeastCompileNs, kLeastShare * all_ns))
      continue;
    merger.add(place, {&process, loop.body.ranked(stacks).front().stack, line_text(loop.call),
                       place, compile_ns, compile_ns * loop.ns / traced_ns, longest->end_ns});
  }
}

Finding describe(const Case& found) {
  Finding finding{
      .cause = "unrolled-loop",
      .stack = found.stack,
      .title = fmt::format("Compiling a function with an unrolled loop takes {}",
                           time_text(found.compile_ns)),
      .detail = fmt::format("The function that is called at {} has a Python loop at {}. JAX copies "
                            "its body once for each round, and XLA compiles every copy.",
                            found.call, found.loop),
      .fix =
          "If the rounds are many, and their arrays have the same shapes, write that loop with "
          "jax.lax.scan or jax.lax.fori_loop, whose body is compiled once. Each call may then be "
          "slower. Or set JAX_COMPILATION_CACHE_DIR, so that later runs reuse the compiled code."};
  finding.moment_ns = found.end_ns;
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) add_cases(process, run.stacks, merger);
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::slow_compile
