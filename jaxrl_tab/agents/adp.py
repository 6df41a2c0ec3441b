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

    def _model_shape(self, env: Environment) -> tuple[int, int, int]:
        """Of the true model it uses only the most outcomes that an action has, to size its own."""
        states, actions = self.shape(env)
        model = jax.eval_shape(model_or_none, env)
        outcomes = states if model is None else model.probability.shape[2]
        if self.predicts:
            outcomes, actions = outcomes * actions, 1
        return min(outcomes, states), actions, states

    def check(self, env: Environment) -> None:
        outcomes, actions, states = self._model_shape(env)
        if (size := outcomes * actions * states) > _MOST_OUTCOMES:
            cause = f"its model would hold {size:,} outcomes; the limit is {_MOST_OUTCOMES:,}"
            raise self.error("env", cause)
        self.policy.check(env)

    def init(self, env: Environment, key: Array) -> ADPState:
        model = LearnedModel.empty(*self._model_shape(env))
        return ADPState(model, jnp.zeros_like(model.mean_reward))

    def step_cost(self, env: Environment) -> float:
        outcomes, actions, states = self._model_shape(env)
        return self.sweeps * outcomes * actions * states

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
