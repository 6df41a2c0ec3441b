"""Agents that learn from the immediate reward alone (Sutton and Barto, 2018, chapter 2).

Given an environment with several states, they treat each as a bandit of its own.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition
from jaxrl_tab.policies import Greedy, Situation, Softmax
from jaxrl_tab.schedules import Progress, SampleAverage, Schedule


class ActionValueBandit(LinearControl):
    """Q(a) ← Q(a) + α(R − Q(a)). The `policy` makes it greedy, ε-greedy or UCB."""

    alpha: float | Schedule = schedules.scheduled(SampleAverage(), 0, doc="Step size.")

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        error = step.reward - step.memo.value(step.action)
        return state._replace(
            weights=state.weights.add(step.memo.active, step.action, alpha * error)
        )


class Preferences(NamedTuple):
    """By state: each action's preference, the mean reward, and the visits."""

    table: Array
    mean_reward: Array
    visits: Array


class GradientBandit(TabularAgent):
    """A softmax over preferences that climb the gradient of the reward (section 2.8)."""

    alpha: float | Schedule = schedules.scheduled(0.1, 0, doc="Step size.")
    baseline: bool = fields.flag(True, doc="Compare each reward with the mean, itself included.")

    def init(self, env: Environment, key: Array) -> Preferences:
        shape = self.shape(env)
        return Preferences(jnp.zeros(shape), jnp.zeros(shape[0]), jnp.zeros(shape[0], jnp.int32))

    def act(
        self, env: Environment, state: Preferences, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        preferences, legal = self.values(env, state, observation), env.legal_actions(observation)
        decision = Softmax().decide(key, Situation(observation, preferences, legal, clock))
        return decision._replace(memo=kernels.softmax(preferences, legal=legal))

    def learn(
        self, env: Environment, state: Preferences, key: Array, step: Transition
    ) -> Preferences:
        here = step.observation
        earlier, mean = state.visits[here], state.mean_reward[here]
        drift = (step.reward - mean) / (earlier + 1)
        advantage = step.reward - (mean + drift if self.baseline else 0)
        score = jax.nn.one_hot(step.action, env.num_actions, dtype=float) - step.memo
        alpha = schedules.current(self.alpha, Progress(step.clock, earlier))
        return Preferences(
            state.table.at[here].add(alpha * advantage * score),
            state.mean_reward.at[here].add(drift),
            state.visits.at[here].add(1),
        )

    def weights(self, state: Preferences) -> Array:
        return state.table


class Posterior(NamedTuple):
    """By state and action: the posterior mean, and the pulls."""

    mean: Array
    pulls: Array


class ThompsonSampling(TabularAgent):
    """Takes the best action in one draw from a normal posterior over the means (Thompson, 1933).

    The chance of an action has no closed form, so its decisions give NaN for it.
    """

    prior_mean: float = fields.number(0.0, doc="Mean of the prior on each arm's mean.")
    prior_std: float = fields.number(1.0, above=0, doc="Standard deviation of that prior.")
    noise: float = fields.number(1.0, above=0, doc="Assumed standard deviation of a reward.")

    def init(self, env: Environment, key: Array) -> Posterior:
        shape = self.shape(env)
        return Posterior(jnp.full(shape, self.prior_mean, float), jnp.zeros(shape, jnp.int32))

    def act(
        self, env: Environment, state: Posterior, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        mean, pulls = state.mean[observation], state.pulls[observation]
        evidence = pulls + (self.noise / self.prior_std) ** 2
        draw_key, tie_key = jax.random.split(key)
        draws = mean + self.noise / jnp.sqrt(evidence) * jax.random.normal(draw_key, mean.shape)
        situation = Situation(observation, draws, env.legal_actions(observation), clock)
        unknown: Any = np.array(np.nan, mean.dtype)  # a constant, which `jax_debug_nans` lets pass
        return Decision(Greedy().decide(tie_key, situation).action, unknown, (mean, evidence))

    def learn(self, env: Environment, state: Posterior, key: Array, step: Transition) -> Posterior:
        mean, evidence = (by_action[step.action] for by_action in step.memo)
        pair, change = (step.observation, step.action), (step.reward - mean) / (evidence + 1)
        return Posterior(state.mean.at[pair].add(change), state.pulls.at[pair].add(1))

    def weights(self, state: Posterior) -> Array:
        return state.mean
