"""Learning from whole returns."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.episodic import EpisodicAgent
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.features import Active, Tabular
from jaxrl_tab.policies import FixedPolicy, Uniform
from jaxrl_tab.schedules import SampleAverage, Schedule
from jaxrl_tab.weights.episodic import EpisodicWeights, Sequel, Stepped, Weighted


class _MonteCarlo(EpisodicAgent, base=True):
    """`extra` holds the last episode that visited each entry, where first visits matter."""

    visits: str = fields.choice(
        "first", ("first", "every"), doc="Which visits in an episode count."
    )
    sampling: str = fields.choice(
        "weighted", ("weighted", "ordinary"), doc="The kind of importance sampling, off-policy."
    )

    @property
    def _off_policy(self) -> bool:
        return vars(self)["behavior"] is not None

    @property
    def _weighted(self) -> bool:
        return self._off_policy and self.sampling == "weighted"

    def validate(self) -> None:
        super().validate()
        averages = isinstance(self.features, Tabular) and isinstance(self.alpha, SampleAverage)
        if self._weighted and not averages:
            cause = "'weighted' is an average in a table; with alpha or features, use 'ordinary'"
            raise self.error("sampling", cause)

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        kind = Weighted if self._weighted else Stepped
        return EpisodicWeights.start(table, kind, self._off_policy)

    def init(self, env: Environment, key: Array) -> LinearState:
        space, columns = env.observation_space, 1 if self.predicts else env.num_actions
        recurring = self.visits == "first" and isinstance(space, Discrete)
        never = jnp.full((space.size, columns), -1, jnp.int32) if recurring else None  # type: ignore[union-attr]
        return self._with_own_extra(super().init(env, key), never)

    def begin_return(
        self, env: Environment, state: LinearState, step: Transition, ratio: Any
    ) -> LinearState:
        """Start a return from this step, weighted by `ratio`, if this visit counts."""
        counts: Any = True
        if state.extra is not None:
            entry = step.observation, self.column(step)
            counts = state.extra[entry] != step.clock.episode
            state = state._replace(extra=state.extra.at[entry].set(step.clock.episode))
        state, alpha = self.visit(state, step, counts)
        rule = (ratio,) if self._weighted else (ratio, alpha, False)
        return state._replace(
            weights=state.weights.visit(step.memo, self.column(step), counts, *rule)
        )


class MonteCarlo(LinearPrediction, _MonteCarlo):
    """Monte Carlo prediction, or direct utility estimation (Sutton and Barto, 5.1, 5.5 and 9.3)."""

    alpha: float | Schedule = schedules.scheduled(SampleAverage(), 0, doc="Step size.")

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state = self.begin_return(env, state, step, self.ratio(env, step))
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        reward = step.reward + jnp.where(step.truncated, step.discount * following.memo.value(), 0)
        ratio = self.behavior and self.ratio_at(env, step.next_observation, following)
        return self.extend(
            state, Sequel.of_step(reward, step.discount, step.last, ratio), following
        )


class MonteCarloControl(OffPolicyControl, _MonteCarlo):
    """Monte Carlo control (Sutton and Barto, sections 5.3, 5.4 and 5.7).

    For GLIE, give `policy` an ε that falls by episode. Off-policy, `policy` is the target.
    """

    alpha: float | Schedule = schedules.scheduled(SampleAverage(), 0, doc="Step size.")
    exploring_starts: bool = fields.flag(doc="Begin each episode from a random state and action.")

    def check(self, env: Environment) -> None:
        super().check(env)
        if isinstance(self.behavior, FixedPolicy):  # a target that learns may take any action
            target = self.policy if isinstance(self.policy, FixedPolicy) else Uniform()
            with naming("MonteCarloControl.behavior"):
                self.behavior.check_covers(target, env)

    def arrange(self, env: Environment) -> Environment:
        return env.starting_anywhere() if self.exploring_starts else env

    def act(
        self, env: Environment, state: LinearState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        first = self.unchecked(behavior=Uniform()) if self.exploring_starts else self
        return super(MonteCarloControl, first).act(env, state, key, observation, clock)

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state = self.begin_return(env, state, step, ratio=1.0)  # the first action is given
        under_way = self.unchecked(exploring_starts=False)
        following = under_way.act(env, state, key, step.next_observation, step.next_clock)
        target = self.target_probabilities(env, state, step, following.memo)
        rest = step.discount * kernels.expected_value(following.memo.values, target)
        reward = step.reward + jnp.where(step.truncated, rest, 0)
        chance = jnp.where(step.last, 1, following.probability)
        ratio = self.behavior and jnp.asarray(target)[following.action] / chance
        return self.extend(
            state, Sequel.of_step(reward, step.discount, step.last, ratio), following
        )
