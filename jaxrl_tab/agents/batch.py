"""Batch methods: keep the transitions, and fit action values to all of them at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import fixed
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import when
from jaxrl_tab.core.protocols import Clock, Environment, Transition
from jaxrl_tab.features import Active, Features
from jaxrl_tab.policies import Greedy, Policy, Situation, Uniform, as_policy
from jaxrl_tab.weights import Weights
from jaxrl_tab.weights.fitting import Log, Progress, settled, solver
from jaxrl_tab.weights.rows import Rows

MOST_FEATURES_KEPT = 2**20  # numbers. A longer log is encoded again in each pass
_MOST_IN_A_SYSTEM = 2**22  # numbers, in each run of a study


def _iterations(default: int) -> Any:
    return fields.integer(default, 1, doc="The most iterations in a fit.")


def _tolerance(default: float) -> Any:
    return fields.number(default, 0, doc="A fit ends when no value changes by this share.")


class Samples(NamedTuple):
    """The fields of a transition that a fit reads, each over `[step]`, and any features kept."""

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    discount: Array
    active: Active | None = None
    next_active: Active | None = None

    @classmethod
    def of(cls, step: Any) -> Samples:
        """Those fields of a transition, or of a log."""
        return cls(step.observation, step.action, step.reward, step.next_observation, step.discount)


class BatchState(NamedTuple):
    """What a batch agent has gathered and fitted.

    Attributes:
        weights: The `[feature, action]` weights from the latest fit.
        visits: A count for each weight, if the behavior needs them, or else `None`.
        drawn: What the features drew for this run, if anything.
        first: The `[feature, action]` weights that every fit starts from.
        samples: The latest `capacity` transitions. A new one replaces the oldest.
        iterations: How many the latest fit took.
        converged: Whether its values stopped changing.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    first: Array
    samples: Samples
    iterations: Array
    converged: Array


class BatchAgent(LinearAgent, base=True):
    """An agent that gathers by `behavior`, and every `period` steps fits all that it holds afresh.

    A subclass writes `fit`, which `rl.offline` also calls. There the weights are one vector, with a
    block for each action, and φ(s, a) has the features of s in the block of a.
    """

    alpha: Any = fixed(None)
    optimizer: None = fixed(None)
    policy: Policy = fields.part(
        Greedy(), Policy, coerce=as_policy, doc="The policy whose action values are fitted."
    )
    behavior: Policy = fields.part(
        Uniform(), Policy, coerce=as_policy, doc="The policy that gathers.", kw_only=True
    )
    period: int = fields.integer(500, 1, doc="Steps from one fit to the next.")
    capacity: int = fields.integer(
        10_000, 1, 2**24, static=True, doc="How many of the latest transitions it keeps."
    )
    regularization: float = fields.number(
        1e-6, 0, doc="The pull towards the first weights: this times I is added to the system."
    )
    iterations: int = _iterations(20)
    tolerance: float = _tolerance(1e-4)

    def validate(self) -> None:
        if self.policy.counts_visits:
            raise self.error("policy", "needs visit counts, which a log does not hold")

    def check(self, env: Environment) -> None:
        super().check(env)
        self.behavior.check(env)
        if (size := self.system_size(env)) > _MOST_IN_A_SYSTEM:
            cause = f"give a system of {size:,} numbers, and a run's limit is {_MOST_IN_A_SYSTEM:,}"
            raise self.error("features", f"{cause}; use fewer, or fit a log with rl.offline")

    @property
    def acting(self) -> Policy:
        return self.behavior

    def init(self, env: Environment, key: Array) -> BatchState:
        weights, visits, drawn = super().init(env, key)
        observation = jnp.asarray(env.reset(jax.random.key(0))[0])
        row = Samples(observation, jnp.int32(0), jnp.zeros(()), observation, jnp.zeros(()))
        # Unused places hold a real observation, so that their features are finite.
        samples = jax.tree.map(lambda x: jnp.broadcast_to(x, (self.capacity, *x.shape)), row)
        return BatchState(
            weights, visits, drawn, weights.table, samples, jnp.int32(0), jnp.bool(False)
        )

    def learn(
        self, env: Environment, state: BatchState, key: Array, step: Transition
    ) -> BatchState:
        def kept(column: Array, entry: Array) -> Array:
            return column.at[step.clock.step % self.capacity].set(jnp.asarray(entry, column.dtype))

        samples, steps = jax.tree.map(kept, state.samples, Samples.of(step)), step.clock.step + 1
        log = Log(samples, jnp.minimum(steps, self.capacity))
        table, iterations, converged = when(
            steps % self.period == 0,
            lambda: self.fitted(env, state.drawn, state.first, log, step.next_clock),
            Progress(state.weights.table, state.iterations, state.converged),
        )
        visits = state.visits and state.visits.add(step.memo.active, step.action, 1)
        return BatchState(
            Weights(table), visits, state.drawn, state.first, samples, iterations, converged
        )

    def fitted(
        self, env: Environment, drawn: Any, first: Array, log: Log, clock: Clock
    ) -> Progress:
        """`fit`, from and to `[feature, action]` weights.

        Args:
            env: The task.
            drawn: What the features drew.
            first: The weights to start from.
            log: The transitions.
            clock: What a schedule in `policy` reads.

        Returns:
            The fitted weights, the iterations that they took, and whether they converged.
        """
        terms = Terms(self, env, drawn, clock)
        fit = self.fit(
            terms, log._replace(columns=terms.with_features(log.columns)), first.T.ravel()
        )
        return fit._replace(weights=fit.weights.reshape(env.num_actions, -1).T)

    def fit(self, terms: Terms, log: Log, first: Array) -> Progress:
        """Fit action values to a log.

        Args:
            terms: The features and the TD errors of logged steps.
            log: The transitions.
            first: The vector of weights to start from.

        Returns:
            The fitted vector, the iterations that it took, and whether it converged.
        """
        raise NotImplementedError

    def system_size(self, env: Environment) -> int:
        """The size of the linear system that `fit` builds.

        Args:
            env: The task.

        Returns:
            How many numbers its matrix holds.
        """
        raise NotImplementedError

    def step_cost(self, env: Environment) -> float:
        return self.system_size(env)

    def diagnostics(self, state: BatchState) -> dict[str, Array]:
        return {"fit_iterations": state.iterations, "fit_converged": state.converged}


