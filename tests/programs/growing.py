"""usage: growing.py SCENARIO. Memory that grows, beside its healthy look-alikes."""

import ctypes
import gc
import mmap
import os
import random
import sys
import threading
import time

MB = 1_000_000


def in_workers(read):
    children = []
    for _ in range(2):
        if (child := os.fork()) == 0:
            for part in range(20):
                read(part)
                time.sleep(0.03)
            # A worker's pages are counted a few times a second, and less often on a slow machine.
            time.sleep(1.5)
            os._exit(0)
        children.append(child)
    for child in children:
        os.waitpid(child, 0)


def workers_read_objects():
    names = [f"{index:0200}" for index in range(400_000)]  # @shared-objects
    in_workers(lambda part: sum(map(len, names[part * 20_000 : (part + 1) * 20_000])))


def new_workers_for_each_epoch():
    names = [f"{index:0200}" for index in range(400_000)]
    for _ in range(3):
        in_workers(lambda part: sum(map(len, names[part * 20_000 : (part + 1) * 20_000])))


def parent_writes_beside_a_worker():
    weights = ctypes.create_string_buffer(100 * MB)
    ctypes.memset(weights, 1, len(weights))
    if (child := os.fork()) == 0:
        time.sleep(1)
        os._exit(0)
    time.sleep(0.3)
    ctypes.memset(weights, 2, len(weights))
    os.waitpid(child, 0)


def workers_read_bytes():
    names = b"x" * (100 * MB)
    gc.freeze()
    in_workers(lambda part: names.count(b"y", part * 5 * MB, (part + 1) * 5 * MB))


def reserves_more_than_it_writes():
    blocks = []
    for _ in range(100):
        blocks.append(mmap.mmap(-1, 4 * MB, mmap.MAP_PRIVATE))
        blocks[-1].write(bytes(MB // 2))
        bytes(40_000)
        time.sleep(0.005)


def moves_the_break():
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.restype = ctypes.c_void_p
    for _ in range(100):
        ctypes.memset(sbrk(MB), 1, MB)
        time.sleep(0.01)


def device():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, "kernel void learn() {} kernel void check() {}").build()
    learn, check = program.learn, program.check
    return program, lambda: learn(queue, (1,), None).wait(), lambda: check(queue, (1,), None).wait()


def epochs():
    _, learn, check = device()
    for _ in range(6):
        for _ in range(50):
            learn()  # @training
            time.sleep(0.002)
        for _ in range(20):
            check()  # @validation
            time.sleep(0.001)


def validation_moves_the_break():
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.restype = ctypes.c_void_p
    _, learn, check = device()
    for _ in range(12):
        for _ in range(30):
            learn()
            time.sleep(0.003)
        for _ in range(10):
            check()
            ctypes.memset(sbrk(MB), 1, MB)
            time.sleep(0.003)


def one_list():
    _, learn, _ = device()
    history = []
    for _ in range(300):
        image = b"i" * 300_000  # @largest-part
        mask = b"m" * 100_000  # @other-part
        history.append((image, mask))
        learn()


def filling_cache():
    _, learn, _ = device()
    cache, keys = {}, random.Random(1)
    for _ in range(600):
        if (key := keys.randrange(500)) not in cache:
            cache[key] = b"c" * 200_000  # @cache-entry
        learn()


def library_keeps_kernels():
    program, learn, _ = device()
    for _ in range(300):
        program.all_kernels()  # @all-kernels
        learn()


def thread_for_each_task():
    _, learn, _ = device()
    results = []

    def task():
        learn()
        results.append(b"r" * 300_000)  # @outlives-thread

    for _ in range(300):
        thread = threading.Thread(target=task)
        thread.start()
        thread.join()


def cells():
    """As a notebook runs them: the same text, compiled under several names."""
    for cell in range(8):
        kept = []
        code = compile("kept.append(b'x' * 500_000)", f"cell_{cell}.py", "exec")
        for _ in range(200 if cell == 7 else 1):
            exec(code, {"kept": kept})
        del code


globals()[sys.argv[1]]()
