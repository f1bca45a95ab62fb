// JAX and CuPy can run out inside their own pools, with no call of the driver. That shows only in
// the exception that they raise. JAX may raise it some lines later, so its warning is recorded too.
#pragma once

namespace gpuwhy::collect::cuda {

// Stands in front of what those libraries call to say so. It takes the loader's lock.
void watch_pool_errors();

}  // namespace gpuwhy::collect::cuda
