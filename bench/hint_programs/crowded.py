"""Shares one core with three busy processes. With --fixed, they have another core."""

import os
import subprocess
import sys

import numpy as np
import pyopencl as cl
from timed import FIXED, time_steps

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
clear = cl.Program(context, "kernel void clear(global int* a) { *a = 0; }").build().clear
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))


def step(_: int) -> None:
    sum(range(200_000))
    clear(queue, (1,), None, buffer)


ours, other = sorted(os.sched_getaffinity(0))[:2]
rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
try:
    for rival in rivals:
        os.sched_setaffinity(rival.pid, {other if FIXED else ours})
    os.sched_setaffinity(0, {ours})
    time_steps(150, step, queue.finish)
finally:
    for rival in rivals:
        rival.kill()
