"""Healthy programs. Prints the result as JSON, with what torch.profiler saw if asked.

usage: workloads.py loader|graph|hasty|cupy|jax [--profile]
"""

import collections
import json
import sys


def network(torch):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(1024, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 16)]
    return torch.nn.Sequential(*layers).cuda()


def loader():
    import torch

    model = network(torch)
    optimizer = torch.optim.Adam(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(512, 1024), torch.randn(512, 16))
    batches = torch.utils.data.DataLoader(data, 16, num_workers=2, pin_memory=True)
    for _ in range(4):
        for inputs, targets in batches:
            optimizer.zero_grad()
            loss = (model(inputs.cuda(non_blocking=True)) - targets.cuda()).square().mean()
            loss.backward()
            optimizer.step()
    return loss.item()


def graph():
    import torch

    model = network(torch).requires_grad_(False)
    inputs = torch.randn(1024, 1024, device="cuda")
    model(inputs)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        outputs = model(inputs).tanh()
    for _ in range(200):
        inputs.mul_(0.99)
        captured.replay()
    return outputs.sum().item()


def hasty():
    """Too many small kernels for each to be timed, of one name and many sizes."""
    import torch

    fields = [torch.ones(1 << (10 + index % 13), device="cuda") for index in range(37)]
    for _ in range(3000):
        for field in fields:
            field.sin_()
    return fields[-1].sum().item()


def cupy():
    import cupy as cp

    field = cp.arange(1 << 24, dtype=cp.float32)
    for _ in range(200):
        field = cp.sin(field) + 0.5 * cp.roll(field, 1)
    return float(field.max())


def jax():
    import jax

    step = jax.jit(lambda field: jax.numpy.sin(field) + 0.5 * jax.numpy.roll(field, 1))
    field = jax.numpy.arange(1 << 24, dtype="float32")
    for _ in range(200):
        field = step(field)
    return float(field.max())


work = globals()[sys.argv[1]]
if "--profile" in sys.argv:
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = work()
        torch.cuda.synchronize()
    kernels = [
        event
        for event in profile.profiler.kineto_results.events()
        if event.device_type().name == "CUDA" and not event.name().startswith(("Memcpy", "Memset"))
    ]
    calls = collections.Counter(event.name() for event in kernels)
    total_ns = sum(event.duration_ns() for event in kernels)
    print(json.dumps({"result": result, "calls": calls, "total_ns": total_ns}))
else:
    print(json.dumps({"result": work()}))
