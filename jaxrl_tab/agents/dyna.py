"""Learning from a remembered model."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearControl
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import changed_when
from jaxrl_tab.core.protocols import Environment, Transition, state_count
from jaxrl_tab.features import Active
from jaxrl_tab.weights import Weights


class Outcome(NamedTuple):
    """What followed a state and action.

    Attributes:
        pair: The two as one number: state · actions + action.
        reward: The reward.
        discount: γ, or 0 on termination.
        next_state: The successor.
    """

    pair: Array
    reward: Array
    discount: Array
    next_state: Array

    @classmethod
    def of(cls, env: Environment, step: Transition) -> Outcome:
        pair = step.observation * env.num_actions + step.action
        return cls(pair, step.reward, step.discount, step.next_observation)


class Memory(NamedTuple):
    """A model that remembers the latest outcome of each state and action.

    Attributes:
        outcomes: An `Outcome` of `[pair]` arrays, in the order in which the pairs were first tried.
        places: Where each pair stands in those, counted from 1, or 0 if it is untried.
        tried: How many pairs have been.
    """

    outcomes: Outcome
    places: Array
    tried: Array

    @classmethod
    def empty(cls, pairs: int) -> Memory:
        whole, real = jnp.zeros(pairs, jnp.int32), jnp.zeros(pairs)
        return cls(Outcome(whole, real, real, whole), whole, jnp.int32(0))

    def noting(self, outcome: Outcome) -> Memory:
        place = self.places[outcome.pair]
        place = jnp.where(place > 0, place, self.tried + 1)
        outcomes = jax.tree.map(
            lambda old, new: old.at[place - 1].set(jnp.asarray(new, old.dtype)),
            self.outcomes,
            outcome,
        )
        return Memory(
            outcomes, self.places.at[outcome.pair].set(place), jnp.maximum(self.tried, place)
        )

    def recall(self, place: Array) -> Outcome:
        """The outcome at a place below `tried`, counted from 0."""
        return jax.tree.map(lambda column: column[place], self.outcomes)


def replayed(
    agent: LinearControl, env: Environment, state: Any, seen: Outcome
) -> tuple[Active, Array, Array]:
    """An outcome's features and action, and Q-learning's error: R + γ max Q(S′, ·) − Q(S, A)."""
    origin, action = jnp.divmod(seen.pair, env.num_actions)
    here, there = agent.read(env, state, origin), agent.read(env, state, seen.next_state)
    value, legal = here.value(action), env.legal_actions(seen.next_state)
    error = kernels.q_learning_error(value, seen.reward, seen.discount, there.values, legal)
    return here.active, action, error


def q_learning[State: Any](
    agent: LinearControl, env: Environment, state: State, alpha: Array, seen: Outcome
) -> State:
    """The state after one update of Q-learning toward an outcome, real or remembered."""
    active, action, error = replayed(agent, env, state, seen)
    return state._replace(weights=state.weights.add(active, action, alpha * error))


def check_step_size(agent: LinearControl) -> None:
    if schedules.counts_visits(agent.alpha):
        raise agent.error("alpha", "cannot count visits, as most updates are replays")


class DynaState(NamedTuple):
    """What `DynaQ` has learned.

    Attributes:
        weights: The weights of the action values.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        model: The latest outcome of each state and action.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    model: Memory


class DynaQ(LinearControl):
    """Dyna-Q: Q-learning on each real step, and then on `planning_steps` remembered ones.

    Use it to trade computing for experience. It needs discrete states, over any features, and its
    model takes the task to be deterministic.

    References:
        Sutton and Barto (2018), section 8.2.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.DynaQ(alpha=0.1, planning_steps=rl.sweep([0, 5, 50]))
        >>> rl.Study(rl.envs.DynaMaze(), agent, seeds=30, episodes=50).runs
        90
    """

    planning_steps: int = fields.integer(
        5, 0, 10**6, static=True, doc="Remembered steps that are replayed after each real one."
    )

    def validate(self) -> None:
        super().validate()
        check_step_size(self)

    def check(self, env: Environment) -> None:
        state_count(env, "env: DynaQ")
        super().check(env)

    def init(self, env: Environment, key: Array) -> DynaState:
        weights, visits, drawn = super().init(env, key)
        model = Memory.empty(state_count(env, "env: DynaQ") * env.num_actions)
        return DynaState(weights, visits, drawn, model)

    def learn(self, env: Environment, state: DynaState, key: Array, step: Transition) -> DynaState:
        state, alpha = self.visit(state, step)
        real = Outcome.of(env, step)
        model = state.model.noting(real)
        state = q_learning(self, env, state, alpha, real)

        def plan(count: Array, state: DynaState) -> DynaState:
            place = jax.random.randint(
                jax.random.fold_in(key, count), (), 0, model.tried, jnp.int32
            )
            return q_learning(self, env, state, alpha, model.recall(place))

        return lax.fori_loop(0, self.planning_steps, plan, state)._replace(model=model)


