"""usage: service.py SECONDS LEAK_SECONDS

A steady service of NumPy and OpenCL work, which keeps its replies for the last LEAK_SECONDS.
It prints how many kernels it launched.
"""

import sys
import time

import numpy as np
import pyopencl as cl

ITEMS = 20_000
KEPT_EVERY_S = 0.02
SOURCE = "kernel void scale(global float* a) { a[get_global_id(0)] *= 1.0001f; }"


def main() -> None:
    seconds, leak_seconds = map(float, sys.argv[1:])
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    scale = cl.Program(context, SOURCE).build().scale
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * ITEMS)
    random = np.random.default_rng(1)
    replies = []
    launches = 0
    end_s = time.monotonic() + seconds
    keep_s = end_s - leak_seconds
    while (now_s := time.monotonic()) < end_s:
        request = random.random(ITEMS, dtype=np.float32)
        features = np.sqrt(request * request + 1) - request / 2
        cl.enqueue_copy(queue, buffer, features)
        scale(queue, (ITEMS,), None, buffer)
        launches += 1
        reply = np.empty_like(features)
        cl.enqueue_copy(queue, reply, buffer)
        if now_s >= keep_s:
            replies.append(reply.copy())  # the leak
            keep_s += KEPT_EVERY_S
    print(launches)


if __name__ == "__main__":
    main()
