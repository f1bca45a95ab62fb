"""Profiles regions that outlast the detail of a small result."""

import threading

import gpuwhy
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, "kernel void first() {} kernel void second() {}").build()
first, second = program.first, program.second


def launch(kernel, times):
    for count in range(times):
        kernel(queue, (1,), None)
        if count % 100 == 0:
            queue.finish()


def profile_of(kernel, times):
    with gpuwhy.profile() as region:
        launch(kernel, times)
    return region


short, *_, lost = [profile_of(first, 3) for _ in range(20)]
with gpuwhy.profile() as long:
    launch(second, 5)
    launch(first, 200_000)
with gpuwhy.profile():
    worker = threading.Thread(target=launch, args=(second, 200_000))
    worker.start()
    worker.join()
for region in (short, long, profile_of(second, 7)):
    print(
        dict(sorted(region.launches.items())), region.report["processes"][0]["truncated"] is False
    )
print(lost)
