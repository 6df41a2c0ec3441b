"""What agents that explore over a finite horizon share.

A *stage* is a step's place within the horizon of H steps, counted from 0. Tables have room for the
agent's static `horizon`, of which they use the first H stages, so a time limit can be swept.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.agents.learned_model import LearnedModel
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import changed_when
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition, model_or_none
from jaxrl_tab.policies import Greedy, Situation

MOST_ENTRIES = 2**24


def horizon_field() -> Any:
    """Declare `horizon`."""
    doc = "The most steps that it looks ahead. At γ = 1, a shorter time limit takes its place."
    return fields.integer(64, 1, static=True, doc=doc, kw_only=True)


def reward_scale_field() -> Any:
    """Declare `reward_scale`."""
    doc = "The unit of its other numbers. By default the task's largest reward, and at least 1."
    return fields.number(None, above=0, doc=doc, kw_only=True)


def reward_scale(env: Environment, given: float | None) -> Array:
    """The scale that was given, or else the largest reward in the task's model, and at least 1."""
    if given is not None:
        return jnp.asarray(given, float)
    if (model := model_or_none(env)) is None:
        return jnp.ones(())
    return jnp.where(model.probability > 0, model.reward, 0).max(initial=1)


def steps_left(env: Environment, horizon: int, elapsed: Any = 0) -> Array:
    """How many more steps count after `elapsed` of an episode, up to `horizon`. At 0, this is H.

    Below γ = 1 the discount is the task's horizon, and its time limit is only a cut-off.
    """
    if env.max_episode_steps is None:
        return jnp.int32(horizon)
    limited = jnp.minimum(env.max_episode_steps - elapsed, horizon)
    return jnp.where(env.gamma == 1, limited, horizon).astype(jnp.int32)


def check_room(agent: Agent, field: str, what: str, entries: int) -> None:
    """Refuse a table that is too large for each run to have its own."""
    if entries > MOST_ENTRIES:
        raise agent.error(field, f"{what} is {entries:,}; the limit is {MOST_ENTRIES:,}")


class PlanningState(NamedTuple):
    """What an agent that plans once an episode has learned.

    Attributes:
        model: What has followed each state and action, at any stage.
        action_values: The present plan, `[stage, action, state]`. Before the first, it holds the
            most that H steps could earn.
        elapsed: How many steps this episode has had.
        reward_scale: The unit of the agent's priors and bonuses.
        drawn: What its features drew for this run, if anything.
    """

    model: LearnedModel
    action_values: Array
    elapsed: Array
    reward_scale: Array
    drawn: Any = None


class PlanningAgent(TabularAgent, base=True):
    """An agent that counts what happens, and is greedy on a plan that it makes for each episode.

    A subclass writes `plan`. In an episode that outlasts `horizon`, it plans again after every so
    many steps, and follows the plan's first stage until the time limit comes within reach.
    """

    horizon: int = horizon_field()
    reward_scale: float | None = reward_scale_field()

    def plan(self, env: Environment, state: PlanningState, key: Array) -> Array:
        """The action values to act on, `[stage, action, state]`."""
        raise NotImplementedError

    def solve_backwards(
        self, env: Environment, state: PlanningState, backup: Callable[..., Array]
    ) -> Array:
        """Q_h ← `backup`(h, V_{h+1}, Q_h) for h = H − 1, ..., 0, where V is max Q and V_H = 0."""
        states, stages = self.shape(env)[0], steps_left(env, self.horizon)
        legal = jax.vmap(env.legal_actions, out_axes=1)(jnp.arange(states))

        def one_stage(done: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            (table, next_values), stage = now, stages - 1 - done
            action_values = backup(stage, next_values, table[stage])
            values = jax.vmap(kernels.best_value, 1)(action_values, legal)
            return table.at[stage].set(action_values), values

        first = state.action_values, jnp.zeros(states)
        return lax.fori_loop(jnp.int32(0), stages, one_stage, first)[0]

    def _model_shape(self, env: Environment) -> tuple[int, int, int]:
        """It sizes its own model by the most outcomes that an action has in the true one."""
        states, actions = self.shape(env)
        model = jax.eval_shape(lambda env: model_or_none(env.draw(jax.random.key(0))), env)
        return states if model is None else min(model.probability.shape[2], states), actions, states

    def check(self, env: Environment) -> None:
        outcomes, actions, states = self._model_shape(env)
        check_room(self, "env", "outcomes × actions × states", outcomes * actions * states)
        check_room(self, "horizon", "horizon × actions × states", self.horizon * actions * states)

    def step_cost(self, env: Environment) -> float:
        outcomes, actions, states = self._model_shape(env)
        return outcomes * actions * states  # a plan backs up all states once for each step

    def init(self, env: Environment, key: Array) -> PlanningState:
        model = LearnedModel.empty(*self._model_shape(env), is_dense=False)
        scale = reward_scale(env, self.reward_scale)
        most = steps_left(env, self.horizon) * scale
        action_values = jnp.full((self.horizon, *model.tries.shape), most, float)
        return PlanningState(model, action_values, jnp.int32(0), scale)

    def begin_episode(
        self, env: Environment, state: PlanningState, key: Array, clock: Clock
    ) -> PlanningState:
        return state._replace(action_values=self.plan(env, state, key), elapsed=jnp.int32(0))

    def act(
        self, env: Environment, state: PlanningState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        stage = steps_left(env, self.horizon) - steps_left(env, self.horizon, state.elapsed)
        values, legal = state.action_values[stage, :, observation], env.legal_actions(observation)
        return Greedy().decide(key, Situation(observation, values, legal, clock))

    def learn(
        self, env: Environment, state: PlanningState, key: Array, step: Transition
    ) -> PlanningState:
        def plan_again(state: PlanningState) -> PlanningState:
            return state._replace(action_values=self.plan(env, state, key))

        model, elapsed = state.model.observe(step, step.action), state.elapsed + 1
        is_spent = ~step.last & (elapsed % self.horizon == 0)
        return changed_when(is_spent, plan_again, state._replace(model=model, elapsed=elapsed))

    def weights(self, state: PlanningState) -> Array:
        return state.action_values[0].T
