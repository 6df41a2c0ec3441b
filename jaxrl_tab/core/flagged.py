"""Costly work that few runs of a batch need at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxrl_tab.core.batching import without_closure


def only_where[T](flag: Array, compute: Callable[[], T]) -> T:
    """`compute()` where `flag` holds, and anything elsewhere. A CPU does those runs one by one."""
    function, read = without_closure(compute)
    sparing = custom_vmap(lambda flag, inputs: function(inputs))

    @sparing.def_vmap
    def batch(size: int, batched: list[Any], flags: Array, inputs: list[Array]) -> tuple[T, Any]:
        axes = [0 if is_batched else None for is_batched in batched[1]]
        all_at_once = jax.vmap(function, (axes,), axis_size=size)

        def serve_next(now: tuple[Array, T]) -> tuple[Array, T]:
            waiting, results = now
            run = jnp.argmax(waiting)
            own = [
                x if a is None else jnp.asarray(x)[run] for x, a in zip(inputs, axes, strict=True)
            ]
            results = jax.tree.map(lambda old, new: old.at[run].set(new), results, function(own))
            return waiting.at[run].set(False), results

        if jax.default_backend() == "cpu":
            shapes = jax.eval_shape(all_at_once, inputs)
            blank = jax.tree.map(jnp.zeros_like, shapes)
            first = jnp.broadcast_to(flags, size), blank
            _, results = lax.while_loop(lambda now: now[0].any(), serve_next, first)
        else:
            results = all_at_once(inputs)
        return results, jax.tree.map(lambda _: True, results)

    differentiable = jax.custom_jvp(sparing)
    differentiable.defjvp(lambda args, dots: jax.jvp(function, args[1:], dots[1:]))
    return differentiable(flag, read)
