"""Rejection samplers. Each splits its key as JAX does, and so makes the same draws."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax, random

from jaxrl_tab.compiler.composite.loops import over_batch

# From this mean on, rejection is quicker than counting arrivals.
LARGE_POISSON_MEAN = 10


def random_gamma(keys: Array, alpha: Array, *, log_space: bool, **_sharding: Any) -> Array:
    """The keys' axes are the leading axes of `alpha`."""
    if alpha.size == 0:
        return alpha

    def draw_all(key: Array, alpha: Array) -> Array:
        own_keys = random.split(key, alpha.size).reshape(alpha.shape)
        return over_batch(partial(_gamma, log_space=log_space), alpha.ndim, own_keys, alpha)

    return over_batch(draw_all, keys.ndim, keys, alpha)


def random_gamma_grad(alpha: Array, sample: Array) -> Array:
    """The public function of this name traces to the series, not to the primitive."""
    alpha, sample = jnp.broadcast_arrays(alpha, sample)
    return over_batch(lax.random_gamma_grad, alpha.ndim, alpha, sample)


def random_poisson(keys: Array, mean: Array, *, dtype: Any, **_sharding: Any) -> Array:
    """The keys' axes are the leading axes of `mean`. A negative or non-finite mean gives -1."""
    if mean.size == 0:
        return jnp.zeros(mean.shape, dtype)

    def draw_all(key: Array, mean: Array) -> Array:
        small = _count_arrivals(key, jnp.where(mean < LARGE_POISSON_MEAN, mean, 0), dtype)
        is_large = jnp.isfinite(mean) & (mean >= LARGE_POISSON_MEAN)
        large = _transformed_rejection(key, mean, is_large).astype(dtype)
        return jnp.where(mean == 0, 0, jnp.where(is_large, large, small))

    return over_batch(draw_all, keys.ndim, keys, mean)


def _gamma(key: Array, alpha: Array, *, log_space: bool) -> Array:
    """Marsaglia and Tsang's method. Below 1, Gamma(α) is Gamma(α + 1) times U ** (1 / α)."""
    dtype = alpha.dtype
    direct = alpha >= 1
    scale = jnp.where(direct, alpha, alpha + 1) - 1 / 3
    spread = (1 / 3) / jnp.sqrt(scale)

    def draw_normal(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, normal_key = random.split(state[0])
        normal = random.normal(normal_key, dtype=dtype)
        return key, normal, 1 + normal * spread

    def propose(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, normal_key, uniform_key = random.split(state[0], 3)
        start = (normal_key, zero, zero)
        _, normal, root = lax.while_loop(lambda state: state[2] <= 0, draw_normal, start)
        square, cube = normal * normal, root * root * root
        uniform = random.uniform(uniform_key, dtype=dtype)
        outside_squeeze = uniform >= 1 - 0.0331 * (square * square)
        too_unlikely = jnp.log(uniform) >= square / 2 + scale * (1 - cube + jnp.log(cube))
        return key, cube, outside_squeeze & too_unlikely

    zero = jnp.zeros((), dtype)
    key, boost_key = random.split(key)
    _, cube, _ = lax.while_loop(lambda state: state[2], propose, (key, zero, jnp.array(True)))
    uniform = random.uniform(boost_key, dtype=dtype)
    if log_space:
        log_boost = jnp.where(direct | (uniform == 0), 0, jnp.log1p(-uniform) * (1 / alpha))
        return jnp.log(scale) + jnp.log(cube) + log_boost
    return scale * cube * jnp.where(direct, 1, (1 - uniform) ** (1 / alpha))


def _count_arrivals(key: Array, mean: Array, dtype: Any) -> Array:
    """Knuth's method: how many exponential waits fit into the mean."""

    def wait(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, count, time = state
        key, wait_key = random.split(key)
        log_uniform = jnp.log(random.uniform(wait_key, mean.shape, jnp.float32))
        return key, count + (time < mean), time - log_uniform

    start = (key, jnp.zeros(mean.shape, dtype), jnp.zeros(mean.shape, jnp.float32))
    return lax.while_loop(lambda state: (state[2] < mean).any(), wait, start)[1] - 1


def _transformed_rejection(key: Array, mean: Array, wanted: Array) -> Array:
    """Hörmann's PTRS method, for the entries that are wanted."""
    b = 0.931 + 2.53 * jnp.sqrt(mean)
    a = 0.02483 * b - 0.059
    hat_area = 1.1239 + 1.1328 / (b - 3.4)
    squeeze_height = 0.9277 - 3.6224 / (b - 2)

    def propose(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, counts, pending = state
        key, offset_key, height_key = random.split(key, 3)
        offset = random.uniform(offset_key, mean.shape, mean.dtype) - 0.5
        height = random.uniform(height_key, mean.shape, mean.dtype)
        margin = 0.5 - abs(offset)
        count = jnp.floor((2 * a / margin + b) * offset + mean + 0.43)
        in_squeeze = (margin >= 0.07) & (height <= squeeze_height)
        possible = (count >= 0) & ((margin >= 0.013) | (height <= margin))
        log_height = jnp.log(height * hat_area / (a / (margin * margin) + b))
        log_mass = count * jnp.log(mean) - mean - lax.lgamma(count + 1)
        accepted = in_squeeze | (possible & (log_height <= log_mass))
        return key, jnp.where(pending, count, counts), pending & ~accepted

    start = (key, jnp.zeros_like(mean), wanted)
    return lax.while_loop(lambda state: state[2].any(), propose, start)[1]
