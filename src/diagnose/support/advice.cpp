#include "diagnose/support/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diagnose/growth/growth.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::CodeOwner;
using model::Frame;
using model::Holding;
using model::ObjectKind;

// The innermost frame outside libc and the GPU runtime, or null.
const Frame* asker_in(const model::Stack& stack) {
  const auto frame = std::ranges::find_if(stack.frames, [](auto* each) {
    return each->owner != CodeOwner::kSystem && each->owner != CodeOwner::kRuntime;
  });
  return frame != stack.frames.end() ? *frame : nullptr;
}

// Whether this is an object that Python frees with its last reference, such as an array, a tensor
// or a wrapped handle.
bool is_script_object(const model::Stack& stack, const Holding& holding) {
  if (stack.site == nullptr || !stack.site->is_script || holding.in_driver) return false;
  const Frame* asker = asker_in(stack);
  return asker->is_script || model::makes_python_objects(asker->module) ||
         (holding.kind != ObjectKind::kNone && model::is_installed_module(asker->module));
}

// Whether Python destroyed the script's objects at exit, as it does unless it is killed or cut
// short.
bool was_torn_down(const Growth& growth) {
  const auto& holdings = growth.process->history.holdings;
  return growth.process->ending == model::Ending::kExited &&
         std::ranges::any_of(holdings, [&](const Holding& other) {
           return other.kind == ObjectKind::kQueue && other.live() == 0 &&
                  other.floor.top.time_ns < growth.from_ns() &&
                  other.floor.freed_ns > growth.until_ns();
         });
}

// Whether the blocks were freed only after Python had ended, by a library's own destructors.
bool has_outlived_python(const Growth& growth) {
  const uint64_t end_ns = growth.process->python_end_ns;
  return growth.released && end_ns != 0 && growth.floor.release.time_ns >= end_ns;
}

// Empty unless the stack is in a framework's compiler.
std::string advice_on_compiled_code(const model::Stack& stack) {
  const Library* library = compiler_in(stack);
  if (std::ranges::any_of(
          stack.frames,
          [](const Frame* frame) { return frame->function.starts_with("trace_to_jaxpr"); }) &&
      library == nullptr) {
    return fmt::format(
        "JAX runs this line while it traces a function, and keeps the array as a "
        "constant of the compiled code. Pass it as an argument, or make it with "
        "jax.numpy. {}",
        libraries::kJax.on_compiling);
  }
  if (library == nullptr || library->on_compiling.empty()) return "";
  const FrameAdvice* advice = advice_for(Pursuit::kCompiling, stack);
  return fmt::format("It is allocated while {} compiles code, which is kept for later calls. {}",
                     library->name, advice != nullptr ? advice->fix : library->on_compiling);
}

bool makes_a_stream_in_each_step(const Growth& growth) {
  const double steps =
      growth.loop != nullptr ? static_cast<double>(growth.loop->steps) : growth.count;
  return std::ranges::any_of(growth.process->history.holdings, [&](const Holding& other) {
    return other.kind == ObjectKind::kQueue && 2 * other.acquired() >= steps &&
           other.floor.top.time_ns > growth.from_ns(0.5);
  });
}

std::string advice_on_references(const Growth& growth) {
  const Holding& holding = *growth.holding;
  if (holding.kind == ObjectKind::kNone && growth.count <= 4) {
    return "This line keeps replacing one array, list or string with a longer one. Keep only the "
           "part that you need, or write each new part to a file as you go.";
  }
  std::string advice =
      growth.released
          ? "The script, or a library that it uses, still refers to what this line has made, so "
            "Python cannot free it. Find the list, dict, attribute or cache that collects it, and "
          : "Python frees what this line makes once nothing refers to it, which was not seen to "
            "happen. Look for a list, dict or attribute that collects it, and ";
  if (!holding.is_memory()) return advice + "keep only the latest, or make one and reuse it.";
  if (holding.is_on_host()) {
    return advice +
           "keep only what you need: a number, or the last few in a deque with a maxlen. If you "
           "need them all, write them to a file as you go.";
  }
  if (!terms_of(holding.api).has_tensor_libraries) {
    return advice + "keep a copy on the host or only the last few, or make one and reuse it.";
  }
  advice += "keep a number (.item()), a copy on the host, or only the last few.";
  if (holding.pool != model::Pool::kPyTorch) return advice;
  return advice +
         " A tensor is also kept by any result computed from it that needs a gradient: look for a "
         "loss that is stored or summed without .item() or .detach(). A slice keeps its whole "
         "tensor, unless you .clone() it.";
}

