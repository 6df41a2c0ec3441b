"""The exact answers that metrics compare a run with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import planning
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, action_box, state_count
from jaxrl_tab.envs.lqr import LQR, LQRSolution
from jaxrl_tab.planning import Solution, time_limit
from jaxrl_tab.planning.solver import Tabulated, precision_for, tabulated
from jaxrl_tab.planning.visits import reachable

_MOST_GAPS = 2**25


class HeedingTimeLimit(NamedTuple):
    """A metric's `solve`, whose answer has room for episodes of `horizon` steps; 0 for no limit.

    That fixes shapes, so it is settled before the environment is traced.
    """

    solve: Callable[[Environment, Agent, int], Any]
    horizon: int = 0

    def __call__(self, env: Environment, agent: Agent) -> Any:
        return self.solve(env, agent, self.horizon)


class Gaps(NamedTuple):
    """How far each action falls short of the best: exactly 0 if it is optimal.

    `table` is `[steps left − 1, state, action]`, or has one row for any number of steps. The loop
    fills in the steps of the episode that have `elapsed`.
    """

    table: Array
    elapsed: Any = None

    def at(self, env: Any, state: Array, action: Array) -> Array:
        last = len(self.table) - 1
        row = jnp.minimum(env.max_episode_steps - 1 - self.elapsed, last) if last else 0
        return jnp.asarray(self.table)[row, state, action]


class Optimum(NamedTuple):
    """The optimal values and `[state, action]` gaps, and whether they are for the time limit."""

    values: Array
    gaps: Array
    is_limited: Any = None


def horizon_to_heed(env: Environment) -> int:
    """The time limit, if the optimum may depend on it; else 0. No value is solved for."""
    limit = env.max_episode_steps
    if limit is None or is_traced(limit) or hasattr(env, "regret") or action_box(env):
        return 0
    if is_traced(env.gamma):  # it may be 1, but room for every step is too dear to keep on a guess
        env = env.unchecked(gamma=1.0)
        return 0 if is_traced(env) else horizon_to_heed(env)
    if env.gamma < 1:
        return 0
    with precision_for(env):
        matters = is_traced(env) or time_limit.endless(env.draw(jax.random.key(0))).perhaps
    return int(limit) if matters else 0


def followed_policy(agent: Agent) -> Any:
    """The policy by which a prediction agent acts; `None` for one that may take any action."""
    return (getattr(agent, "behavior", None) or agent.target_policy()) if agent.predicts else None


def true_values(env: Environment, agent: Agent) -> Array:
    """The values that `agent` tries to learn: its target policy's, or the optimal ones."""
    policy = agent.target_policy() if agent.predicts else None
    return _trusted(env, _solve(env, agent, policy)).values


def values_within_reach(env: Environment, agent: Agent) -> tuple[Array, Array]:
    """The true values, and a mask of the states that `agent` can ever act in."""
    return true_values(env, agent), _reach(env, agent, followed_policy(agent), limited=True)


def optimum(env: Environment, agent: Agent, horizon: int) -> Optimum:
    if agent.predicts:
        raise ConfigError(f"needs action values, and {type(agent).__name__} has none")

    def of(solution: Solution, is_limited: bool = False) -> Optimum:
        return Optimum(solution.values, _gaps(solution), np.bool(is_limited) if horizon else None)

    return _best(env, agent, horizon, of, lambda: of(planning.finite_horizon(env), True))