class DynaPlusState(NamedTuple):
    """What `DynaQPlus` has learned.

    Attributes:
        weights: The weights of the action values.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        model: The latest outcome of each legal action in the states that have been visited.
        last_tried: The step in which each pair was last tried, or 0 if it never was, `[pair]`.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    model: Memory
    last_tried: Array


class DynaQPlus(LinearControl):
    """Dyna-Q+: Dyna-Q that plans with the reward R + κ√τ, τ steps after a pair was last tried.

    Use it where the task may change: the bonus draws it back to what it has not checked for long.
    Its values include the bonuses. Until an action of a visited state is tried, the model has it
    stay in that state and pay 0.

    It needs discrete states, over any features. The model keeps only each pair's latest outcome, so
    on a stochastic task it plans as if that outcome were certain, and its values do not settle.

    References:
        Sutton (1990), *Integrated Architectures for Learning, Planning, and Reacting Based on
        Approximating Dynamic Programming*. Sutton and Barto (2018), section 8.3.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.DynaQPlus(alpha=1.0, kappa=rl.sweep([1e-4, 1e-3]))
        >>> rl.Study(rl.envs.DynaMaze(), agent, seeds=30, steps=3000).runs
        60
    """

    planning_steps: int = fields.integer(
        5, 0, 10**6, static=True, doc="Remembered steps that are replayed after each real one."
    )
    kappa: float = fields.number(1e-3, 0, doc="κ: the bonus for a pair that was tried a step ago.")

    def validate(self) -> None:
        super().validate()
        check_step_size(self)

    def check(self, env: Environment) -> None:
        state_count(env, "env: DynaQPlus")
        super().check(env)

    def init(self, env: Environment, key: Array) -> DynaPlusState:
        weights, visits, drawn = super().init(env, key)
        pairs = state_count(env, "env: DynaQPlus") * env.num_actions
        model, last_tried = Memory.empty(pairs), jnp.zeros(pairs, jnp.int32)
        return DynaPlusState(weights, visits, drawn, model, last_tried)

    def learn(
        self, env: Environment, state: DynaPlusState, key: Array, step: Transition
    ) -> DynaPlusState:
        state, alpha = self.visit(state, step)
        real, now = Outcome.of(env, step), step.clock.step
        model = changed_when(
            state.model.places[real.pair] == 0,
            lambda model: _with_actions_that_stay(model, env, step.observation),
            state.model,
        ).noting(real)
        last_tried = state.last_tried.at[real.pair].set(now)
        state = q_learning(self, env, state, alpha, real)

        def plan(state: DynaPlusState, place: Array) -> tuple[DynaPlusState, None]:
            seen = model.recall(place)
            bonus = self.kappa * jnp.sqrt((now - last_tried[seen.pair]).astype(float))
            seen = seen._replace(reward=seen.reward + bonus)
            return q_learning(self, env, state, alpha, seen), None

        # Uniform to within one part in 2³² / tried, for half of `randint`'s random bits.
        words = jax.random.bits(key, (self.planning_steps,), jnp.uint32)
        state, _ = lax.scan(plan, state, (words % model.tried.astype(jnp.uint32)).astype(jnp.int32))
        return state._replace(model=model, last_tried=last_tried)


def _with_actions_that_stay(model: Memory, env: Environment, observation: Array) -> Memory:
    """`model` with every legal action of a new state in it, as one that stays there and pays 0."""
    legal = env.legal_actions(observation)

    def note(action: Array, model: Memory) -> Memory:
        pair = observation * env.num_actions + action
        stay = Outcome(pair, jnp.zeros(()), jnp.asarray(env.gamma), observation)
        if legal is None:
            return model.noting(stay)
        return changed_when(jnp.asarray(legal)[action], lambda model: model.noting(stay), model)

    return lax.fori_loop(0, env.num_actions, note, model)
