"""Mistakes in a function under jax.jit. usage: tracing.py MODE[-fixed]"""

import sys

import jax
import jax.numpy as jnp

FIXED = sys.argv[1].endswith("-fixed")


def relax(x, weight):
    return jnp.tanh(weight * jnp.roll(x, 1) + jnp.sin(x))


def unrolled():
    def settle(x):
        weights = jnp.linspace(0, 1, 400)
        if FIXED:
            return jax.lax.scan(lambda x, weight: (relax(x, weight), None), x, weights)[0]
        for index in range(len(weights)):
            x = relax(x, weights[index])
        return x

    print(jax.jit(settle)(jnp.ones(4096)).sum())


def saved():
    def loss(x):
        def step(x, weight):
            return relax(x, weight), None

        return jax.lax.scan(jax.checkpoint(step) if FIXED else step, x, jnp.ones(60))[0].sum()

    print(jax.jit(jax.grad(loss))(jnp.ones(1 << 22)).sum())


def nans():
    if not FIXED:
        jax.config.update("jax_debug_nans", True)  # @nans
    step = jax.jit(relax)
    x = jnp.ones(4096)
    for _ in range(3000):
        x = step(x, 0.5)
    print(x.sum())


globals()[sys.argv[1].removesuffix("-fixed")]()
