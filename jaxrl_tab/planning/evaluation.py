"""The values of a given policy."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning import on_host
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.bounds import Accuracy
from jaxrl_tab.planning.graph import leading_to
from jaxrl_tab.planning.linear_system import fixed_point
from jaxrl_tab.planning.solution import Solution, solution_from
from jaxrl_tab.planning.solver import MAX_ITERATIONS, checked, padding_solver, solver
from jaxrl_tab.policies import FixedPolicy, Uniform, as_policy

_POLICY = fields.PartSpec.of(FixedPolicy, coerce=as_policy)
_LENGTH_TOLERANCE = 0.01  # the share by which an episode's expected length may be overstated


class Evaluation(NamedTuple):
    """The horizon of `accuracy` bounds the expected discounted steps that still earn anything."""

    values: Array
    sweeps: Array
    converged: Array
    accuracy: Accuracy


def evaluate_policy(
    env: Environment, policy: Any = None, *, max_iterations: int | None = None
) -> Solution:
    """Find the exact values of a given policy.

    Use it for the truth that a prediction agent should reach, or to score a policy that an agent
    has learned.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        policy: The policy, or `None` for the uniform one. It may be `[state, action]`
            probabilities, an action for each state, a function of the state, a `FixedPolicy` or a
            `Solution`.
        max_iterations: The most sweeps. If it is `None`, a small task is solved directly.

    Returns:
        A `Solution` with the policy's `values` and `action_values`. Its `actions`,
        `optimal_actions` and `policy` are greedy on those values, so they are one improvement on
        the policy that was given.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.planning.evaluate_policy(rl.envs.RandomWalk()).values[1:6].round(3)
        array([0.167, 0.333, 0.5  , 0.667, 0.833])

    References:
        Sutton and Barto (2018), section 4.1.
    """
    limit = checked(max_iterations=max_iterations, optional=("max_iterations",))
    return _evaluate_policy(env, fixed_policy(env, policy), *limit)


def fixed_policy(env: Environment, policy: Any) -> FixedPolicy:
    """The policy that a solver was given, checked against `env`."""
    with naming("policy"):
        fixed = _POLICY.clean(Uniform() if policy is None else policy)
        fixed.check(env)
    return fixed


@padding_solver
def _evaluate_policy(backup: Backup, policy: Array, max_iterations: Any) -> Solution:
    return solution_from(backup, *evaluate(backup, policy, max_iterations), policy)


@solver
def shortfall(backup: Backup, policy: Array, optimal: Array, gaps: Array) -> Array:
    """The `optimal` values less `policy`'s, given each `[state, action]`'s gap to the best.

    With a discount it is the return of the gaps, so that no large values cancel. At γ = 1 it is
    not, as a policy can put off a reward for ever with no gap at any step.
    """
    is_discounted = backup.gamma < 1
    reward = jnp.where(policy > 0, jnp.where(is_discounted, -gaps.T, backup.reward), 0)
    earned = evaluate(backup.unchecked(reward=reward), policy).values
    return jnp.where(is_discounted, 0 * optimal, optimal) - earned


def evaluate(backup: Backup, policy: Array, max_iterations: Any = None) -> Evaluation:
    """Solve the Bellman equation of an `[action, state]` policy."""
    reward = total(policy * backup.reward)
    settled, settled_values = backup.by_discount(
        lambda: (backup.terminal, jnp.zeros_like(reward)),
        lambda: _known_without_solving(backup, policy > 0, reward),
    )
    policy = jnp.where(settled[None], 0, policy)
    values, sweeps, residual = returns(
        backup, policy, jnp.where(settled, 0, reward), max_iterations, each_state=True
    )
    horizon = backup.by_discount(
        lambda: discounted_horizon(backup), lambda: lengths(backup, policy, max_iterations)[1]
    )
    rounding = total(policy * backup.roundings(values))
    converged = residual.max() <= rounding.max() + backup.precision * abs(values).max()
    accuracy = Accuracy((residual + rounding).max() * horizon, residual + rounding, horizon)
    return Evaluation(jnp.where(settled, settled_values, values), sweeps, converged, accuracy)


def lengths(backup: Backup, policy: Array, max_iterations: Any) -> tuple[Array, Array]:
    """The expected steps from each state until `policy` has no action, and a bound on them all."""
    step = policy.any(0).astype(float)
    steps, _, residual = returns(backup, policy, step, max_iterations, tolerance=_LENGTH_TOLERANCE)
    return steps, length_bound(backup, steps, residual.max())


def length_bound(backup: Backup, steps: Array, growth: Array) -> Array:
    """A bound on episodes' expected length, if a sweep lengthens `steps` by at most `growth`."""
    growth += backup.precision * (1 + steps.max())
    return jnp.where(growth < 1, steps.max() / (1 - growth), jnp.inf)


def discounted_horizon(backup: Backup) -> Array:
    """1 / (1 − γ), allowing for the rounding of γ."""
    return 1 / jnp.maximum(1 - backup.gamma - jnp.finfo(backup.gamma.dtype).eps / 2, 0)


def idle_and_trapped(backup: Backup, taken: Array, earns: Array) -> tuple[Array, Array]:
    """The states that cannot reach one that `earns`, and those that can neither idle nor end."""
    idle = ~leading_to(backup, earns, taken)
    return idle, ~leading_to(backup, idle | (taken & backup.may_end).any(0), taken)


def _known_without_solving(backup: Backup, taken: Array, reward: Array) -> tuple[Array, Array]:
    """At γ = 1: the states that earn nothing more or earn for ever, and their values."""
    idle, trapped = idle_and_trapped(backup, taken, reward != 0)
    gains, losses = lax.map(
        lambda sign: leading_to(backup, trapped & (sign * reward > 0), taken), jnp.array([1, -1])
    )
    return idle | gains | losses, jnp.where(gains, jnp.inf, 0) + jnp.where(losses, -jnp.inf, 0)


def returns(
    backup: Backup, policy: Array, reward: Array, max_iterations: Any, **options: Any
) -> tuple[Array, Array, Array]:
    """The return of a `reward` for each state, the sweeps taken and each state's residual.

    With no `max_iterations`, a small system is solved without sweeps, so it must not be singular.
    """

    def step(values: Array) -> Array:
        return backup.gamma * total(policy * backup.ahead(values))

    def direct(constant: Array) -> Array:
        return on_host.eliminate(backup.gamma * backup.moves(policy), backup.next_state, constant)

    if max_iterations is None and backup.is_for_elimination:
        values, sweeps = direct(reward), jnp.int32(0)
    else:
        limit = MAX_ITERATIONS if max_iterations is None else max_iterations
        values, sweeps = fixed_point(
            step, reward, limit, direct=direct if backup.calls_host else None, **options
        )
    return values, sweeps, abs(reward + step(values) - values)
