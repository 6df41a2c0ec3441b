"""Agents that learn from the immediate reward alone (Sutton and Barto, 2018, chapter 2).

Given an environment with several states, they treat each as a bandit of its own.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import schedules
from jaxrl_tab.agents.declarations import step_size
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import Optimizer, at_rate, check_rate, optimized, optimizer_field
from jaxrl_tab.agents.policy_gradient import softmax_score
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.policies import Greedy, Situation, Softmax
from jaxrl_tab.schedules import Progress, SampleAverage, Schedule
from jaxrl_tab.weights import Weights


class ActionValueBandit(LinearControl):
    """The action-value method for bandits: Q(A) ← Q(A) + α[R − Q(A)].

    The `policy` makes it greedy, ε-greedy or UCB, and `initial_value` gives an optimistic start. By
    default Q is the sample average. A constant `alpha` suits arms whose means drift.

    References:
        Sutton and Barto (2018), sections 2.4 to 2.7.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.ActionValueBandit(policy=rl.policies.UCB(c=rl.sweep([1.0, 2.0])))
        >>> rl.Study(rl.envs.Bandit(), agent, seeds=2000, steps=1000).runs
        4000
    """

    alpha: float | Schedule = step_size(SampleAverage())

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        error = step.reward - step.memo.value(step.action)
        return state._replace(
            weights=state.weights.add(step.memo.active, step.action, alpha * error)
        )


class GradientBanditState(NamedTuple):
    """What `GradientBandit` has learned.

    Attributes:
        preferences: H, as weights by `[state, action]`.
        mean_reward: The baseline, `[state]`.
        visits: The steps taken from each state, `[state]`.
    """

    preferences: Weights
    mean_reward: Array
    visits: Array


class GradientBandit(TabularAgent):
    """The gradient bandit: H ← H + α(R − R̄)(1ₐ − π), where π is the softmax of the preferences H.

    It climbs the gradient of the expected reward, and estimates no action's value. With its
    baseline R̄, adding a constant to all rewards changes nothing.

    References:
        Sutton and Barto (2018), section 2.8.
    """

    alpha: float | Schedule = step_size(0.1)
    baseline: bool = fields.flag(True, doc="Compare each reward with the mean, itself included.")
    optimizer: Optimizer = optimizer_field()

    def validate(self) -> None:
        check_rate(self)

    def init(self, env: Environment, key: Array) -> GradientBanditState:
        states, actions = self.shape(env)
        preferences = optimized(self.optimizer, Weights(jnp.zeros((states, actions))), self.alpha)
        return GradientBanditState(preferences, jnp.zeros(states), jnp.zeros(states, jnp.int32))

    def act(
        self,
        env: Environment,
        state: GradientBanditState,
        key: Array,
        observation: Array,
        clock: Clock,
    ) -> Decision:
        preferences, legal = self.values(env, state, observation), env.legal_actions(observation)
        return Softmax().decide(key, Situation(observation, preferences, legal, clock))

    def learn(
        self, env: Environment, state: GradientBanditState, key: Array, step: Transition
    ) -> GradientBanditState:
        here = step.observation
        earlier, mean = state.visits[here], state.mean_reward[here]
        rate = schedules.current(self.alpha, Progress(step.clock, earlier))
        preferences, alpha = at_rate(self.optimizer, state.preferences, rate)
        drift = (step.reward - mean) / (earlier + 1)
        advantage = step.reward - (mean + drift if self.baseline else 0)
        score = softmax_score(self.values(env, state, here), step.action, env.legal_actions(here))
        return GradientBanditState(
            preferences.add_each(Active(jnp.atleast_1d(here)), alpha * advantage * score),
            state.mean_reward.at[here].add(drift),
            state.visits.at[here].add(1),
        )

    def weights(self, state: GradientBanditState) -> Array:
        return state.preferences.table


class Posterior(NamedTuple):
    """What `ThompsonSampling` has learned.

    Attributes:
        mean: The posterior mean of each arm's reward, `[state, action]`.
        pulls: How often each was pulled, `[state, action]`.
    """

    mean: Array
    pulls: Array


class ThompsonSampling(TabularAgent):
    """Thompson sampling: takes the best action in one draw from a normal posterior over the means.

    It explores as far as it is unsure, with no rate to tune. Use it on bandits whose rewards are
    roughly normal. The chance of an action has no closed form, so its decisions give NaN for it.

    References:
        Thompson (1933), *On the Likelihood that One Unknown Probability Exceeds Another in View of
        the Evidence of Two Samples*, whose rewards are binary.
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