def gaps(env: Environment, agent: Agent, horizon: int) -> Gaps | LQRSolution | None:
    if hasattr(env, "regret"):  # its best action may move, as on a drifting bandit
        return None
    if isinstance(env, LQR):
        return env.solve()
    shape = max(horizon, 1), state_count(env, "an exact metric"), env.num_actions
    if horizon and np.prod(shape, dtype=float) > _MOST_GAPS:
        solution = _solve(env, agent)
        if not is_traced(solution) and not solution.converged:
            most = f"max_episode_steps × states × actions must be at most {_MOST_GAPS:,}"
            raise ConfigError(f"only the time limit ends this task, so {most}")
        return Gaps(_gaps(_trusted(env, solution))[None])

    def at_any_step(solution: Solution) -> Gaps:
        return Gaps(_gaps(solution)[None].repeat(shape[0], 0))

    def by_steps_left() -> Gaps:
        return Gaps(time_limit.gaps_by_steps_left(env, horizon=horizon))

    return _best(env, agent, horizon, at_any_step, by_steps_left)


def _best[T](
    env: Environment,
    agent: Agent,
    horizon: int,
    unlimited: Callable[[Solution], T],
    limited: Callable[[], T],
) -> T:
    """The answer from the optimum with no time limit, unless only that limit ends the task."""
    if not horizon or (not is_traced(env.gamma) and env.gamma < 1):
        return unlimited(_trusted(env, _solve(env, agent)))
    never_ends = time_limit.endless(env).always
    if not is_traced(env):
        solution = None if never_ends else _solve(env, agent)
        return unlimited(solution) if solution and solution.converged else limited()
    solution = _solve(env, agent)
    is_limited = (env.gamma == 1) & (never_ends | ~solution.converged)
    both = limited(), unlimited(_trusted(env, solution))
    return jax.tree.map(lambda *choices: jnp.where(is_limited, *choices), *both)


def _gaps(solution: Solution) -> Array:
    xp = jnp if is_traced(solution) else np
    values = solution.values[:, None]
    shortfalls = xp.maximum(values - solution.action_values, 0)
    return xp.where(solution.optimal_actions, 0 * values, shortfalls)  # NaN stays NaN


def _solve(env: Environment, agent: Agent, policy: Any = None) -> Solution:
    """`policy`'s values, or else the optimal ones. States out of reach need not have any."""

    def solve(env: Environment, policy: Any) -> Solution:
        if policy is not None:
            return planning.evaluate_policy(env, policy)
        return (planning.policy_iteration if is_traced(env) else planning.value_iteration)(env)

    solution = solve(env, policy)
    if is_traced(solution) or _is_finite(solution.values):
        return solution
    kept = _reach(env, agent, policy and followed_policy(agent), limited=False)
    if not _is_finite(solution.values[kept]):
        return solution
    with precision_for(env):
        whole = Tabulated.of(env)
        pruned = whole.replace(tables=whole.tables._replace(terminal=~kept))
        return solve(pruned, policy and tabulated(policy, env))


def _is_finite(values: Any) -> bool:
    return bool(np.isfinite(values).all())


def _reach(env: Environment, agent: Agent, policy: Any, limited: bool) -> Array:
    limit = env.max_episode_steps if limited else None
    return reachable(env, policy, limit, anywhere=_rearranges(env, agent))


def _rearranges(env: Environment, agent: Agent) -> bool:
    """Whether `agent` changes where episodes begin, as exploring starts do."""
    if type(agent).arrange is Agent.arrange:
        return False
    return ask(lambda env: agent.arrange(ready := env.prepare()) is not ready, env)


def ask(question: Callable[[Environment], bool], env: Environment) -> bool:
    """Answer a question by tracing, without computing anything."""
    answers = []
    jax.eval_shape(lambda env: answers.append(question(env)), env)
    return answers[0]


def _trusted(env: Environment, solution: Solution) -> Solution:
    """An unconverged solution is an error, or NaN where a run solves its own."""
    if is_traced(solution):
        return solution._replace(values=jnp.where(solution.converged, solution.values, jnp.nan))
    if solution.converged:
        return solution
    if env.gamma == 1 and not _is_finite(solution.values):
        cause = "are not finite: at gamma = 1 every episode must end"
    else:
        cause = f"were not found: at gamma = {env.gamma}, the horizon is too long for float64"
    raise ConfigError(f"the true values {cause}. Lower gamma, or give metrics=[]")
