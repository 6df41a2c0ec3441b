"""Discounted methods that subtract the average reward from each reward."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.differential import DifferentialState, relative_step_size
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment, Transition


def _centering() -> Any:
    doc = "Whether the average follows the TD error, or simply the rewards."
    return fields.choice("value", ("value", "simple"), doc=doc)


def _offset(env: Environment, average: Array) -> Array:
    """R̄ / (1 − γ), by which centering lowers every value. At γ = 1 the values are differential."""
    return average / jnp.where(env.gamma < 1, 1 - env.gamma, jnp.inf)


def _centered_reward(env: Environment, step: Transition, average: Array) -> Array:
    """R − R̄. A terminal state is lowered like any other, or centering would change the task."""
    return step.reward - average - jnp.where(step.terminated, env.gamma * _offset(env, average), 0)


def _check_discount(env: Environment) -> None:
    if env.max_episode_steps is not None and not is_traced(env.gamma) and env.gamma == 1:
        cause = "must be below 1 in a task with episodes, or centering changes what is best"
        raise env.error("gamma", cause)


class CenteredQLearning(LinearControl):
    """Q-learning with reward centering: δ = R − R̄ + γ max Q(S′, ·) − Q(S, A), and R̄ ← R̄ + ηαδ.

    Use it on a continuing task with γ near 1, where most of each value is a constant that
    `QLearning` must learn anew in every state. Simple centering has R̄ ← R̄ + ηα(R − R̄) instead.
    Its `weights` are centered, its `values` have R̄ / (1 − γ) added back, and results show R̄ as
    `average_reward`.

    References:
        Naik, Wan, Tomar and Sutton (2024), *Reward Centering*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.CenteredQLearning(eta=rl.sweep([0, 1 / 16, 1]))
        >>> rl.Study(rl.envs.AccessControl(gamma=0.99), agent, seeds=10, steps=1000).runs
        30
    """

    eta: float = relative_step_size()
    centering: str = _centering()

    def check(self, env: Environment) -> None:
        super().check(env)
        _check_discount(env)

    def init(self, env: Environment, key: Array) -> DifferentialState:
        weights, visits, drawn = super().init(env, key)
        return DifferentialState(weights, visits, drawn, average_reward=jnp.zeros(()))

    def learn(
        self, env: Environment, state: DifferentialState, key: Array, step: Transition
    ) -> DifferentialState:
        state, rate = self.count_visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        legal, average = env.legal_actions(step.next_observation), state.average_reward
        value, reward = here.value(step.action), _centered_reward(env, step, average)
        error = kernels.q_learning_error(value, reward, step.discount, there.values, legal)
        weights, alpha = self.at_rate(state.weights, rate)
        weights = weights.add(here.active, step.action, alpha * error)
        average += self.eta * rate * (error if self.centering == "value" else step.reward - average)
        return state._replace(weights=weights, average_reward=average)

    def values(self, env: Environment, state: DifferentialState, observation: Array) -> Array:
        return super().values(env, state, observation) + _offset(env, state.average_reward)

    def diagnostics(self, state: DifferentialState) -> dict[str, Array]:
        return {"average_reward": state.average_reward}


class CenteredTD(LinearPrediction):
    """TD(0) with reward centering: δ = R − R̄ + γV(S′) − V(S), w ← w + αρδx, and R̄ ← R̄ + ηαρδ.

    Use it to evaluate a policy on a continuing task. At γ = 1 it is Differential TD-learning.
    Simple centering has R̄ ← R̄ + ηα(R − R̄) instead, which finds the average of the policy that
    acts, and so is meant for learning on-policy. Its `weights`, `values` and `average_reward` are
    as in `CenteredQLearning`.

    References:
        Naik, Wan, Tomar and Sutton (2024), *Reward Centering*.
    """

    eta: float = relative_step_size()
    centering: str = _centering()

    def check(self, env: Environment) -> None:
        super().check(env)
        _check_discount(env)

    def init(self, env: Environment, key: Array) -> DifferentialState:
        weights, visits, drawn = super().init(env, key)
        return DifferentialState(weights, visits, drawn, average_reward=jnp.zeros(()))

    def learn(
        self, env: Environment, state: DifferentialState, key: Array, step: Transition
    ) -> DifferentialState:
        state, rate = self.count_visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        ratio, average = self.ratio(env, step), state.average_reward
        reward = _centered_reward(env, step, average)
        error = ratio * kernels.td_error(here.value(), reward, step.discount, there.value())
        weights, alpha = self.at_rate(state.weights, rate)
        weights = weights.add(here.active, 0, alpha * error)
        average += self.eta * rate * (error if self.centering == "value" else step.reward - average)
        return state._replace(weights=weights, average_reward=average)

    def values(self, env: Environment, state: DifferentialState, observation: Array) -> Array:
        return super().values(env, state, observation) + _offset(env, state.average_reward)

    def diagnostics(self, state: DifferentialState) -> dict[str, Array]:
        return {"average_reward": state.average_reward}
