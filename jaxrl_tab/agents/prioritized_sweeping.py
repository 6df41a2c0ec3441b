"""Planning backwards from the values that have changed."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.agents.dyna import Outcome, check_step_size, q_learning, replayed
from jaxrl_tab.agents.linear import LinearControl
from jaxrl_tab.agents.priority_queue import PriorityQueue
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import changed_when
from jaxrl_tab.core.protocols import Environment, Transition, state_count
from jaxrl_tab.weights import Weights

_MOST_UPDATES = 2**31 - 1


class LinkedMemory(NamedTuple):
    """The latest outcome of each state and action, and for each state the pairs that lead to it.

    Those form a ring of links with the state, so the model needs no room for a state with many
    predecessors. The nodes of the rings are the pairs and then the states. An untried pair is
    linked to itself.

    Attributes:
        reward: The latest reward, `[pair]`.
        discount: γ, or 0 if it terminated, `[pair]`.
        next_state: The latest successor, `[pair]`.
        after: The next node in each node's ring.
        before: The previous one.
    """

    reward: Array
    discount: Array
    next_state: Array
    after: Array
    before: Array

    @classmethod
    def empty(cls, states: int, actions: int) -> LinkedMemory:
        zeros = jnp.zeros(states * actions)
        nodes = jnp.arange(len(zeros) + states, dtype=jnp.int32)
        return cls(zeros, zeros, zeros.astype(jnp.int32), nodes, nodes)

    def noting(self, seen: Outcome) -> LinkedMemory:
        pair, head = seen.pair, len(self.reward) + seen.next_state
        # The pair leaves the ring of its old successor, and joins that of the new one.
        left, right = self.before[pair], self.after[pair]
        after, before = self.after.at[left].set(right), self.before.at[right].set(left)
        first = after[head]
        return LinkedMemory(
            reward=self.reward.at[pair].set(seen.reward),
            discount=self.discount.at[pair].set(seen.discount),
            next_state=self.next_state.at[pair].set(seen.next_state),
            after=after.at[head].set(pair).at[pair].set(first),
            before=before.at[first].set(pair).at[pair].set(head),
        )

    def recall(self, pair: Array) -> Outcome:
        return Outcome(pair, self.reward[pair], self.discount[pair], self.next_state[pair])

    def for_each_leading_to[T](
        self, state: Array, update: Callable[[T, Outcome], T], value: T
    ) -> T:
        """`value` after an `update` with each outcome whose successor is `state`."""

        def turn(now: tuple[Array, T]) -> tuple[Array, T]:
            pair, value = now
            return self.after[pair], update(value, self.recall(pair)._replace(next_state=state))

        head = len(self.reward) + state
        return lax.while_loop(lambda now: now[0] != head, turn, (self.after[head], value))[1]


class SweepingState(NamedTuple):
    """What `PrioritizedSweeping` has learned.

    Attributes:
        weights: The weights of the action values.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        model: The latest outcome of each state and action.
        queue: The pairs that wait for an update, by the size of their errors.
        updates: How many updates it has made. The count stops at 2³¹ − 1.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    model: LinkedMemory
    queue: PriorityQueue
    updates: Array


class PrioritizedSweeping(LinearControl):
    """Prioritized sweeping: updates the pairs with the largest errors, and then their predecessors.

    Use it in place of `DynaQ` where rewards are rare, so that most replays would change nothing. A
    real step only enters the model and the queue. Results show the number of `updates` made.

    It needs discrete states. This is the form for deterministic tasks, whose model keeps only each
    pair's latest outcome. On a stochastic task it plans as if that outcome were certain, and its
    values do not settle. `ActiveADP` counts the outcomes instead.

    References:
        Moore and Atkeson (1993), *Prioritized Sweeping: Reinforcement Learning with Less Data and
        Less Time*. Sutton and Barto (2018), section 8.4.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.PrioritizedSweeping(alpha=0.5, theta=rl.sweep([1e-4, 1e-2]))
        >>> rl.Study(rl.envs.DynaMaze(), agent, seeds=30, episodes=10).runs
        60
    """

    planning_steps: int = fields.integer(
        5, 1, 10**6, static=True, doc="The most updates after each real step."
    )
    theta: float = fields.number(1e-4, 0, doc="θ: a pair is queued if its error is larger.")

    def validate(self) -> None:
        super().validate()
        check_step_size(self)

    def check(self, env: Environment) -> None:
        state_count(env, "env: PrioritizedSweeping")
        super().check(env)

    def init(self, env: Environment, key: Array) -> SweepingState:
        weights, visits, drawn = super().init(env, key)
        states = state_count(env, "env: PrioritizedSweeping")
        model = LinkedMemory.empty(states, env.num_actions)
        queue = PriorityQueue.empty(states * env.num_actions)
        return SweepingState(weights, visits, drawn, model, queue, jnp.int32(0))

    def learn(
        self, env: Environment, state: SweepingState, key: Array, step: Transition
    ) -> SweepingState:
        state, alpha = self.visit(state, step)
        real = Outcome.of(env, step)
        model = state.model.noting(real)
        state = state._replace(model=model, queue=self._queued(env, state, state.queue, real))

        def sweep(state: SweepingState) -> SweepingState:
            pair, queue = state.queue.pop()
            state = q_learning(self, env, state, alpha, model.recall(pair))
            requeue = functools.partial(self._queued, env, state)
            queue = model.for_each_leading_to(pair // env.num_actions, requeue, queue)
            updates = state.updates + (state.updates < _MOST_UPDATES).astype(jnp.int32)
            return state._replace(queue=queue, updates=updates)

        def plan(_: Array, state: SweepingState) -> SweepingState:
            return changed_when(state.queue.top > 0, sweep, state)

        return lax.fori_loop(0, self.planning_steps, plan, state)

    def _queued(
        self, env: Environment, state: SweepingState, queue: PriorityQueue, seen: Outcome
    ) -> PriorityQueue:
        """`queue` with this outcome's pair in it, if the size of its error is over θ."""
        _, _, error = replayed(self, env, state, seen)
        # A NaN goes first, so that it reaches the weights and the run counts as diverged.
        size = jnp.where(jnp.isnan(error), jnp.inf, abs(lax.stop_gradient(error)))
        return queue.push(seen.pair, jnp.where(size > self.theta, size, 0))

    def diagnostics(self, state: SweepingState) -> dict[str, Array]:
        return {"updates": state.updates}
