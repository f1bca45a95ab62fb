"""A pyopencl loop. usage: reads_back.py arrays|buffers|nothing, which says what it keeps"""

import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
bump = cl.Program(context, "kernel void bump(global int* a) { a[0]++; }").build().bump
kept = []
for _ in range(300):
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 18)  # @py-buffer
    bump(queue, (1,), None, buffer)
    array = np.empty(1 << 16, np.int32)  # @py-array
    cl.enqueue_copy(queue, array, buffer)
    kept.append({"arrays": array, "buffers": buffer}.get(sys.argv[1]))
