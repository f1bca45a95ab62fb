"""Runs until its input ends, for gpuwhy to attach to. usage: long_running.py leaks|opencl|timed"""

import ctypes
import select
import sys

ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # any process may trace it


def steps():
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        yield


def leaks():
    history = []
    for _ in steps():
        history.append(b"x" * (100_000 + len(history)))  # @running-script


def opencl(is_timed):
    import numpy as np
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    properties = cl.command_queue_properties.PROFILING_ENABLE if is_timed else 0
    queue = cl.CommandQueue(context, properties=properties)
    add = cl.Program(context, "kernel void add(global int* x) { *x += 1; }").build().add
    total = np.zeros(1, np.int32)
    counter = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=total)
    kept = []
    for _ in steps():
        kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 65536))  # @running-buffer
        add(queue, (1,), None, counter)
        cl.enqueue_copy(queue, total, counter)
    assert total[0] == len(kept)


leaks() if sys.argv[1] == "leaks" else opencl(sys.argv[1] == "timed")
print("done")
