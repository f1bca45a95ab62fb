"""Slow JAX programs, each of which follows its hint's advice with --fixed.

usage: with_jax.py MODE [--fixed]
"""

import sys
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from timed import FIXED, time_steps


def relax(x: jax.Array, weight: jax.Array | float = 0.5) -> jax.Array:
    return jnp.tanh(weight * jnp.roll(x, 1) + jnp.sin(x))


def advance(steps: int, step: Callable[[jax.Array], jax.Array], start: jax.Array) -> None:
    states = [start]
    time_steps(
        steps,
        lambda _: states.append(step(states.pop())),
        lambda: jax.block_until_ready(states),
    )


def nans() -> None:
    jax.config.update("jax_debug_nans", not FIXED)
    advance(3000, jax.jit(relax), jnp.ones(4096))


def formula() -> None:
    def react(x: jax.Array) -> jax.Array:
        return x + 0.01 * x * (1 - x) * (x - 0.3)

    advance(400, jax.jit(react) if FIXED else react, jnp.full(1 << 26, 0.5))


def copies() -> None:
    update = jax.jit(lambda table: table.at[7].set(1.0), donate_argnums=0 if FIXED else ())
    advance(400, update, jnp.zeros(1 << 29))


def jits_again() -> None:
    def anew(x: jax.Array) -> jax.Array:
        return jnp.asarray(jax.jit(lambda y: relax(y))(x))

    advance(20, jax.jit(relax) if FIXED else anew, jnp.ones(4096))


def new_shapes() -> None:
    step = jax.jit(relax)
    batches = [np.ones(4096 if FIXED else 4000 + i, np.float32) for i in range(22)]
    time_steps(20, lambda i: step(batches[i]).block_until_ready(), lambda: None)


def unrolls() -> None:
    def settle(x: jax.Array, weights: jax.Array) -> jax.Array:
        if FIXED:
            return jax.lax.scan(lambda y, weight: (relax(y, weight), None), x, weights)[0]
        for index in range(len(weights)):
            x = relax(x, weights[index])
        return x

    x, weights = jax.block_until_ready((jnp.ones(4096), jnp.linspace(0, 1, 400)))
    start = time.perf_counter()
    jax.jit(settle)(x, weights).block_until_ready()
    print(f"the call took {time.perf_counter() - start:.4f} s")


globals()[sys.argv[1].replace("-", "_")]()
