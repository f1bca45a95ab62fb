"""Trouble with the frameworks' pools. usage: pools.py MODE"""

import contextlib
import sys

MIB = 1 << 20


def leave_free(torch, mib):
    size = torch.cuda.mem_get_info()[0] - mib * MIB
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def kept_graph():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Tanh()).cuda()
    inputs = torch.randn(512, 1024, device="cuda")
    losses = []
    for _ in range(100):
        outputs = model(inputs)  # @activations
        losses.append(outputs.square().mean())


def deep_network(torch):
    layers = [torch.nn.Linear(1024, 1024) if index % 2 else torch.nn.Tanh() for index in range(120)]
    return torch.nn.Sequential(*layers).cuda()


def one_pass():
    import torch

    return deep_network(torch)(torch.randn(4096, 1024, device="cuda"))


def deep_kept():
    import torch

    model = deep_network(torch)
    inputs = torch.randn(256, 1024, device="cuda")
    kept = []
    for _ in range(30):
        outputs = model(inputs)
        outputs.sum().backward()
        kept.append(outputs.detach().clone())  # @deep-kept


def skips():
    import torch

    ballast = leave_free(torch, 2000)
    for batch in range(20):
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.ones(MIB * (100 if batch % 2 else 1000), device="cuda")  # @skipped
    return ballast


def gradients():
    import torch

    weights = torch.ones(64 * MIB, device="cuda", requires_grad=True)
    loss = weights.sin().sum()
    ballast = leave_free(torch, 100)
    with contextlib.suppress(torch.OutOfMemoryError):
        loss.backward()  # @backward
    return ballast


def recovers():
    import torch

    ballast = leave_free(torch, 6144)
    torch.empty(4000 * MIB, dtype=torch.uint8, device="cuda")
    torch.empty(5000 * MIB, dtype=torch.uint8, device="cuda")  # fits once the cache is emptied
    for mib in (16000, 8000, 4000):
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.ones(4, device="cuda")
            torch.ones(mib * MIB, dtype=torch.uint8, device="cuda")
    return ballast


def cupy_kept():
    import cupy as cp

    most = cp.cuda.runtime.memGetInfo()[0]
    cp.empty(most * 6 // 10, dtype=cp.uint8)
    cp.empty(most * 7 // 10, dtype=cp.uint8)  # fits once the pool has been emptied
    cp.get_default_memory_pool().free_all_blocks()
    field = cp.zeros(MIB)
    frames = []
    for _ in range(100):
        frames.append(field + 1)  # @cupy-frame


def cupy_limit():
    import cupy as cp

    cp.get_default_memory_pool().set_limit(size=100 * MIB)
    first = cp.zeros(60 * MIB, dtype=cp.uint8)
    return first + 1  # @over-limit


def beside_jax():
    import jax
    import torch

    held = jax.numpy.ones(4)
    with contextlib.suppress(torch.OutOfMemoryError):
        half = torch.cuda.mem_get_info()[1] // 2
        torch.empty(half, dtype=torch.uint8, device="cuda")  # @beside-jax
    return held


def profiled():
    import torch

    values = torch.empty(1024, device="cuda")
    for _ in range(10):
        values.sin_()
    for _ in range(2):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(20):
                values.sin_()
            torch.cuda.synchronize()
        print(sum("sin" in event.name for event in profile.events()))
    for _ in range(30):
        values.sin_()


def cupy_streams():
    import cupy

    streams = []
    for _ in range(60):
        streams.append(cupy.cuda.Stream())
        with streams[-1]:
            cupy.ones(4 * MIB, cupy.float32).sum().get()


globals()[sys.argv[1].replace("-", "_")]()