// `library` is a frame inside the library, and `stack.site` is the line that calls the library.
void blame_library(const Frame& library, const model::Stack& stack, Finding& finding) {
  const auto site = std::find(stack.frames.begin(), stack.frames.end(), stack.site);
  const Frame* callee = site != stack.frames.begin() && stack.site != &library ? site[-1] : nullptr;
  const bool named = callee != nullptr && !callee->function.empty() && !callee->in_interpreter &&
                     callee->module != stack.site->module;
  if (named && callee->function == "omp_target_alloc") {
    finding.fix += kFreeTargetBlocks;
    return;
  }
  finding.title += " in " + package_of(library);
  finding.fix += fmt::format(
      "It is allocated inside {0}, not in your code{1}. If {0} has a function that frees what it "
      "returns, call that. If not, call it less often: once before the loop, or only when you need "
      "the result. Send its maintainers this finding, with the stack from gpuwhy report --all.",
      package_of(library),
      named ? fmt::format(", each time this line calls {}", callee->function) : "");
  finding.evidence.push_back({fact::kept_by, "library"});
}

}  // namespace

std::string_view noun_for(const Holding& holding, std::string_view usual) {
  const ApiTerms& terms = terms_of(holding.api);
  switch (holding.kind) {
    case ObjectKind::kEventPool: return "event pool";
    case ObjectKind::kCommandList: return "command list";
    case ObjectKind::kFence: return "fence";
    case ObjectKind::kQueue: return terms.queue;
    default: return holding.is_memory() && !terms.block.empty() ? terms.block : usual;
  }
}

std::string_view release_function(const Holding& holding) {
  const auto function = terms_of(holding.api).release_function;
  return function != nullptr ? function(holding) : "the matching release";
}

bool is_made_by_command(const Holding& holding, const model::Process& process) {
  return std::ranges::any_of(process.functions, [&](const auto& function) {
    return function.name == holding.function && function.role == model::Role::kEnqueue;
  });
}

std::string_view advice_on_error(const model::Failure& failure) {
  const auto function = terms_of(failure.api).advice_on_error;
  const std::string_view advice = function != nullptr ? function(failure) : "";
  return !advice.empty()
             ? advice
             : "Check the arguments of this call, and that nothing it is given has been released.";
}

std::string command_to_paste(const model::Run& run) {
  constexpr size_t kLongestCommand = 40;
  const auto& words =
      run.results.empty() ? std::vector<std::string>{} : run.results[0].manifest.command;
  const std::string command = fmt::format("{}", fmt::join(words, " "));
  const auto is_plain = [](const std::string& word) {
    return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
      return isalnum(letter) != 0 ||
             std::string_view("_-+=.,:/@").find(static_cast<char>(letter)) !=
                 std::string_view::npos;
    });
  };
  const bool fits =
      !words.empty() && command.size() <= kLongestCommand && std::ranges::all_of(words, is_plain);
  return fits ? command : "YOUR_COMMAND";
}

bool reword_if_negative(uint64_t requested_bytes, Finding& finding) {
  const auto bytes = static_cast<int64_t>(requested_bytes);
  if (bytes >= 0) return false;
  finding.title = "The size of an allocation is negative";
  finding.detail = fmt::format("The size was -{} bytes, which is huge as a size_t.",
                               count_text(-static_cast<double>(bytes)));
  finding.fix =
      "Look for a product or sum that overflows an int, and compute it in size_t from its first "
      "term on: (size_t)rows * columns * sizeof(float).";
  return true;
}

std::string line_text(const Frame* site) {
  if (site == nullptr) return "an unknown place";
  return site->line > 0 ? fmt::format("{}:{}", model::file_name_of(site->file), site->line)
                        : fmt::format("{}+{:#x}", model::file_name_of(site->module), site->offset);
}

std::string owner_of(const model::Stack& stack, const Holding& holding) {
  if (holding.kind == ObjectKind::kNone) return stack.owner();
  return asker_in(stack) != nullptr ? model::file_name_of(asker_in(stack)->module) : "";
}

bool is_users_own(const model::Stack& stack) {
  for (const Frame* frame : stack.frames) {
    if (frame->in_interpreter || frame->owner >= CodeOwner::kSystem) continue;
    return stack.site->owner == CodeOwner::kUser ? frame->module == stack.site->module
                                                 : !model::is_installed_module(frame->module);
  }
  return false;
}

bool is_julias(const model::Stack& stack) {
  for (const Frame* frame : stack.frames) {
    if (model::contains_any(frame->module, {"/libjulia", "/lib/julia/"})) return true;
    if (frame->owner != CodeOwner::kSystem) break;
  }
  return false;
}

