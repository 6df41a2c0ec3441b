"""Branches and loops, written for one run, that stay real ones when `vmap` batches many."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.extend.core import Primitive
from jax.interpreters import mlir


def select[T](flag: Array, chosen: T, otherwise: T) -> T:
    """`jnp.where` over whole pytrees."""
    return jax.tree.map(functools.partial(jnp.where, flag), chosen, otherwise)


# The identity, but the compiler knows it by name, and asks all the runs that step together.
_in_any_run_p = Primitive("in_any_run")
_in_any_run_p.def_impl(lambda flag: flag)
_in_any_run_p.def_abstract_eval(lambda flag: flag)
mlir.register_lowering(_in_any_run_p, lambda context, flag: [flag])


@custom_vmap
def in_any_run(flag: Array) -> Array:
    """True if `flag` holds in this run, and perhaps if it holds in another of the batch.

    A `cond` or a `while_loop` on this goes the same way for all runs, so it needs no masks.
    """
    return _in_any_run_p.bind(flag)


@in_any_run.def_vmap
def _in_any_run(size: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return in_any_run(jnp.any(flags)), False


def when[T](flag: Array, compute: Callable[[], T], otherwise: T) -> T:
    """`compute()` where `flag` holds. The work is skipped if no run of the batch needs it."""
    return lax.cond(in_any_run(flag), lambda: select(flag, compute(), otherwise), lambda: otherwise)


def changed_when[T](flag: Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` where `flag` holds. Unlike `when`, it copies nothing that stays the same."""
    # The outer branch is still a real one under `vmap`, where the inner becomes a choice.
    return update_if(in_any_run(flag), lambda now: lax.cond(flag, change, _same, now), value)


def update_if[T](flag: Array, update: Callable[[T], T], value: T) -> T:
    """`update(value)` if `flag` holds, which must be the same for the whole batch."""
    return lax.cond(flag, update, _same, value)


def while_any_run[T](
    needed: Callable[[T], Array], update: Callable[[T], T], value: T, at_most: int
) -> T:
    """Apply `update` while it is `needed` in any run. It must change nothing where it is not.

    Differentiation takes `at_most` turns instead, as reverse mode needs a fixed number.
    """
    test, read_by_test = without_closure(needed, value)
    turn, read_by_turn = without_closure(update, value)

    def fixed_turns(value: T, _: Any, read: Any) -> T:
        return lax.scan(lambda now, _: (turn(read, now), None), value, length=at_most)[0]

    @jax.custom_jvp
    def loop(value: T, tested: Any, read: Any) -> T:
        return lax.while_loop(
            lambda now: in_any_run(test(tested, now)), lambda now: turn(read, now), value
        )

    loop.defjvp(functools.partial(jax.jvp, fixed_turns))
    return loop(value, read_by_test, read_by_turn)


def without_closure[T](function: Callable[..., T], *args: Any) -> tuple[Callable[..., T], Any]:
    """`function` with a first argument for the arrays that it closes over, and those arrays.

    A function with a custom derivative or batching rule must be given all that it reads.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)

    def explicit(read: list[Array], *args: Any) -> T:
        results = jax.core.eval_jaxpr(closed.jaxpr, read, *jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return explicit, list(closed.consts)


def _same[T](value: T) -> T:
    return value
