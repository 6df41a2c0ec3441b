"""Learning a softmax policy over linear preferences."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.traces import LambdaAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.policies import Softmax
from jaxrl_tab.schedules import PerFeature, Progress, Schedule
from jaxrl_tab.weights import HeldWeights, with_traces


class Critic(NamedTuple):
    """The state values, and γᵗ at step t of the episode."""

    weights: Any
    importance: Array


class ActorCritic(LinearControl, LambdaAgent):
    """Actor-critic with traces (Sutton and Barto, 2018, section 13.5).

    The weights are the preferences, `alpha` is their step size, and `extra` is the critic.
    """

    policy: Any = fields.declare(fields.Spec(), Softmax(), init=False, repr=False)
    lam: float = fields.number(0.0, 0, 1, doc="Trace decay of both actor and critic, λ.")
    critic_alpha: float | Schedule = schedules.scheduled(
        PerFeature(0.1), 0, doc="Step size of the state values."
    )
    discounted: bool = fields.flag(
        True, doc="Whether step t of an episode counts γᵗ. Never so where there is no time limit."
    )

    def validate(self) -> None:
        super().validate()
        for name in ("alpha", "critic_alpha"):
            if schedules.counts_visits(getattr(self, name)):
                raise self.error(name, "cannot count visits, as every action is updated at once")

    def first_extra(self, table: Array, example: Active) -> Critic:
        values = jnp.full((len(table), 1), self.initial_value / example.width, float)
        return Critic(self.hold(values, example), jnp.ones(()))

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        (state, alpha), (critic, importance) = self.visit(state, step), state.extra
        here = critic.read(step.memo.active)
        there = critic.read(self.encode(env, state, step.next_observation))
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())

        # ∇ ln π(a|s) is x in the column of a, less π(b|s) x in the column of each b.
        chances = kernels.softmax(step.memo.values, legal=env.legal_actions(step.observation))
        score = jax.nn.one_hot(step.action, env.num_actions, dtype=float) - chances
        beta = schedules.current(self.critic_alpha, Progress(step.clock, None, here.active.width))
        actor = state.weights.spread(step.memo, importance * score, alpha * error, self.decay(step))
        critic = critic.spread(here, jnp.ones(1), beta * error, self.decay(step))

        if self.discounted and env.max_episode_steps is not None:
            importance = jnp.where(step.last, 1, importance * step.discount)
        return state._replace(weights=actor, extra=Critic(critic, importance))

    def values(self, env: Environment, state: LinearState, observation: Array) -> Array:
        """The preferences, shifted so that the largest equals the critic's value."""
        reading = self.read(env, state, observation)
        best = kernels.best_value(reading.values, env.legal_actions(observation))
        return reading.values - best + state.extra.weights.read(reading.active).value()


class Reinforce(ActorCritic):
    """REINFORCE (Sutton and Barto, 2018, sections 13.3 and 13.4); `critic_alpha=0` has no baseline.

    While the weights are held still, G − V is the discounted sum of the TD errors that follow. So
    this is actor-critic at λ = 1 whose changes wait for the episode's end, and it stores no steps.
    """

    lam: Any = fields.declare(fields.Spec(static=True), 1.0, init=False, repr=False)

    def check(self, env: Environment) -> None:
        super().check(env)
        if env.max_episode_steps is None:
            raise env.error(
                "max_episode_steps", "must be set, as Reinforce learns between episodes"
            )

    def hold(self, table: Array, example: Active) -> HeldWeights:
        return HeldWeights.start(with_traces(table, example))

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state = super().learn(env, state, key, step)
        critic = state.extra._replace(weights=state.extra.weights.released(step.last))
        return state._replace(weights=state.weights.released(step.last), extra=critic)
