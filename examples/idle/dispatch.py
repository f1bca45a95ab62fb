"""Advances a few oscillators with many small array operations. With --fixed, it is one kernel."""

import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.elementwise
import pyopencl.tools


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    x = cl.array.to_device(queue, np.ones(256, np.float32), allocator=pool)
    v = cl.array.zeros_like(x)
    advance = cl.elementwise.ElementwiseKernel(
        context,
        "float* x, float* v",
        "v[i] = 0.99f * v[i] - 0.01f * (x[i] + 0.1f * x[i] * x[i] * x[i]); x[i] += 0.01f * v[i]",
    )
    for step in range(5000):
        if step == 3:  # The first steps compile.
            queue.finish()
            start = time.perf_counter()
        if "--fixed" in sys.argv:
            advance(x, v)
        else:
            v = 0.99 * v - 0.01 * (x + 0.1 * x * x * x)
            x = x + 0.01 * v
    queue.finish()
    print(f"the loop took {time.perf_counter() - start:.4f} s")


main()
