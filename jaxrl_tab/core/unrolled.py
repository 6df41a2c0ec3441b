"""Work along a short first axis, such as actions or tilings, as one operation for each entry.

Under `vmap` each entry is then a contiguous vector of runs, which XLA's CPU backend vectorizes and
fuses; along a short last axis it does neither. The order of rounding is fixed, too. A long axis
takes the ordinary route.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

LONGEST = 32


def entries(values: Array) -> Any:
    """`values` as a tuple of its entries, if short. `jnp.asarray` undoes it."""
    return tuple(values) if len(values) <= LONGEST else values


def each(function: Callable[..., Array], *arrays: Any) -> Array:
    """An elementwise `function` of equally long arrays."""
    if len(arrays[0]) > LONGEST:
        return function(*arrays)
    return jnp.stack([function(*entry) for entry in zip(*arrays, strict=True)])


def total(values: Any) -> Array:
    """The sum over the first axis."""
    return functools.reduce(jnp.add, values) if len(values) <= LONGEST else values.sum(0)


def largest(values: Any) -> Array:
    """The maximum over the first axis."""
    if len(values) > LONGEST:
        return values.max(0)
    return functools.reduce(lambda best, value: jnp.where(value > best, value, best), values)


def pick(values: Any, index: Any) -> Array:
    """`values[index]`."""
    if len(values) > LONGEST:
        return values[index]
    picked = values[0]
    for position in range(1, len(values)):
        picked = jnp.where(index == position, values[position], picked)
    return picked