class Terms(NamedTuple):
    """What an agent's features and policy make of some logged steps."""

    agent: BatchAgent
    env: Environment
    drawn: Any
    clock: Clock

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of features and of actions."""
        return self.agent.features.size(self.env), self.env.num_actions

    def with_features(self, samples: Samples) -> Samples:
        """A whole log with its features, if they are few enough to keep through a fit."""
        width = shapes_of_features(self.env, self.agent.features).width
        if 2 * width * len(samples.action) > MOST_FEATURES_KEPT:
            return samples
        here, there = self._encoded(samples.observation), self._encoded(samples.next_observation)
        return samples._replace(active=here, next_active=there)

    def x(self, steps: Samples) -> Rows:
        """The features of each step's observation."""
        return Rows.of(steps.active or self._encoded(steps.observation))

    def phi(self, steps: Samples) -> Rows:
        """φ(S, A)."""
        return self.x(steps).for_action(steps.action, *self.shape)

    def errors(self, steps: Samples, weights: Array) -> Array:
        """The TD errors of these `weights`, δ = R + γ Σ π(a) Q(S′, a) − Q(S, A)."""
        _, values, chances = self._onward(steps, weights)
        next_value = jax.vmap(kernels.expected_value)(values, chances)
        return steps.reward + steps.discount * next_value - self.phi(steps).dot(weights)

    def differences(self, steps: Samples, weights: Array) -> Rows:
        """φ − γφ′, where φ′ = Σ π(a) φ(S′, a), for the policy that these `weights` give."""
        there, _, chances = self._onward(steps, weights)
        next_phi = Rows.of(there).for_policy(steps.discount[:, None] * chances, self.shape[0])
        return self.phi(steps).minus(next_phi)

    def squares(self, log: Log) -> Array:
        """Σφ² for each weight, which is 0 for one that the log never touches."""

        def add(squares: Array, steps: Samples, counted: Array) -> Array:
            return self.phi(steps).squared().added_to(squares, counted)

        return log.sum(add, jnp.zeros(self.shape[0] * self.shape[1]))

    def _onward(self, steps: Samples, weights: Array) -> tuple[Active, Array, Array]:
        """The features, the action values and π at each S′. After a termination, π is all 0."""
        table = Weights(weights.reshape(self.env.num_actions, -1).T)

        def at(observation: Array, active: Active, discount: Array) -> tuple[Array, Array]:
            values, legal = table.read(active).values, self.env.legal_actions(observation)
            situation = Situation(observation, values, legal, self.clock)
            return values, jnp.where(discount > 0, self.agent.policy.probabilities(situation), 0)

        there = steps.next_active or self._encoded(steps.next_observation)
        return there, *jax.vmap(at)(steps.next_observation, there, steps.discount)

    def _encoded(self, observations: Array) -> Active:
        return jax.vmap(lambda at: self.agent.features.encode(self.env, at, self.drawn))(
            observations
        )


