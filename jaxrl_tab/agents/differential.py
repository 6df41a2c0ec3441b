"""Control for the average reward."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.weights import Weights


class DifferentialState(NamedTuple):
    """What an agent that estimates the average reward has learned.

    Attributes:
        weights: The weights of the differential or centered values.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        average_reward: The estimate R̄ of the reward per step, a scalar.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    average_reward: Array


class DifferentialSarsa(LinearControl):
    """Differential semi-gradient SARSA: δ = R − R̄ + Q(S′, A′) − Q(S, A), and R̄ ← R̄ + βδ.

    Use it on a continuing task, to seek the most reward per step. It ignores `gamma`, and results
    show R̄ as `average_reward`.

    References:
        Sutton and Barto (2018), section 10.3.
    """

    beta: float = fields.number(0.01, 0, doc="Step size of the average reward.")

    def init(self, env: Environment, key: Array) -> DifferentialState:
        weights, visits, drawn = super().init(env, key)
        return DifferentialState(weights, visits, drawn, average_reward=jnp.zeros(()))

    def learn_and_act(
        self, env: Environment, state: DifferentialState, key: Array, step: Transition
    ) -> tuple[DifferentialState, Decision]:
        state, alpha = self.visit(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, average = state.weights.read(step.memo.active), state.average_reward
        value, next_value = here.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward - average, ~step.terminated, next_value)
        weights = state.weights.add(here.active, step.action, alpha * error)
        average += self.beta * error
        return state._replace(weights=weights, average_reward=average), following

    def diagnostics(self, state: DifferentialState) -> dict[str, Array]:
        return {"average_reward": state.average_reward}


def relative_step_size() -> Any:
    """Declare `eta`."""
    return fields.number(0.1, 0, doc="Step size of the average reward as a multiple of alpha, η.")


class DifferentialQLearning(LinearControl):
    """Differential Q-learning: δ = R − R̄ + max Q(S′, ·) − Q(S, A), w ← w + αδx, and R̄ ← R̄ + ηαδ.

    Use it on a continuing task. R̄ tends to the best reward per step whatever `policy` explores,
    where that of `DifferentialSarsa` tends to what the policy earns. It ignores `gamma`, and
    results show R̄ as `average_reward`.

    References:
        Wan, Naik and Sutton (2021), *Learning and Planning in Average-Reward Markov Decision
        Processes*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.DifferentialQLearning(alpha=0.1, eta=rl.sweep([0.125, 0.5, 2]))
        >>> rl.Study(rl.envs.AccessControl(), agent, seeds=10, steps=1000).runs
        30
    """

    eta: float = relative_step_size()

    def init(self, env: Environment, key: Array) -> DifferentialState:
        weights, visits, drawn = super().init(env, key)
        return DifferentialState(weights, visits, drawn, average_reward=jnp.zeros(()))

    def learn(
        self, env: Environment, state: DifferentialState, key: Array, step: Transition
    ) -> DifferentialState:
        state, rate = self.count_visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        legal, average = env.legal_actions(step.next_observation), state.average_reward
        value, reward = here.value(step.action), step.reward - average
        error = kernels.q_learning_error(value, reward, ~step.terminated, there.values, legal)
        weights, alpha = self.at_rate(state.weights, rate)
        weights = weights.add(here.active, step.action, alpha * error)
        return state._replace(weights=weights, average_reward=average + self.eta * rate * error)

    def diagnostics(self, state: DifferentialState) -> dict[str, Array]:
        return {"average_reward": state.average_reward}
