"""Refusing work that would not fit in memory, however many runs `vmap` makes of it."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from jaxrl_tab.core.component import is_traced


def if_it_fits(key: Array, inputs: Any, check: Callable[[int], None], runs: int = 1) -> Array:
    """`key`, once `check` has passed the number of runs in each `vmap` over it or the `inputs`."""
    check(runs)
    traced = [leaf for leaf in jax.tree.leaves((key, inputs)) if is_traced(leaf)]
    if not traced:
        return key

    @jax.custom_batching.custom_vmap
    def passed(key: Array, traced: Any) -> Array:
        return key

    @passed.def_vmap
    def _(width: int, is_batched: Any, key: Array, traced: Any) -> tuple[Array, bool]:
        return if_it_fits(key, traced, check, runs * width), is_batched[0]

    return passed(key, jax.lax.stop_gradient(traced))