class LSPI(BatchAgent):
    """Least-squares policy iteration: w = A⁻¹Σφr, with A = Σφ(φ − γφ′)ᵀ and φ′ greedy, repeated.

    It gathers by `behavior`, and every `period` steps fits all the transitions that it holds. It
    has no step size and needs few iterations, but each takes time in proportion to the cube of the
    number of weights. With features, it may cycle among policies, as `fit_converged` will show.
    With a fixed `policy` it is LSTDQ. For a log that you already have, see `rl.offline.lspi`.

    References:
        Lagoudakis and Parr (2003), *Least-Squares Policy Iteration*.
    """

    def system_size(self, env: Environment) -> int:
        return (self.features.size(env) * env.num_actions) ** 2

    def fit(self, terms: Terms, log: Log, first: Array) -> Progress:
        size, squares = len(first), terms.squares(log)

        # With δ as the TD error, Σφr = Aw + Σφδ. So the new weights are w + A⁻¹Σφδ.
        def change(weights: Array) -> Array:
            def add(sums: tuple[Array, Array], steps: Samples, counted: Array) -> Any:
                phi, differences = terms.phi(steps), terms.differences(steps, weights)
                delta = steps.reward - differences.dot(weights)
                matrix = phi.times(counted).outer_added_to(sums[0], differences)
                return matrix, phi.added_to(sums[1], counted * delta)

            matrix, errors = log.sum(add, (jnp.zeros((size, size)), jnp.zeros(size)))
            solve = solver(matrix, squares, self.regularization)
            return solve(errors + self.regularization * (first - weights))

        return settled(change, first, log, terms.phi, self.iterations, self.tolerance)


class FittedQIteration(BatchAgent):
    """Fitted Q iteration: regress R + γ max Q(S′, ·) on φ(S, A) by least squares, repeatedly.

    It gathers by `behavior`, and every `period` steps fits all the transitions that it holds. An
    iteration looks one step further ahead, so it needs many more than `LSPI`. But it factors its
    system only once, and a table needs none, so it suits many more weights. With features it may
    diverge. With a fixed `policy` it is fitted Q evaluation. For a log that you already have, see
    `rl.offline.fitted_q_iteration`.

    References:
        Ernst, Geurts and Wehenkel (2005), *Tree-Based Batch Mode Reinforcement Learning*, here with
        linear regression.
    """

    iterations: int = _iterations(200)
    tolerance: float = _tolerance(1e-5)

    def system_size(self, env: Environment) -> int:
        size = self.features.size(env)
        return env.num_actions * size * (1 if self._is_diagonal(env) else size)

    def fit(self, terms: Terms, log: Log, first: Array) -> Progress:
        size, (features, actions) = len(first), terms.shape

        def add_products(blocks: Array, steps: Samples, counted: Array) -> Array:
            return terms.phi(steps).times(counted).outer_added_to(blocks, terms.x(steps))

        # Σφφᵀ has a block for each action, and zeros elsewhere.
        matrix = squares = terms.squares(log)
        if not self._is_diagonal(terms.env):
            blocks = log.sum(add_products, jnp.zeros((size, features)))
            matrix = blocks.reshape(actions, features, features)
        solve = solver(matrix, squares, self.regularization)

        # With δ as the TD error, a target is φᵀw + δ. So the regression gives w + (Σφφᵀ)⁻¹Σφδ.
        def change(weights: Array) -> Array:
            def add(errors: Array, steps: Samples, counted: Array) -> Array:
                return terms.phi(steps).added_to(errors, counted * terms.errors(steps, weights))

            return solve(log.sum(add, jnp.zeros(size)) + self.regularization * (first - weights))

        return settled(change, first, log, terms.phi, self.iterations, self.tolerance)

    def _is_diagonal(self, env: Environment) -> bool:
        """Whether one feature is active at a time, as in a table."""
        return shapes_of_features(env, self.features).width == 1


def shapes_of_features(env: Environment, features: Features) -> Active:
    """The shapes of one observation's features, before any run has drawn them."""

    def encoded() -> Active:
        own = env.draw(jax.random.key(0))
        drawn = features.draw(own, jax.random.key(0))
        return features.encode(own, own.reset(jax.random.key(0))[0], drawn)

    return encoded() if jax.config.jax_disable_jit else jax.eval_shape(encoded)
