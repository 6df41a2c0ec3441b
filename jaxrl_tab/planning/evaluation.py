"""The values of a given policy."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.linear_system import fixed_point
from jaxrl_tab.planning.solution import MAX_ITERATIONS, Solution, checked, solver
from jaxrl_tab.policies import FixedPolicy, Uniform, as_policy

_POLICY = fields.PartSpec.of(FixedPolicy, coerce=as_policy)


class Evaluation(NamedTuple):
    """`horizon` bounds the expected discounted number of steps that still earn anything."""

    values: Array
    sweeps: Array
    converged: Array
    bound: Array
    horizon: Array


def evaluate_policy(
    env: Environment, policy: Any = None, *, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """The values of `policy`: a table, a function, a `FixedPolicy` or a solution; else uniform."""
    return _evaluate_policy(env, fixed_policy(env, policy), *checked(max_iterations=max_iterations))


def fixed_policy(env: Environment, policy: Any) -> FixedPolicy:
    """The policy that a solver was given, checked against `env`."""
    with naming("policy"):
        fixed = _POLICY.clean(Uniform() if policy is None else policy)
        fixed.check(env)
    return fixed


@solver
def _evaluate_policy(backup: Backup, policy: Array, max_iterations: Any) -> Solution:
    return Solution.of(backup, *evaluate(backup, policy, max_iterations)[:4])


def evaluate(backup: Backup, policy: Array, max_iterations: Any) -> Evaluation:
    """Solve the Bellman equation of an `[action, state]` policy."""
    reward = total(policy * backup.reward)
    settled, settled_values = backup.by_discount(
        lambda: (backup.terminal, jnp.zeros_like(reward)),
        lambda: _known_without_solving(backup, policy > 0, reward),
    )

    def step(values: Array) -> Array:
        return jnp.where(settled, 0, backup.gamma * total(policy * backup.ahead(values)))

    def solve(constant: Array) -> tuple[Array, Array, Array]:
        constant = jnp.where(settled, 0, constant)
        answer, sweeps = fixed_point(step, constant, max_iterations)
        return answer, sweeps, abs(constant + step(answer) - answer).max()

    def undiscounted_horizon() -> Array:
        steps, _, residual = solve(jnp.ones_like(reward))
        residual += backup.unchecked(largest_reward=jnp.ones(())).rounding(steps)
        return jnp.where(residual < 1, steps.max() / (1 - residual), jnp.inf)

    values, sweeps, residual = solve(reward)
    horizon = backup.by_discount(lambda: discounted_horizon(backup), undiscounted_horizon)
    rounding = backup.rounding(values)
    values = jnp.where(settled, settled_values, values)
    return Evaluation(
        values, sweeps, residual <= rounding, (residual + rounding) * horizon, horizon
    )


def discounted_horizon(backup: Backup) -> Array:
    """1 / (1 − γ), allowing for the rounding of γ."""
    return 1 / jnp.maximum(1 - backup.gamma - jnp.finfo(backup.gamma.dtype).eps / 2, 0)


def _known_without_solving(backup: Backup, taken: Array, reward: Array) -> tuple[Array, Array]:
    """At γ = 1: the states that earn nothing more or earn for ever, and their values."""
    idle = ~backup.leading_to(reward != 0, taken)
    trapped = ~backup.leading_to(idle | (taken & backup.may_end).any(0), taken)
    gains = backup.leading_to(trapped & (reward > 0), taken)
    losses = backup.leading_to(trapped & (reward < 0), taken)
    return idle | gains | losses, jnp.where(gains, jnp.inf, 0) + jnp.where(losses, -jnp.inf, 0)
