"""A pyopencl loop whose device is idle for the reason that the argument names."""

import atexit
import ctypes
import gc
import multiprocessing
import os
import queue as queues
import select
import socket
import subprocess
import sys
import threading
import time

import pyopencl as cl
import pyopencl.array

STEPS = 60


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:  # @spins
        sum(range(2000))  # @sums


def produce(put):
    for step in range(STEPS):
        spin(0.012)
        put(step)


def from_process():
    made = multiprocessing.Queue()
    multiprocessing.Process(target=produce, args=(made.put,)).start()
    return lambda: made.get()  # @gets-from-process


def from_thread():
    def fetch():
        for step in range(STEPS):
            time.sleep(0.012)  # @fetches
            made.put(step)

    made = queues.Queue()
    threading.Thread(target=fetch).start()
    return lambda: made.get()  # @gets-from-thread


def from_pipe():
    lines = subprocess.Popen(
        ["sh", "-c", f"for n in $(seq {STEPS}); do sleep 0.012; echo; done"], stdout=subprocess.PIPE
    ).stdout
    return lambda: lines.readline()  # @reads-pipe


def from_socket():
    def download():
        for step in range(STEPS):
            select.select([near], [], [], 0.012)
            made.put(step)

    near, from_socket.far = socket.socketpair()
    made = queues.Queue()
    threading.Thread(target=download).start()
    return lambda: made.get()  # @gets-download


def to_full_queue():
    def save():
        while True:
            results.get()
            time.sleep(0.012)

    results = queues.Queue(2)
    threading.Thread(target=save, daemon=True).start()
    return lambda: results.put(0)  # @puts


def joined(work):
    def step():
        helper = threading.Thread(target=work, args=(0.05,))
        helper.start()
        helper.join()  # @joins

    return step


def on_host_in_framework():
    small = pyopencl.array.zeros(queue, 16, "f")

    def step():
        small.fill(1)
        for _ in range(1500):
            small.reshape(4, 4)  # @reshapes

    return step


def timeout():
    never = threading.Event()
    return lambda: never.wait(0.012)  # @times-out


def timeout_beside_monitor():
    def monitor():
        while True:
            time.sleep(0.01)

    threading.Thread(target=monitor, daemon=True).start()
    return timeout()


def now_and_then():
    steps = iter(range(STEPS))
    return lambda: spin(0.15 * (next(steps) % 10 == 5))


def gil():
    def count():
        while True:
            spin(1)

    sys.setswitchinterval(0.01)
    threading.Thread(target=count, daemon=True).start()
    return lambda: time.sleep(0.0002)  # long enough for the other thread to take the lock


def collects():
    collects.objects = [[] for _ in range(200_000)]
    return lambda: gc.collect()  # @collects


def looks_kernel_up():
    program = cl.Program(context, "kernel void j(global int* a) { a[0] = 1; }").build()
    for _ in range(10_000):
        program.j(queue, (1,), None, buffer)
    return lambda: None


def crowded():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for _ in range(4):
        multiprocessing.Process(target=spin, args=(60,), daemon=True).start()
    return lambda: spin(0.006)


def ranks(is_even):
    mpi = ctypes.CDLL("libmpich.so.12")
    world = 0x44000000
    mpi.MPI_Init(None, None)
    atexit.register(mpi.MPI_Finalize)

    def step():
        if is_even or os.environ["PMI_RANK"] == "1":
            spin(0.012)
        mpi.MPI_Barrier(world)

    return step


def once():
    steps = iter(range(STEPS))
    return lambda: time.sleep(0.7 * (next(steps) == STEPS // 2))


REASONS = {
    "collects": collects,
    "looks-up": looks_kernel_up,
    "process": from_process,
    "thread": from_thread,
    "pipe": from_pipe,
    "full-queue": to_full_queue,
    "socket": from_socket,
    "joined": lambda: joined(spin),
    "joined-sleeper": lambda: joined(lambda seconds: time.sleep(seconds)),
    "framework": on_host_in_framework,
    "timeout": timeout,
    "monitored": timeout_beside_monitor,
    "now-and-then": now_and_then,
    "gil": gil,
    "crowded": crowded,
    "late-rank": lambda: ranks(False),
    "even-ranks": lambda: ranks(True),
    "once": once,
}

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "kernel void k(global int* a) { a[get_global_id(0)] = 1; }").build().k
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 18)
kernel(queue, (1 << 16,), None, buffer).wait()
before_each_step = REASONS[sys.argv[1]]()
for _ in range(STEPS):
    before_each_step()
    kernel(queue, (1 << 16,), None, buffer).wait()
