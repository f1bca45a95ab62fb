"""Loops that are limited by the GPU's memory, each with its cure. usage: traffic.py MODE"""

import sys

SIZE = 1 << 25


def repeat(step, state, wait, steps=150):
    for _ in range(steps):
        state = step(state)
    wait(state)


def reaction(x):
    return x + 0.01 * x * (1 - x) * (x - 0.3)  # @formula


def torch_chain():
    import torch

    repeat(reaction, torch.rand(SIZE, device="cuda"), lambda x: x[0].item(), 900)


def cupy_chain(step=reaction):
    import cupy

    repeat(step, cupy.full(SIZE, 0.5, cupy.float32), lambda x: x[0].get())


def cupy_chain_fixed():
    import cupy

    cupy_chain(cupy.fuse()(reaction))


def jax_chain(step=reaction):
    import jax

    repeat(step, jax.numpy.full(SIZE, 0.5), jax.block_until_ready)


def jax_chain_fixed():
    import jax

    jax_chain(jax.jit(reaction))


def jax_copy(donated=()):
    import jax

    update = jax.jit(lambda table: table.at[7].set(1.0), donate_argnums=donated)
    repeat(update, jax.numpy.zeros(16 * SIZE), jax.block_until_ready)


def jax_copy_fixed():
    jax_copy(0)


def torch_copy():
    import torch

    row = torch.ones(1, 1 << 20, device="cuda")
    repeat(lambda rows: torch.cat([rows, row]), row, lambda x: x[0, 0].item(), 300)  # @cat


def embedding(sparse=False):
    import torch

    table = torch.nn.Embedding(2_000_000, 128, sparse=sparse, device="cuda")
    optimizer = (torch.optim.SparseAdam if sparse else torch.optim.Adam)(table.parameters())
    for _ in range(100):
        optimizer.zero_grad()
        table(torch.randint(2_000_000, (256,), device="cuda")).square().sum().backward()  # @table
        optimizer.step()
    torch.cuda.synchronize()


def embedding_fixed():
    embedding(True)


globals()[sys.argv[1].replace("-", "_")]()
