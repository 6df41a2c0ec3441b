"""What linear agents share, so that each one's file holds only its update."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import schedules
from jaxrl_tab.agents.declarations import acting_policy, behavior_policy, step_size
from jaxrl_tab.agents.optimizer import Optimizer, at_rate, check_rate, optimized, optimizer_field
from jaxrl_tab.agents.traces import trace_rule
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.per_seed import FIRST_WEIGHTS, one_table
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition, action_box
from jaxrl_tab.core.spaces import Box, Discrete
from jaxrl_tab.features import Active, Features, Tabular, as_vector
from jaxrl_tab.policies import EpsilonGreedy, FixedPolicy, Policy, Situation, evaluated
from jaxrl_tab.schedules import PerFeature, Progress, Schedule
from jaxrl_tab.weights import Reading, TracedWeights, Weights, with_traces


class LinearState(NamedTuple):
    """What a linear agent has learned.

    An agent that keeps more has a named tuple of its own, which begins with these three fields.

    Attributes:
        weights: The `[feature, action]` weights, in one of the forms of `rl.weights`.
        visits: A count for each weight, if a schedule or a policy needs them, or else `None`.
        drawn: What the features drew for this run, if anything.
    """

    weights: Any
    visits: Weights | None = None
    drawn: Any = None


class LinearAgent(Agent, base=True):
    """An agent whose estimate is linear in its features. A subclass writes only its update.

    Each decision's `memo` is the `rl.weights.Reading` that it was made from. Below, a `state` is a
    `LinearState`, or any named tuple that has its fields.
    """

    alpha: float | Schedule = step_size(PerFeature(0.1))
    features: Features = fields.part(Tabular(), Features, doc="What the estimate is linear in.")
    policy: Policy = acting_policy(EpsilonGreedy())
    initial_value: float = fields.number(
        0.0, doc="First estimate of a table or tiles. Other features' weights share it equally."
    )
    initial_weights: Any = fields.declare(FIRST_WEIGHTS, None, kw_only=True)
    optimizer: Optimizer = optimizer_field()

    has_trace: ClassVar[bool] = False
    """Whether its weights have an eligibility trace, which `mark` and `follow` need."""

    def validate(self) -> None:
        check_rate(self)

    def check(self, env: Environment) -> None:
        size, given = self.features.size(env), one_table(self.initial_weights)
        shape = (size,) if self.predicts else (size, env.num_actions)
        if given is not None and given.shape != shape:
            raise self.error("initial_weights", f"must have shape {shape}; got {given.shape}")
        self.policy.check(env)

    def init(self, env: Environment, key: Array) -> Any:
        shape = self.features.size(env), 1 if self.predicts else env.num_actions
        drawn = self.features.draw(env, key)
        example = self.example_features(env, drawn)
        table = jnp.full(shape, self.initial_value / example.width, float)
        if self.initial_weights is not None:
            table = jnp.asarray(one_table(self.initial_weights), float).reshape(shape)
        visits = Weights(jnp.zeros(shape, jnp.int32)) if self.counts_visits else None
        if visits is not None and example.indices is None:
            raise self.error("features", "are dense, so visits cannot be counted for a schedule")
        with naming(f"{type(self).__name__}.optimizer"):
            weights = optimized(
                self.optimizer, self.hold(table, example), self.alpha, example.width
            )
        return LinearState(weights, visits, drawn)

    def example_features(self, env: Environment, drawn: Any) -> Active:
        """The shapes of one observation's features, for an `init` that makes further weights.

        Args:
            env: The task.
            drawn: `state.drawn`.

        Returns:
            Features whose shapes are right, and whose values are not to be used.
        """

        def encoded() -> Active:
            return self.features.encode(env, env.reset(jax.random.key(0))[0], drawn)

        return encoded() if jax.config.jax_disable_jit else jax.eval_shape(encoded)

    def hold(self, table: Array, example: Active) -> Any:
        """Put the first weights in the form that the update uses. Override it for another form.

        Args:
            table: The first weights, `[feature, action]`.
            example: The shapes of one observation's features.

        Returns:
            `state.weights`, which must have `table` and `read`.
        """
        return with_traces(table, example) if self.has_trace else Weights(table)

    @property
    def counts_visits(self) -> bool:
        """Whether a schedule or a policy needs `state.visits`."""
        return schedules.counts_visits(self.alpha) or self.acting.counts_visits

    @property
    def acting(self) -> Policy:
        """The policy that chooses the actions."""
        return self.policy

    def act(
        self, env: Environment, state: Any, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        reading = self.read(env, state, observation)
        situation = self.situation(env, state, observation, reading, clock)
        return self.acting.decide(key, situation)._replace(memo=reading)

    def situation(
        self, env: Environment, state: Any, observation: Array, reading: Reading, clock: Clock
    ) -> Situation:
        """What a policy sees at an observation.

        Args:
            env: The task.
            state: The agent's state.
            observation: Where the agent is.
            reading: Its features and values there.
            clock: The run's progress.

        Returns:
            The argument of a policy's `probabilities` and `decide`.
        """
        values, visits = reading.values, None
        if self.predicts:
            values = jnp.zeros(env.num_actions)
        elif state.visits is not None:
            visits = state.visits.read(reading.active).values / reading.active.width
        return Situation(observation, values, env.legal_actions(observation), clock, visits)

    def encode(self, env: Environment, state: Any, observation: Array) -> Active:
        """The features of an observation, in the form that weights take.

        Args:
            env: The task.
            state: The agent's state.
            observation: Any observation.

        Returns:
            The indices of sparse features, or the vector of dense ones.
        """
        return self.features.encode(env, observation, state.drawn)

    def feature_vector(self, env: Environment, state: Any, observation: Array) -> Array:
        """The features of an observation written out in full, for a rule in plain linear algebra.

        Args:
            env: The task.
            state: The agent's state.
            observation: Any observation.

        Returns:
            x, `[feature]`, whether the features are sparse or dense.
        """
        return as_vector(self.encode(env, state, observation), self.features.size(env))

    def read(self, env: Environment, state: Any, observation: Array) -> Reading:
        """The features and the values of an observation.

        Args:
            env: The task.
            state: The agent's state.
            observation: Any observation.

        Returns:
            The features as `active`, and their `values` under the present weights.
        """
        return state.weights.read(self.encode(env, state, observation))

    def column(self, step: Transition) -> Any:
        """The column of the weights that a step updates.

        Args:
            step: The transition.

        Returns:
            Its action, or 0 for state values.
        """
        return 0 if self.predicts else step.action

    def visit(self, state: Any, step: Transition, counts: Any = True) -> tuple[Any, Array]:
        """Count a step's visit, and find its step size. Call it once in each update.

        Args:
            state: The agent's state.
            step: The transition.
            counts: A boolean scalar. Where it is false, the visit is not counted.

        Returns:
            The new state, and the scalar α to write in the update. With an optimizer that is 1, as
                in `at_rate`.
        """
        counted, rate = self.count_visit(state, step, counts)
        weights, alpha = self.at_rate(counted.weights, rate)
        return counted._replace(weights=weights), alpha

    def count_visit(self, state: Any, step: Transition, counts: Any = True) -> tuple[Any, Array]:
        """The first half of `visit`, for a rule that derives a second step size from `alpha`.

        Args:
            state: The agent's state.
            step: The transition.
            counts: As for `visit`.

        Returns:
            The state with this visit counted, and the value that `alpha` has now.
        """
        active, column, earlier = step.memo.active, self.column(step), None
        if state.visits is not None:
            earlier = state.visits.value(active, column) / active.width
            state = state._replace(visits=state.visits.add(active, column, counts))
        return state, schedules.current(self.alpha, Progress(step.clock, earlier, active.width))

    def at_rate(self, weights: Any, rate: Array) -> tuple[Any, Array]:
        """The second half of `visit`: hand a step size to the optimizer, if there is one.

        Args:
            weights: The weights that are about to change.
            rate: Their step size, a scalar.

        Returns:
            The weights, and the factor to write in their update. With no optimizer that is `rate`.
                With one it is 1, so that the update as written is the optimizer's direction.
        """
        return at_rate(self.optimizer, weights, rate)

    def mark(
        self, state: Any, step: Transition, size: Any = 1.0, trace: str = "accumulating"
    ) -> tuple[Any, Array]:
        """`visit`, and z ← z + `size` · x. Use it in place of `visit` if the agent `has_trace`.

        Args:
            state: The agent's state.
            step: The transition, whose features and action are marked.
            size: A scalar such as the importance ratio, or `[active]` for a step size for each.
            trace: `"accumulating"` adds; `"replacing"` sets the visited entries; `"clearing"` also
                sets the other actions' entries to 0.

        Returns:
            The new state, and the scalar α to write in the update. A step size that counts visits
                belongs to the visit, so it goes into the trace, and α is then 1.
        """
        if not isinstance(state.weights, TracedWeights):
            raise ConfigError(
                "`mark` needs weights with a trace; set has_trace = True in the class"
            )
        state, alpha = self.visit(state, step)
        if schedules.counts_visits(self.alpha):
            size, alpha = size * alpha, jnp.ones(())
        rule = trace_rule(trace, step.memo.active)
        weights = state.weights.mark(step.memo, self.column(step), rule, size)
        return state._replace(weights=weights), alpha

    def follow(
        self, state: Any, change: Array, decay: Array, following: Decision
    ) -> tuple[Any, Decision]:
        """w ← w + `change` · z, then z ← `decay` · z.

        Args:
            state: The agent's state.
            change: A scalar such as αδ, or `[feature]` for a step size for each.
            decay: A scalar, from `rl.agents.trace_decay`.
            following: The next decision.

        Returns:
            What `learn_and_act` returns: the new state, and `following` with its values up to date.
        """
        weights, reading = state.weights.follow(change, decay, following.memo)
        return state._replace(weights=weights), following._replace(memo=reading)

    def values(self, env: Environment, state: Any, observation: Array) -> Array:
        values = self.read(env, state, observation).values
        return values[0] if self.predicts else values

    def weights(self, state: Any) -> Array:
        return state.weights.table[:, 0] if self.predicts else state.weights.table


class LinearControl(LinearAgent, base=True):
    """The base of an agent that learns action values, linear in its features, and acts on them.

    A subclass writes `learn`, or `learn_and_act` if it needs the next action. It then works with
    any features, policy, step size and optimizer.

    Examples:
        >>> import jaxrl_tab as rl
        >>> class Myopic(rl.agents.LinearControl):
        ...     def learn(self, env, state, key, step):
        ...         state, alpha = self.visit(state, step)
        ...         error = step.reward - step.memo.value(step.action)
        ...         weights = state.weights.add(step.memo.active, step.action, alpha * error)
        ...         return state._replace(weights=weights)
        >>> Myopic(alpha=0.01, optimizer="adam").alpha
        0.01
    """


class LinearPrediction(LinearAgent, base=True):
    """The base of an agent that learns the state values of a fixed policy, linear in its features.

    A subclass writes `learn` or `learn_and_act`. Its weights have one column, numbered 0. To learn
    off-policy, it multiplies its update by `ratio`. Continuous actions will do, but only on-policy.
    """

    predicts: ClassVar[bool] = True
    action_spaces: ClassVar[tuple[type, ...]] = (Discrete, Box)

    policy: FixedPolicy = evaluated()
    behavior: FixedPolicy | None = behavior_policy(FixedPolicy)

    def check(self, env: Environment) -> None:
        if self.behavior is not None and action_box(env):
            raise self.error("behavior", "must be None, as actions are continuous")
        super().check(env)
        if self.behavior is not None:
            with naming(f"{type(self).__name__}.behavior"):
                self.behavior.check(env)
                self.behavior.check_covers(self.policy, env)

    @property
    def acting(self) -> FixedPolicy:
        return self.behavior or self.policy

    def act(
        self, env: Environment, state: Any, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        if not action_box(env):
            return super().act(env, state, key, observation, clock)
        reading = self.read(env, state, observation)
        return self.acting.decide_in(env, key, observation, clock)._replace(memo=reading)

    def target_policy(self) -> FixedPolicy:
        return self.policy

    def ratio(self, env: Environment, step: Transition) -> Any:
        """The importance ratio of a step's action, ρ.

        Args:
            env: The task.
            step: The transition.

        Returns:
            The action's chance under `policy` over that under `behavior`, or 1 on-policy.
        """
        return self.ratio_at(env, step.observation, Decision(step.action, step.probability))

    def ratio_at(self, env: Environment, observation: Array, decision: Decision) -> Any:
        """The importance ratio of any decision, such as the next one.

        Args:
            env: The task.
            observation: Where it was made.
            decision: The decision.

        Returns:
            As `ratio`. It is 0 where the action had no chance, as in a terminal state.
        """
        if self.behavior is None:
            return 1.0
        legal = env.legal_actions(observation)
        legal = jnp.ones(env.num_actions, bool) if legal is None else legal
        target = jnp.asarray(self.policy.at(observation, legal))[decision.action]
        return target / jnp.where(decision.probability > 0, decision.probability, jnp.inf)
