"""A loop over pyopencl's arrays. Its argument names what it keeps: arrays, notes or history."""

import os
import sys

import numpy as np
import pyopencl as cl
from pyopencl.array import to_device

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
bump = cl.Program(context, "kernel void bump(global int* a) { a[0]++; }").build().bump
kept = []
history = np.empty(0, np.int32)
for _ in range(200):
    values = np.zeros(1 << 14, np.int32)  # @py-input
    array = to_device(queue, values)  # @py-to-device
    bump(queue, (1,), None, array.data).wait()
    if "arrays" in sys.argv[1]:
        kept.append(array)
    if "notes" in sys.argv[1]:
        kept.append(np.zeros(1 << 14, np.int32))  # @py-notes
        cl.enqueue_copy(queue, kept[-1], array.data)
    if "history" in sys.argv[1]:
        history = np.concatenate([history, values])  # @py-history
if "abrupt" in sys.argv[1]:
    os._exit(0)  # as a pool's worker does
