"""Functions of one log that take the logs of a `vmap` in turn."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero

from jaxrl_tab.core.authorship import has_users_code, jit_if_built_in
from jaxrl_tab.offline.transitions import Transitions

type _OfLeaves = Callable[[list[Any]], Any]


def jit_in_turn[T](function: Callable[..., T], fewest_steps: int = 0) -> Callable[..., T]:
    """`jit_if_built_in`, but under `vmap` a CPU finishes each log before it begins the next.

    One log's arrays stay in the cache from pass to pass, which those of a whole batch do not. A GPU
    takes them all at once. So do derivatives, users' code, which may close over a traced value, and
    logs of under `fewest_steps`. The log is the first argument.
    """

    def call(logged: Transitions, *others: Any) -> T:
        if has_users_code(others) or len(logged.action) < fewest_steps:
            return function(logged, *others)
        leaves, structure = jax.tree.flatten((logged, *others))
        return _in_turn(lambda leaves: function(*jax.tree.unflatten(structure, leaves)))(leaves)

    return jit_if_built_in(call)


def _in_turn(function: _OfLeaves) -> _OfLeaves:
    batchable = custom_vmap(function)

    @batchable.def_vmap
    def _(size: int, is_batched: list[list[bool]], leaves: list[Any]) -> tuple[Any, Any]:
        own = {n: leaf for n, leaf in enumerate(leaves) if is_batched[0][n]}
        at_once = jax.vmap(functools.partial(_with_some_replaced, function, leaves))
        if min(own) < len(Transitions._fields):
            one = functools.partial(_with_some_replaced, batchable, leaves)
            results = lax.platform_dependent(own, cpu=lambda x: lax.map(one, x), default=at_once)
        else:  # many settings for one log, which share some of their work
            results = at_once(own)
        return results, jax.tree.map(lambda _: True, results)

    def differentiate(primals: Any, tangents: Any) -> Any:
        """Reverse mode cannot pass through a `custom_vmap`."""
        moving = {n: x for n, x in enumerate(tangents[0]) if not isinstance(x, SymbolicZero)}
        plain = functools.partial(_with_some_replaced, function, primals[0])
        return jax.jvp(plain, ({n: primals[0][n] for n in moving},), (moving,))

    differentiable = jax.custom_jvp(lambda leaves: batchable(leaves))
    differentiable.defjvp(differentiate, symbolic_zeros=True)
    return differentiable


def _with_some_replaced(function: _OfLeaves, leaves: list[Any], some: dict[int, Any]) -> Any:
    return function([some.get(n, leaf) for n, leaf in enumerate(leaves)])
