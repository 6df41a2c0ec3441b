"""Solving x = b + Px for a sparse, substochastic P."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import jax.scipy.sparse.linalg
from jax import Array, lax

Linear = Callable[[Array], Array]

_SWEEPS_A_ROUND = 256
_KRYLOV_STEPS_A_ROUND = 2048


def fixed_point(step: Linear, constant: Array, max_iterations: Any) -> tuple[Array, Array]:
    """The x with x = `constant` + `step(x)`, to rounding if it can be, and the sweeps taken.

    Sweeps always converge, but slowly where episodes are long. BiCGSTAB is quick there but can
    break down, so the two take turns, and its answer is kept only if it leaves a smaller residual.
    """

    def solve(system: Linear, target: Array) -> tuple[Array, Array]:
        eps = jnp.finfo(target.dtype).eps

        def residual(guess: Array) -> Array:
            return target - system(guess)

        def unsolved(guess: Array, left: Array) -> Array:
            return abs(left).max() > 4 * eps * (abs(guess).max() + abs(target).max())

        def sweep(now: Any) -> Any:
            guess, left, count = now
            return guess + left, residual(guess + left), count + 1

        def leap(now: Any) -> Any:
            guess, left, count = now
            scale = jnp.maximum(abs(left).max(), jnp.finfo(target.dtype).tiny)
            correction, _ = jax.scipy.sparse.linalg.bicgstab(
                system, left / scale, tol=eps**0.5, maxiter=_KRYLOV_STEPS_A_ROUND
            )
            trial = guess + scale * correction
            guess = jnp.where(abs(residual(trial)).max() < scale, trial, guess)
            return guess, residual(guess), count

        def one_round(now: Any) -> Any:
            now = lax.cond(now[2] > 0, leap, lambda same: same, now)
            until = jnp.minimum(now[2] + _SWEEPS_A_ROUND, max_iterations)
            return lax.while_loop(lambda now: unsolved(*now[:2]) & (now[2] < until), sweep, now)

        answer, _, sweeps = lax.while_loop(
            lambda now: unsolved(*now[:2]) & (now[2] < max_iterations),
            one_round,
            (jnp.zeros_like(target), target, jnp.int32(0)),
        )
        return answer, sweeps

    return lax.custom_linear_solve(lambda x: x - step(x), constant, solve, solve, has_aux=True)
