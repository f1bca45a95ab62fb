// Records how a client's runtime stands: the evidence for why a region stays on the host.
#pragma once

#include <cstdint>

#include "collect/openmp/client.hpp"

namespace gpuwhy::collect::openmp {

// `runtime` is an address in the library that the client's constructs reach.
void describe_gcc_setup(const Client& client, uint64_t runtime, int devices, bool plugin_loaded);
// This also works out whether the client is barred.
void describe_llvm_setup(Client& client, uint64_t runtime, uint64_t host_runtime, int devices);

// Call it as soon as libgomp is known to have loaded, which is when it reads OMP_TARGET_OFFLOAD.
void note_gcc_policy();

}  // namespace gpuwhy::collect::openmp
