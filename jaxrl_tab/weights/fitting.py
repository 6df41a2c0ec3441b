"""Fitting weights to a log: passes over it, the systems that they build, and when to stop.

A fit never solves for the weights outright. It solves for the change that would cancel the summed
errors of the present weights. That is the same in exact arithmetic, but each round also corrects
the rounding of the one before, which in 32 bits can be most of the answer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import lu_factor, lu_solve

from jaxrl_tab.core.batching import in_any_run
from jaxrl_tab.weights.rows import Rows

STEPS_AT_ONCE = 128
_STEPS_A_SUBTOTAL = 2**16
_DAMPING = 8  # units of rounding


class Log(NamedTuple):
    """The first `count` entries of some `[step]` arrays, which `columns` holds."""

    columns: Any
    count: Any

    def fold[T](self, update: Callable[[T, Any, Array], T], value: T, first: Any = 0) -> T:
        """Apply `update(value, steps, counted)` to a few steps at a time, in order, from `first`.

        So memory does not grow with the log. `counted` is 0 for steps that only fill a call up.
        """

        def turn(number: Array, value: T) -> T:
            return update(value, *self._steps_from(first + number * self._width))

        turns = jnp.int32((self.count - first - 1) // self._width + 1)
        return lax.fori_loop(jnp.int32(0), turns, turn, value)

    def all(self, holds: Callable[[Any], Array]) -> Array:
        """Whether `holds(steps)` is true of every step. It stops at the first where it is not."""

        def turn(now: tuple[Array, Array]) -> tuple[Array, Array]:
            first, so_far = now
            steps, counted = self._steps_from(first)
            return first + self._width, so_far & (holds(steps) | (counted == 0)).all()

        def undecided(now: tuple[Array, Array]) -> Array:
            return (now[0] < self.count) & in_any_run(now[1])

        return lax.while_loop(undecided, turn, (jnp.int32(0), jnp.bool(True)))[1]

    def sum[T](self, add: Callable[[T, Any, Array], T], zeros: T) -> T:
        """`fold` for sums. A long log has subtotals, as a large total rounds its terms away."""
        if self._capacity <= _STEPS_A_SUBTOTAL:
            return self.fold(add, zeros)

        def add_subtotal(number: Array, total: Any) -> Any:
            first = number * _STEPS_A_SUBTOTAL
            part = self._replace(count=first + jnp.minimum(_STEPS_A_SUBTOTAL, self.count - first))
            return jax.tree.map(jnp.add, total, part.fold(add, zeros, first))

        parts = jnp.int32((self.count - 1) // _STEPS_A_SUBTOTAL + 1)
        return lax.fori_loop(jnp.int32(0), parts, add_subtotal, zeros)

    def _steps_from(self, first: Array) -> tuple[Any, Array]:
        """At the arrays' end they begin earlier, and those before `first` are not counted."""
        start = jnp.minimum(first, self._capacity - self._width)
        places = start + jnp.arange(self._width, dtype=jnp.int32)
        steps = jax.tree.map(
            lambda x: lax.dynamic_slice_in_dim(x, start, self._width), self.columns
        )
        return steps, ((places >= first) & (places < self.count)).astype(float)

    @property
    def _width(self) -> int:
        return min(STEPS_AT_ONCE, self._capacity)

    @property
    def _capacity(self) -> int:
        return len(jax.tree.leaves(self.columns)[0])


def solver(matrix: Array, squares: Array, regularization: Any) -> Callable[[Array], Array]:
    """The function from errors to (`matrix` + `regularization` · I)⁻¹ errors.

    `matrix` is `[..., size, size]`, or its diagonal, and `squares` holds Σx² for each weight.
    A little of that is added to the diagonal, so that a singular system has a finite answer, in
    which a weight that the log never touches does not change. It slows a change that rounding
    would swamp, and does not move the point where the errors are 0.
    """
    damping = jnp.where(squares > 0, _DAMPING * jnp.finfo(squares.dtype).eps * squares, 1)
    added = regularization + damping
    if matrix.ndim == 1:
        return lambda errors: errors / (matrix + added)
    blocks = matrix.shape[:-1]
    is_diagonal = jnp.broadcast_to(jnp.eye(blocks[-1], dtype=bool), matrix.shape)
    factors = lu_factor(jnp.where(is_diagonal, matrix + added.reshape(*blocks, 1), matrix))
    return lambda errors: lu_solve(factors, errors.reshape(*blocks, 1)).ravel()


class Progress(NamedTuple):
    """The `weights` after so many `iterations`, and whether the last one left them `converged`."""

    weights: Array
    iterations: Array
    converged: Array


def settled(
    change_of: Callable[[Array], Array],
    weights: Array,
    log: Log,
    rows: Callable[[Any], Rows],
    iterations: Any,
    tolerance: Any,
) -> Progress:
    """Add `change_of(weights)` to a vector of weights, until the logged values stop changing.

    A value has stopped if it moves by at most `tolerance` times its size plus the largest reward.
    Values are compared, as features that overlap leave the weights themselves undetermined.
    """
    largest_reward = abs(log.columns.reward).max()

    def iterate(now: Progress) -> Progress:
        change = change_of(now.weights)
        weights = now.weights + change

        def is_still(steps: Any) -> Array:
            x = rows(steps)
            allowed = tolerance * (abs(x.dot(weights)) + largest_reward)
            return abs(x.dot(change)) <= allowed

        return Progress(
            weights, now.iterations + 1, log.all(is_still) & jnp.isfinite(weights).all()
        )

    def unfinished(now: Progress) -> Array:
        return ~now.converged & (now.iterations < iterations) & jnp.isfinite(now.weights).all()

    return lax.while_loop(unfinished, iterate, Progress(weights, jnp.int32(0), jnp.bool(False)))