// Python is never counted as a tool, because it runs the user's program.
bool is_tool(const model::Process& process, const model::Run& run) {
  if (process.has_used_device() || model::is_python_interpreter(process.executable)) return false;
  const model::Process* each = &process;
  for (size_t generation = 0; generation < run.processes.size() && each->parent; ++generation) {
    each = &run.processes[*each->parent];
    if (each->calls_gpu()) return true;
  }
  return model::is_installed_program(process.executable);
}

bool advise_on_keeper(const Growth& growth, const model::Stack& stack, Finding& finding) {
  const Holding& holding = *growth.holding;
  const bool is_heap = holding.kind == ObjectKind::kNone;
  const Frame* asker = is_heap ? stack.caller : asker_in(stack);
  if (is_heap && is_julias(stack)) {
    finding.fix =
        "Julia cannot collect these arrays while something refers to them. Find the vector or "
        "dictionary that they are put in, and keep only what you need.";
  } else if (!is_heap && stack.site != nullptr && stack.site->file.ends_with(".jl")) {
    finding.fix =
        "Julia frees a device object only when its garbage collector runs, and the collector does "
        "not "
        "count device memory. Update one array in place, or free each one with finalize or "
        "unsafe_free!, or call GC.gc() every few steps. If it still grows, look for a vector that "
        "collects them.";
  } else if (const auto advice = advice_on_sycl_leak(stack);
             !advice.empty() && !stack.site->is_script) {
    finding.fix = growth.released ? kFreeSooner : advice;
  } else if (holding.is_reserve && makes_a_stream_in_each_step(growth)) {
    finding.fix =
        "The loop creates a new stream in each step, and the pool reuses a block only on the "
        "stream "
        "that it was allocated for. Create a few streams before the loop, and use them in turn.";
  } else if (auto on_code = advice_on_compiled_code(stack); is_heap && !on_code.empty()) {
    finding.fix = std::move(on_code);
  } else if (is_heap && has_outlived_python(growth) && asker != nullptr && stack.site->is_script &&
             !asker->is_script && !asker->in_interpreter) {
    finding.fix = fmt::format(
        "{0} still held it after Python had freed the script's objects. See whether {0} has a "
        "cache "
        "or a history that can be limited or cleared. If it pools its objects, look for a list of "
        "yours that keeps them.",
        package_of(*asker));
  } else if (is_script_object(stack, holding)) {
    if (!is_heap && !growth.released && was_torn_down(growth) && !asker->is_script &&
        !model::contains_any(asker->module, {"libffi"})) {
      finding.fix = "At exit Python released the script's other objects, but not these. ";
      blame_library(*asker, stack, finding);
      return true;
    }
    finding.fix = growth.is_of_models
                      ? "The earlier models are still alive. Delete each model and its optimizer "
                        "when you are done with them, and look for what else refers to them: a "
                        "list of results, a hook, a stored exception, or functools.lru_cache on a "
                        "method."
                      : advice_on_references(growth);
    if (growth.released) finding.evidence.push_back({fact::kept_by, "script"});
  } else if (holding.pool != model::Pool::kNone && holding.pool != model::Pool::kStreamOrdered) {
    finding.fix =
        "The program keeps the arrays that are made here. Keep only those that it still needs.";
  } else if (stack.in_cpp_owner && !is_heap && holding.kind != ObjectKind::kMapping) {
    finding.fix =
        "Each belongs to a C++ object, which releases it when its last copy is destroyed. Find "
        "what keeps those objects: a container that only grows, a new with no delete, or a cycle "
        "of shared_ptr.";
    if (holding.api->has_opaque_buffers) {
      finding.fix += fmt::format(" Call {} only where your own code has retained it.",
                                 release_function(holding));
    }
  } else if (asker != nullptr && stack.site != nullptr &&
             asker->module != growth.process->executable &&
             (stack.site->owner != CodeOwner::kUser || asker->module != stack.site->module) &&
             (is_heap || model::is_installed_module(asker->module) ||
              holding.kind == ObjectKind::kSharedMemory)) {
    // A library's own thread may allocate what the script gets as a result.
    const bool is_for_script =
        stack.site->is_script ||
        (stack.source_hash == 0 && model::is_python_interpreter(growth.process->executable));
    if (!growth.released || !is_for_script) {
      blame_library(*asker, stack, finding);
      return true;
    }
    finding.fix = fmt::format(
        "It is allocated inside {0}, and something refers to it until later. Look for a list, dict "
        "or attribute that collects what {1} returns, and keep only what you need. If there "
        "is none, {0} keeps it: see whether it has a cache or a history that can be limited.",
        package_of(*asker), stack.site->is_script ? "this line" : "it");
  }
  return !finding.fix.empty();
}

}  // namespace gpuwhy::diagnose
