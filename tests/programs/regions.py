"""Profiles regions of a pyopencl script, and prints what each gives."""

import contextlib
import threading

import gpuwhy
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, "kernel void first() {} kernel void second() {}").build()
first, second = program.first, program.second


@gpuwhy.range("launch")
def launch(kernel, times):
    for _ in range(times):
        kernel(queue, (1,), None)


launch(first, 100)
with gpuwhy.profile() as one:
    launch(first, 3)
    worker = threading.Thread(target=launch, args=(second, 4))
    worker.start()
    worker.join()
launch(second, 100)
with contextlib.suppress(KeyError), gpuwhy.profile() as two:
    launch(second, 5)
    raise KeyError
launch(second, 100)
stop = threading.Event()


def keep_busy():
    other = cl.CommandQueue(context)
    last = cl.enqueue_marker(other)
    while not stop.is_set():
        newer = [cl.enqueue_marker(other) for _ in range(100)][-1]
        last.wait()
        last = newer


busy = threading.Thread(target=keep_busy)
busy.start()
try:
    print(str(one).splitlines()[0])
    print(sorted(one.launches.items()), two.launches, all(k["total_ns"] > 0 for k in one.kernels))
finally:
    stop.set()
    busy.join()
queue.finish()
