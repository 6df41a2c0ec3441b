"""What linear agents share, so that each one's file holds only its update."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import schedules
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition
from jaxrl_tab.features import Active, Features, Tabular
from jaxrl_tab.policies import EpsilonGreedy, FixedPolicy, Policy, Situation, as_policy, evaluated
from jaxrl_tab.schedules import PerFeature, Progress, Schedule
from jaxrl_tab.weights import Reading, Weights


class LinearState(NamedTuple):
    """`visits` exists only if a schedule or policy counts them. `extra` is the agent's own."""

    weights: Any
    visits: Weights | None = None
    drawn: Any = None
    extra: Any = None


class LinearAgent(Agent, base=True):
    """An agent whose estimate is linear in its features. A subclass writes `learn`.

    Each decision's `memo` is the `Reading` that it was made from.
    """

    alpha: float | Schedule = schedules.scheduled(PerFeature(0.1), 0, doc="Step size.")
    features: Features = fields.part(Tabular(), Features, doc="What the estimate is linear in.")
    policy: Policy = fields.part(EpsilonGreedy(), Policy, coerce=as_policy, doc="How it acts.")
    initial_value: float = fields.number(0.0, doc="First estimate, split among active features.")

    initial_weights: Any = fields.array(
        None, doc="First weights, in place of `initial_value`.", kw_only=True
    )

    def check(self, env: Environment) -> None:
        size, given = self.features.size(env), self.initial_weights
        shape = (size,) if self.predicts else (size, env.num_actions)
        if given is not None and given.shape != shape:
            raise self.error("initial_weights", f"must have shape {shape}; got {given.shape}")
        self.policy.check(env)

    def init(self, env: Environment, key: Array) -> LinearState:
        shape = self.features.size(env), 1 if self.predicts else env.num_actions
        drawn = self.features.draw(env, key)
        example = self._example(env, drawn)
        table = jnp.full(shape, self.initial_value / example.width, float)
        if self.initial_weights is not None:
            table = jnp.asarray(self.initial_weights, float).reshape(shape)
        visits = Weights(jnp.zeros(shape, jnp.int32)) if self.counts_visits else None
        if visits is not None and example.indices is None:
            raise self.error("features", "are dense, so visits cannot be counted for a schedule")
        weights = self._first_weights(table, example)
        return LinearState(weights, visits, drawn, self.first_extra(table, example))

    def _example(self, env: Environment, drawn: Any) -> Active:
        """The shapes of one observation's features."""

        def encoded() -> Active:
            return self.features.encode(env, env.reset(jax.random.key(0))[0], drawn)

        return encoded() if jax.config.jax_disable_jit else jax.eval_shape(encoded)

    def _first_weights(self, table: Array, example: Active) -> Any:
        """Apart from `hold`, so that a base can wrap it wherever that base stands among others."""
        return self.hold(table, example)

    def _with_own_extra(self, state: LinearState, extra: Any) -> LinearState:
        """For an `init` that needs the environment to make its `extra`."""
        if state.extra is not None:
            cause = "would be lost, as this kind of agent keeps its own in `extra`"
            raise self.error("first_extra", cause)
        return state._replace(extra=extra)

    def hold(self, table: Array, example: Active) -> Any:
        """The first weights, in the form that `learn` uses."""
        return Weights(table)

    def first_extra(self, table: Array, example: Active) -> Any:
        """Whatever else the agent carries from step to step, as it is at the start."""
        return None

    @property
    def counts_visits(self) -> bool:
        return schedules.counts_visits(self.alpha) or self.acting.counts_visits

    @property
    def acting(self) -> Policy:
        """The policy that chooses the actions."""
        return self.policy

    def act(
        self, env: Environment, state: LinearState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        reading = self.read(env, state, observation)
        situation = self.situation(env, state, observation, reading, clock)
        return self.acting.decide(key, situation)._replace(memo=reading)

    def situation(
        self,
        env: Environment,
        state: LinearState,
        observation: Array,
        reading: Reading,
        clock: Clock,
    ) -> Situation:
        """What a policy sees at an observation with this `reading`."""
        values, visits = reading.values, None
        if self.predicts:
            values = jnp.zeros(env.num_actions)
        elif state.visits is not None:
            visits = state.visits.read(reading.active).values / reading.active.width
        return Situation(observation, values, env.legal_actions(observation), clock, visits)

    def encode(self, env: Environment, state: LinearState, observation: Array) -> Active:
        """The features of an observation."""
        return self.features.encode(env, observation, state.drawn)

    def read(self, env: Environment, state: LinearState, observation: Array) -> Reading:
        """The features and values of an observation."""
        return state.weights.read(self.encode(env, state, observation))

    def visit(
        self, state: LinearState, step: Transition, counts: Any = True
    ) -> tuple[LinearState, Array]:
        """Count this step's visit, if it `counts`, and give its step size."""
        active, column, earlier = step.memo.active, self.column(step), None
        if state.visits is not None:
            earlier = state.visits.value(active, column) / active.width
            state = state._replace(visits=state.visits.add(active, column, counts))
        return state, schedules.current(self.alpha, Progress(step.clock, earlier, active.width))

    def column(self, step: Transition) -> Any:
        """The column of the weights that this step updates."""
        return 0 if self.predicts else step.action

    def values(self, env: Environment, state: LinearState, observation: Array) -> Array:
        values = self.read(env, state, observation).values
        return values[0] if self.predicts else values

    def weights(self, state: LinearState) -> Array:
        return state.weights.table[:, 0] if self.predicts else state.weights.table


class LinearControl(LinearAgent, base=True):
    """A linear agent that learns action values, and acts on them."""


class LinearPrediction(LinearAgent, base=True):
    """A linear agent that learns the state values of a fixed policy."""

    predicts: ClassVar[bool] = True

    policy: FixedPolicy = evaluated()

    behavior: FixedPolicy | None = fields.part(
        None,
        FixedPolicy,
        coerce=as_policy,
        doc="The policy that acts, if not `policy`.",
        kw_only=True,
    )

    def check(self, env: Environment) -> None:
        super().check(env)
        if self.behavior is not None:
            with naming(f"{type(self).__name__}.behavior"):
                self.behavior.check(env)
                self.behavior.check_covers(self.policy, env)

    @property
    def acting(self) -> FixedPolicy:
        return self.behavior or self.policy

    def target_policy(self) -> FixedPolicy:
        return self.policy

    def ratio(self, env: Environment, step: Transition) -> Any:
        """The importance ratio of this step's action: 1 on-policy."""
        return self.ratio_at(env, step.observation, Decision(step.action, step.probability))

    def ratio_at(self, env: Environment, observation: Array, decision: Decision) -> Any:
        """The importance ratio of a decision: 0 where, as in a terminal state, it had no chance."""
        if self.behavior is None:
            return 1.0
        legal = env.legal_actions(observation)
        legal = jnp.ones(env.num_actions, bool) if legal is None else legal
        target = jnp.asarray(self.policy.at(observation, legal))[decision.action]
        return target / jnp.where(decision.probability > 0, decision.probability, jnp.inf)
