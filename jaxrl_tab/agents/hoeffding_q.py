"""Q-learning that explores by upper confidence bounds."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.finite_horizon import (
    check_room,
    horizon_field,
    reward_scale,
    reward_scale_field,
    steps_left,
)
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition
from jaxrl_tab.policies import Greedy, Situation


class HoeffdingState(NamedTuple):
    """What `HoeffdingQLearning` has learned.

    Attributes:
        action_values: Its optimistic values, `[stage, state, action]`.
        visits: How often each was updated, `[stage, state, action]`.
        stage: The next step's place within the horizon, counted from 0.
        reward_scale: The unit of the bonus and of the first values.
    """

    action_values: Array
    visits: Array
    stage: Array
    reward_scale: Array


class HoeffdingQLearning(TabularAgent):
    """Q-learning with Hoeffding bonuses: greedy on a table of optimistic values for each stage.

    With a horizon of H steps, Q starts at H, and its n-th update is
    Q ← Q + (H + 1) / (H + n) · [R + γ min(H, max Q′) + `bonus` / √n − Q]. It keeps no model, so a
    step is cheap, but it needs more steps than `UCBVI`. The paper's proof takes a `bonus` of
    c√(H³ ln(SAT/δ)). Its `values` are those of the stage at which it has been in a state most.

    References:
        Jin, Allen-Zhu, Bubeck and Jordan (2018), *Is Q-learning Provably Efficient?*, Algorithm 1.
    """

    bonus: float = fields.number(1.0, 0, doc="The bonus in an action's first update.")
    horizon: int = horizon_field()
    reward_scale: float | None = reward_scale_field()

    def check(self, env: Environment) -> None:
        states, actions = self.shape(env)
        check_room(self, "horizon", "horizon × actions × states", self.horizon * actions * states)

    def init(self, env: Environment, key: Array) -> HoeffdingState:
        shape, scale = (self.horizon, *self.shape(env)), reward_scale(env, self.reward_scale)
        most = steps_left(env, self.horizon) * scale
        return HoeffdingState(
            jnp.full(shape, most, float), jnp.zeros(shape, jnp.int32), jnp.int32(0), scale
        )

    def act(
        self, env: Environment, state: HoeffdingState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        values = state.action_values[state.stage, observation]
        legal = env.legal_actions(observation)
        return Greedy().decide(key, Situation(observation, values, legal, clock))

    def learn(
        self, env: Environment, state: HoeffdingState, key: Array, step: Transition
    ) -> HoeffdingState:
        table, visits, stage, scale = state
        stages, entry = steps_left(env, self.horizon), (stage, step.observation, step.action)
        next_stage = jnp.where(stage + 1 < stages, stage + 1, 0)

        legal = env.legal_actions(step.next_observation)
        best = kernels.best_value(table[next_stage, step.next_observation], legal)
        next_value = jnp.where(next_stage > 0, jnp.minimum(best, stages * scale), 0)
        n = visits[entry].astype(float) + 1
        target = step.reward + step.discount * next_value + scale * self.bonus / jnp.sqrt(n)
        change = (stages + 1) / (stages + n) * (target - table[entry])

        # Below γ = 1 the stages go on through a cut-off, or the later ones would never be learned.
        starts_over = step.terminated | (step.truncated & (env.gamma == 1))
        next_stage = jnp.where(starts_over, 0, next_stage)
        return HoeffdingState(
            table.at[entry].add(change), visits.at[entry].add(1), next_stage, scale
        )

    def weights(self, state: HoeffdingState) -> Array:
        usual_stage = state.visits.sum(-1).argmax(0)
        return state.action_values[usual_stage, jnp.arange(len(usual_stage))]
