"""Adaptive dynamic programming: count what follows, and plan on the counts."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import acting_policy
from jaxrl_tab.agents.learned_model import LearnedModel
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition, model_or_none
from jaxrl_tab.policies import ExplorationFunction, FixedPolicy, Policy, Situation, evaluated

_MOST_OUTCOMES = 2**24
_LOOKUP_COST = 8  # of a successor's value, in entries of a dense model
_FEW_OUTCOMES = 3  # as on a slippery grid, whose actions share their successors


class _Room(NamedTuple):
    """The size and form of a `LearnedModel`."""

    slots: int
    actions: int
    states: int
    is_dense: bool

    @property
    def outcomes(self) -> int:
        return self.slots * self.actions * self.states


class ADPState(NamedTuple):
    """What an ADP agent has learned. A passive one does not tell actions apart, and so has one.

    Attributes:
        model: What has followed each state and action.
        values: The values under that model, `[action, state]`.
    """

    model: LearnedModel
    values: Array


class ADPAgent(TabularAgent, base=True):
    """An agent that acts on the values of a `LearnedModel`."""

    policy: Policy
    sweeps: int = fields.integer(
        10, 1, 10**5, static=True, doc="Backups of all states after a step."
    )
    successors: int | None = fields.integer(
        None,
        1,
        static=True,
        doc="The most next states of any state and action; None to ask the task's model.",
        kw_only=True,
    )

    def _room(self, env: Environment) -> _Room:
        """Of the true model it uses only the most outcomes that an action has, to size its own."""
        states, actions = self.shape(env)
        outcomes, model = self.successors, jax.eval_shape(model_or_none, env)
        if outcomes is None and model is not None:
            outcomes = model.probability.shape[2]
        slots = outcomes or states
        if self.predicts:
            slots, actions = slots * actions, 1
        is_wide = (outcomes or 0) > _FEW_OUTCOMES and slots * _LOOKUP_COST > states
        if is_wide and states * actions * states <= _MOST_OUTCOMES:
            return _Room(states, actions, states, is_dense=True)
        return _Room(min(slots, states), actions, states, is_dense=False)

    def check(self, env: Environment) -> None:
        if (size := self._room(env).outcomes) > _MOST_OUTCOMES:
            cause = f"its model would hold {size:,} outcomes; the limit is {_MOST_OUTCOMES:,}"
            raise self.error("env", f"{cause}. If an action has few next states, give `successors`")
        self.policy.check(env)

    def init(self, env: Environment, key: Array) -> ADPState:
        model = LearnedModel.empty(*self._room(env))
        return ADPState(model, jnp.zeros_like(model.mean_reward))

    def step_cost(self, env: Environment) -> float:
        return self.sweeps * self._room(env).outcomes

    def act(
        self, env: Environment, state: ADPState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        values, visits = (
            jnp.broadcast_to(table[:, observation].astype(float), env.num_actions)
            for table in (state.values, state.model.tries)
        )
        legal = env.legal_actions(observation)
        return self.policy.decide(key, Situation(observation, values, legal, clock, visits))


class PassiveADP(ADPAgent):
    """Passive ADP: learns where a fixed policy leads from each state, and solves for its values.

    It makes the most of each transition, at the cost of `sweeps` passes over all states in a step.
    Use it on small discrete tasks, as a bound on what `TD` could learn from the same steps.

    References:
        Russell and Norvig, *Artificial Intelligence: A Modern Approach*, on passive reinforcement
        learning.
    """

    predicts: ClassVar[bool] = True

    policy: FixedPolicy = evaluated()

    def learn(self, env: Environment, state: ADPState, key: Array, step: Transition) -> ADPState:
        model = state.model.observe(step, action=0)

        # V(s) ← r̄(s) + γ Σ P̂(s′ | s) V(s′)
        def sweep(_: Any, values: Array) -> Array:
            return model.backup(values[0], env.gamma)

        return ADPState(model, lax.fori_loop(0, self.sweeps, sweep, state.values))

    def weights(self, state: ADPState) -> Array:
        return state.values[0]

    def target_policy(self) -> FixedPolicy:
        return self.policy


class ActiveADP(ADPAgent):
    """Active ADP: learns a model of every action, and does value iteration on it.

    Use it on small discrete tasks where steps are scarce. With an `ExplorationFunction` it backs up
    optimistic values, so that it heads for what it has not tried. `Greedy`, `EpsilonGreedy` and
    `Uniform` give the greedy and the random agents.

    References:
        Russell and Norvig, *Artificial Intelligence: A Modern Approach*, on active reinforcement
        learning.

    Examples:
        >>> import jaxrl_tab as rl
        >>> policy = rl.policies.ExplorationFunction(optimistic_value=2.0, tries=5)
        >>> rl.agents.ActiveADP(policy).check(rl.envs.World4x3())
    """

    policy: Policy = acting_policy(ExplorationFunction())

    def learn(self, env: Environment, state: ADPState, key: Array, step: Transition) -> ADPState:
        model = state.model.observe(step, step.action)
        legal = jax.vmap(env.legal_actions, out_axes=1)(jnp.arange(self.shape(env)[0]))

        # Q(s, a) ← r̄(s, a) + γ Σ P̂(s′ | s, a) max f(Q(s′, ·), N(s′, ·))
        def sweep(_: Any, values: Array) -> Array:
            appraised = self.policy.appraise(values, model.tries)
            return model.backup(jax.vmap(kernels.best_value, 1)(appraised, legal), env.gamma)

        return ADPState(model, lax.fori_loop(0, self.sweeps, sweep, state.values))

    def weights(self, state: ADPState) -> Array:
        return state.values.T
