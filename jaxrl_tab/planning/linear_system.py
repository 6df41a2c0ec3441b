"""Solving x = b + Px for a sparse, substochastic P."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import jax.scipy.sparse.linalg
from jax import Array, lax

Linear = Callable[[Array], Array]

SPAN = 64  # Values within this factor of the largest may share its allowance for rounding.

_SWEEPS_A_ROUND = 256
_KRYLOV_STEPS_A_ROUND, _KRYLOV_STEPS_BEFORE_DIRECT = 2048, 512


class _Round(NamedTuple):
    """`sizes` are those of the terms that sum to each entry."""

    guess: Array
    residual: Array
    sizes: Array
    sweeps: Array
    goes_on: Array
    directs_turn: Array


def fixed_point(
    step: Linear,
    constant: Array,
    max_iterations: Any,
    *,
    direct: Linear | None = None,
    each_state: bool = False,
    tolerance: float = 0.0,
) -> tuple[Array, Array]:
    """The x with x = `constant` + `step(x)`, and the sweeps taken.

    The residual is brought within `tolerance`, or the rounding of the largest entry. With
    `each_state`, it is brought within each entry's own rounding.

    Sweeps always converge, but slowly where episodes are long. BiCGSTAB is quick there but can
    break down, so the two take turns, and its answer is kept only if it leaves a smaller residual.
    Where it fails, a `direct` solver gets the next turn.
    """

    def solve(direct: Linear | None, system: Linear, target: Array) -> tuple[Array, Array]:
        eps, tiny = jnp.finfo(target.dtype).eps, jnp.finfo(target.dtype).tiny
        largest_target = abs(target).max()

        def shared_allowance(guess: Array) -> Array:
            return jnp.maximum(4 * eps * (abs(guess).max() + largest_target), tolerance)

        def unsolved(residual: Array, guess: Array, sizes: Array) -> Array:
            allowance = shared_allowance(guess)
            if each_state:
                allowance = jnp.minimum(allowance, 4 * SPAN * (eps * (abs(guess) + sizes) + tiny))
            return abs(residual) > allowance

        def left(residual: Array, now: _Round) -> Array:
            return jnp.where(unsolved(residual, now.guess, now.sizes), residual, 0)

        def leap(now: _Round) -> _Round:
            def krylov(wanted: Array) -> Array:
                is_brief = (now.sweeps <= _SWEEPS_A_ROUND) & (direct is not None)
                steps = jnp.where(is_brief, _KRYLOV_STEPS_BEFORE_DIRECT, _KRYLOV_STEPS_A_ROUND)
                bicgstab = jax.scipy.sparse.linalg.bicgstab
                return bicgstab(system, wanted, tol=eps**0.5, maxiter=steps)[0]

            wanted = left(now.residual, now)
            scale = jnp.maximum(abs(wanted).max(), tiny)
            if direct:
                correction = lax.cond(now.directs_turn, direct, krylov, wanted / scale)
            else:
                correction = krylov(wanted / scale)
            trial = now.guess + scale * correction
            residual = target - system(trial)
            share = abs(left(residual, now)).max() / scale
            is_better = (share < 1) & jnp.isfinite(residual).all()
            return now._replace(
                guess=jnp.where(is_better, trial, now.guess),
                residual=jnp.where(is_better, residual, now.residual),
                directs_turn=now.directs_turn == (is_better & (share < 1e-3)),
            )

        def sweep(now: Any) -> Any:
            guess, residual, count = now
            return guess + residual, target - system(guess + residual), count + 1

        def one_round(before: _Round) -> _Round:
            now = lax.cond(before.sweeps > 0, leap, lambda same: same, before)
            until = jnp.minimum(now.sweeps + _SWEEPS_A_ROUND, max_iterations)
            guess, residual, sweeps = lax.while_loop(
                lambda state: unsolved(state[1], state[0], now.sizes).any() & (state[2] < until),
                sweep,
                (now.guess, now.residual, now.sweeps),
            )
            now = now._replace(guess=guess, residual=residual, sweeps=sweeps)
            goes_on = abs(residual).max() > shared_allowance(guess)
            if each_state:
                now = now._replace(sizes=abs(target) + abs(abs(guess) - system(abs(guess))))
                size, earlier = (abs(left(at.residual, now)).max() for at in (now, before))
                # Next to large terms that cancel, a small entry may never settle.
                is_hopeful = (size < earlier / 2) | (before.sweeps == 0)
                goes_on |= (size > 0) & (is_hopeful | (now.directs_turn & ~before.directs_turn))
            return now._replace(goes_on=goes_on & (sweeps < max_iterations))

        first = jnp.zeros_like(target), target, abs(target), jnp.int32(0)
        last = lax.while_loop(
            lambda now: now.goes_on, one_round, _Round(*first, jnp.bool(True), jnp.bool(False))
        )
        return last.guess, last.sweeps

    forwards, transposed = functools.partial(solve, direct), functools.partial(solve, None)
    return lax.custom_linear_solve(
        lambda x: x - step(x), constant, forwards, transposed, has_aux=True
    )
