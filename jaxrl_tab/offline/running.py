"""Running sums, products and the like, which begin afresh with each episode of a log."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import in_any_run, select

SHORT_EPISODE = 256  # steps. A running sum of so few loses little to rounding

type _Join[T] = Callable[[T, T], T]


def running[T](join: _Join[T], values: T, time: Array) -> T:
    """Each value joined with the `time` before it."""
    by_doubling = functools.partial(_by_doubling, join, values, time)
    step_by_step = functools.partial(_step_by_step, join, values, time)
    return lax.platform_dependent(  # a GPU would launch each step apart
        cpu=lambda: by_length(time, step_by_step, by_doubling), default=by_doubling
    )


def by_length[T](time: Array, short: Callable[[], T], long: Callable[[], T]) -> T:
    """`short()` if every episode is short, and otherwise `long()`."""
    if len(time) <= SHORT_EPISODE:
        return short()
    return lax.cond(in_any_run(time.max() >= SHORT_EPISODE), long, short)


def _step_by_step[T](join: _Join[T], values: T, time: Array) -> T:
    def extend(so_far: T, step: tuple[T, Array]) -> tuple[T, T]:
        value, t = step
        so_far = select(t > 0, join(so_far, value), value)
        return so_far, so_far

    return lax.scan(extend, jax.tree.map(lambda x: x[0], values), (values, time))[1]


def _by_doubling[T](join: _Join[T], values: T, time: Array) -> T:
    """Every pass doubles how many are covered, so rounding grows only with the passes."""

    def double(now: tuple[T, Array]) -> tuple[T, Array]:
        joined, covered = now
        longer = join(jax.tree.map(lambda x: jnp.roll(x, covered), joined), joined)
        return select(time >= covered, longer, joined), 2 * covered

    longest = time.max()
    return lax.while_loop(lambda now: now[1] <= longest, double, (values, jnp.int32(1)))[0]
