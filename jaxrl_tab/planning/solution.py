"""What a solver returns, and the precision that it works in."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.policies import FixedPolicy

MAX_ITERATIONS = 100_000
_RANGES: dict[str, Callable[[Any], Any]] = {
    "tolerance": fields.Range(0),
    "max_iterations": fields.Range(1, whole=True),
    "horizon": fields.Range(1, whole=True),
    "epsilon": lambda epsilon: None if epsilon is None else fields.Range(0, 1)(epsilon),
}


class Solution(NamedTuple):
    """Values by state, and by `[state, action]` with −inf for an illegal action.

    `values` are within `error_bound` of the truth. `optimal_actions` marks every action that this
    bound cannot tell from the best; for an evaluated policy, these are its greedy improvements.
    At γ = 1 a state whose return has no finite value holds ±inf or NaN, and `converged` is false.
    """

    values: Array
    action_values: Array
    optimal_actions: Array
    iterations: Array
    converged: Array
    error_bound: Array
    epsilon: Any = 0.0
    average_reward: Any = None

    @property
    def policy(self) -> Array:
        """`[state, action]` probabilities: the optimal actions alike, but for `epsilon`."""
        best, legal = (
            actions / actions.sum(-1, keepdims=True).clip(1)
            for actions in (
                self.optimal_actions,
                (self.action_values != -jnp.inf) | self.optimal_actions,
            )
        )
        return (1 - self.epsilon) * best + self.epsilon * legal

    @classmethod
    def of(
        cls, backup: Backup, values: Array, iterations: Any, converged: Any, bound: Any
    ) -> Solution:
        """The solution with these `values`, of which the finite ones are within `bound`."""
        finite = jnp.isfinite(values)
        action_values = backup.action_values(jnp.where(finite, values, 0))
        for extreme in (jnp.inf, -jnp.inf):
            reached = backup.ahead((values == extreme) | jnp.isnan(values)) > 0
            action_values += jnp.where(reached, extreme, 0)
        margin = 2 * (bound + backup.rounding(jnp.where(finite, values, 0)))
        comparable = jnp.where(jnp.isnan(action_values), -jnp.inf, action_values)
        optimal = backup.legal & ~(comparable < backup.best(comparable) - margin)
        return cls(
            values=values,
            action_values=jnp.where(
                backup.terminal, 0, jnp.where(backup.legal, action_values, -jnp.inf)
            ).T,
            optimal_actions=optimal.T,
            iterations=jnp.asarray(iterations, jnp.int32),
            converged=converged & finite.all() & jnp.isfinite(bound),
            error_bound=jnp.where(finite.all(), bound, jnp.inf),
        )


def solver[T](solve: Callable[..., T]) -> Callable[..., T]:
    """Make `solve(backup, ...)` a compiled function of `(env, ...)`, in float64 unless traced.

    An argument that is a `FixedPolicy` arrives as `[action, state]` probabilities.
    """

    @functools.partial(jax.jit, static_argnums=0)
    def compiled(discounted: bool | None, env: Environment, *args: Any) -> T:
        backup = Backup.of(env, discounted)

        def laid_out(policy: FixedPolicy) -> Array:
            table = jnp.where(backup.legal, policy.tabulate(env).T, 0)
            return table / jnp.where(backup.terminal, 1, table.sum(0))

        return solve(backup, *(laid_out(a) if isinstance(a, FixedPolicy) else a for a in args))

    def call(env: Environment, *args: Any) -> T:
        check_one_setting("env", env, Environment)
        discounted = None if is_traced(env.gamma) else float(env.gamma) < 1
        if is_traced((env, args)):
            return compiled(discounted, env, *args)
        with jax.core.eval_context(), jax.enable_x64(True):
            return jax.device_get(compiled(discounted, env, *args))

    return call


def checked(**settings: Any) -> list[Any]:
    """A solver's settings, in order, each within its range."""
    values = []
    for name, value in settings.items():
        with naming(name):
            values.append(_RANGES[name](value))
    return values
