"""Faults that pyopencl's users have reported. test_reported_bugs.py credits each report.

usage: reported_pyopencl.py SCENARIO [--fixed]
"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """kernel void power(global uint* y, int rounds) {
  for (int i = 0; i < rounds; ++i) y[0] = (y[0] ^ (y[0] >> 7)) * 69069u;
}"""
fixed = "--fixed" in sys.argv
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
power = cl.Program(context, SOURCE).build().power


def events_kept_for_profiling():
    """The event of a copy refers to the array that was copied."""
    on_device = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 18)
    profile = []
    for _ in range(200):
        image = np.ones(1 << 16, np.int32)  # @profiled-image
        copied = cl.enqueue_copy(queue, on_device, image, is_blocking=False)
        power(queue, (1,), None, on_device, np.int32(1)).wait()
        profile.append(copied.profile.end - copied.profile.start if fixed else copied)


def result_for_each_step():
    """Each result replaces the last, which a command has still to write."""
    for step in range(100):
        y = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4_000_000)
        power(queue, (1,), None, y, np.int32(100_000_000 if step == 0 else 1))  # @queued-power
        if fixed:
            queue.finish()
    queue.finish()


globals()[sys.argv[1]]()
