// What a function under jax.jit consists of. Its compiled code shows nothing of that, but the
// samples that were taken while JAX traced it do.
#pragma once

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

// A sampled stack in which JAX traces the user's code.
struct Tracing {
  model::StackId stack{};
  std::span<const model::Frame* const> frames;  // those inside the tracing, innermost first
  const model::Frame* call = nullptr;           // the user's line that called the jitted function
  double ns = 0;
};

std::vector<Tracing> tracing_in(const model::Process& process, const model::StackTable& stacks);

// One call in which the main thread has JAX trace, lower and compile a function.
struct Compilation {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

std::vector<Compilation> jax_compilations_in(const model::Process& process,
                                             const model::StackTable& stacks);

// For a failed allocation in a jitted function that takes a gradient: leads the fix with
// jax.checkpoint.
void blame_saved_values(const model::Process& process, const model::StackTable& stacks,
                        Finding& finding);

}  // namespace gpuwhy::diagnose
