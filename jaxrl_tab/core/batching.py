"""Array operations written for one run that stay fast when `vmap` batches thousands of runs.

Indices must be in bounds: nothing here clamps or wraps them.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxrl_tab.core.fields import LARGEST_INTEGER

T = TypeVar("T")
_IN_BOUNDS = lax.GatherScatterMode.PROMISE_IN_BOUNDS


def pin(values: T) -> T:
    """Compute `values` once. XLA otherwise repeats the work in every kernel that uses them."""
    return jax.tree.map(lax.optimization_barrier, values)


def select(flag: Array, chosen: T, otherwise: T) -> T:
    """`jnp.where` over whole pytrees."""
    return jax.tree.map(functools.partial(jnp.where, flag), chosen, otherwise)


@custom_vmap
def in_any_run(flag: Array) -> Array:
    """Whether `flag` holds in any run of the batch. A `cond` on this stays a real branch."""
    return flag


@in_any_run.def_vmap
def _in_any_run(size: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return in_any_run(jnp.any(flags)), False


def when(flag: Array, compute: Callable[[], T], otherwise: T) -> T:
    """`compute()` where `flag` holds. The work is skipped if no run of the batch needs it."""
    return lax.cond(in_any_run(flag), lambda: select(flag, compute(), otherwise), lambda: otherwise)


def update_if(flag: Array, update: Callable[[T], T], value: T) -> T:
    """`update(value)` if `flag` holds, which must be the same for the whole batch."""
    return lax.cond(flag, update, lambda same: same, value)


def while_any_run(
    needed: Callable[[T], Array], update: Callable[[T], T], value: T, at_most: int
) -> T:
    """Apply `update` while it is `needed` in any run. It must change nothing where it is not.

    Neither function may close over a traced value. Differentiation takes `at_most` turns instead,
    as reverse mode needs a fixed number.
    """

    def fixed_turns(value: T) -> T:
        return lax.scan(lambda now, _: (update(now), None), value, length=at_most)[0]

    loop = jax.custom_jvp(
        lambda value: lax.while_loop(lambda v: in_any_run(needed(v)), update, value)
    )
    loop.defjvp(functools.partial(jax.jvp, fixed_turns))
    return loop(value)


def _stacked(plain: Callable[..., Array], writes: bool) -> Callable[..., Array]:
    """`plain(table, index, ...)`, batched as one long table so that an index stays one number."""
    flat = custom_vmap(plain)

    @flat.def_vmap
    def batch(size: int, batched: list[bool], *args: Array) -> tuple[Array, bool]:
        table = args[0]
        if not (batched[0] and batched[1]) or size * table.shape[1] > LARGEST_INTEGER:
            return jax.vmap(plain, [0 if axis else None for axis in batched])(*args), True
        index, *values = (
            arg if axis else jnp.broadcast_to(arg, (size, *arg.shape))
            for arg, axis in zip(args[1:], batched[1:], strict=True)
        )
        offsets = (
            np.arange(size, dtype=np.uint32).reshape(-1, *[1] * (index.ndim - 1)) * table.shape[1]
        )
        rows = pin((index + offsets).ravel())
        values = [value.reshape(len(rows), *table.shape[2:]) for value in values]
        result = flat(table.reshape(-1, *table.shape[2:]), rows, *values)
        return result.reshape(table.shape if writes else index.shape + table.shape[2:]), True

    # `custom_vmap` has no reverse mode, but each operation is linear in all except its index.
    differentiable = jax.custom_jvp(flat)
    differentiable.defjvp(lambda args, dots: (flat(*args), plain(dots[0], args[1], *dots[2:])))
    return differentiable


def _gather(table: Array, index: Array) -> Array:
    row_axes = tuple(range(index.ndim, index.ndim + table.ndim - 1))
    axes = lax.GatherDimensionNumbers(row_axes, (0,), (0,))
    return lax.gather(table, index[..., None], axes, (1, *table.shape[1:]), mode=_IN_BOUNDS)


def _scatter(kind: Callable[..., Array], table: Array, index: Array, rows: Array) -> Array:
    axes = lax.ScatterDimensionNumbers(tuple(range(index.ndim, rows.ndim)), (0,), (0,))
    return kind(table, index[..., None], rows, axes, mode=_IN_BOUNDS)


# `table.at[index]` would make the index signed again.
_take = _stacked(_gather, writes=False)
_add = _stacked(functools.partial(_scatter, lax.scatter_add), writes=True)
_put = _stacked(
    functools.partial(_scatter, functools.partial(lax.scatter, unique_indices=True)), writes=True
)


def take(table: Any, index: Any) -> Array:
    """`table[index]`."""
    return _take(jnp.asarray(table), _unsigned(index))


def put(table: Array, index: Array, rows: Any) -> Array:
    """`table` with `rows` at `index`, whose entries must differ."""
    return _put(table, _unsigned(index), _as_rows(table, index, rows))


def add(table: Array, index: Array, rows: Any) -> Array:
    """`table` with `rows` added at `index`."""
    return _add(table, _unsigned(index), _as_rows(table, index, rows))


def _as_rows(table: Array, index: Array, rows: Any) -> Array:
    return jnp.broadcast_to(jnp.asarray(rows, table.dtype), index.shape + table.shape[1:])


def _unsigned(index: Array) -> Array:
    """XLA clamps every index, and an unsigned one needs half the instructions."""
    return jnp.asarray(index).astype(jnp.uint32)
