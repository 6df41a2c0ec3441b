"""n-step bootstrapping (Sutton and Barto, 2018, chapter 7 and sections 9.4 and 10.2)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.linear import LinearAgent, LinearControl, LinearPrediction, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import while_any_run
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import Weights

_SMALLEST_WINDOW = 64
_LONGEST_N = 2**16


class Window(NamedTuple):
    """A ring of the latest steps, of which the last `waiting` have not had their update."""

    active: Active
    column: Array
    step_size: Array
    rewards: Array
    discount: Array
    waiting: Array

    @classmethod
    def empty(cls, length: int, example: Any) -> Window:
        active = jax.tree.map(lambda part: jnp.zeros((length, *part.shape), part.dtype), example)
        zeros = jnp.zeros(length)
        return cls(active, jnp.zeros(length, jnp.int32), zeros, zeros, zeros, jnp.int32(0))

    def enter(self, step: Transition, column: Any, alpha: Any, ratio: Any) -> Window:
        """Add this step, and extend every waiting return by its reward."""
        slot = step.clock.step % len(self.column)
        is_new = jnp.arange(len(self.column), dtype=jnp.int32) == slot
        discount = jnp.where(is_new, 1, self.discount)
        return Window(
            active=jax.tree.map(
                lambda ring, new: ring.at[slot].set(new), self.active, step.memo.active
            ),
            column=self.column.at[slot].set(jnp.asarray(column, jnp.int32)),
            step_size=(self.step_size * ratio).at[slot].set(alpha * ratio),
            rewards=jnp.where(is_new, 0, self.rewards) + discount * step.reward,
            discount=discount * step.discount,
            waiting=self.waiting + 1,
        )


class _Updates(NamedTuple):
    """The updates that are due, oldest first: one as a rule, and all when the episode ends."""

    weights: Weights
    window: Window
    steps_taken: Array
    next_value: Array
    left_waiting: Array

    def any_due(self) -> Array:
        return self.window.waiting > self.left_waiting

    def apply_oldest(self) -> _Updates:
        window, due = self.window, self.any_due()
        slot = (self.steps_taken - window.waiting) % len(window.column)
        oldest = jax.tree.map(lambda ring: ring[slot], window[:-1])
        active, column, step_size, rewards, discount = oldest
        error = rewards + discount * self.next_value - self.weights.read(active).value(column)
        weights = self.weights.add(active, column, jnp.where(due, step_size * error, 0))
        window = window._replace(waiting=window.waiting - due.astype(jnp.int32))
        return self._replace(weights=weights, window=window)


class _NStep(LinearAgent, base=True):
    """`extra` is the `Window`."""

    n: int = fields.integer(4, 1, _LONGEST_N, doc="Rewards before the target bootstraps.")
    window: int | None = fields.integer(
        None, 1, _LONGEST_N, static=True, doc="Largest n in one compile; by default 64, 256, ..."
    )
    length: int = fields.declare(fields.Spec(static=True), _SMALLEST_WINDOW, init=False, repr=False)

    def validate(self) -> None:
        super().validate()
        length = self.window or _SMALLEST_WINDOW
        while not is_traced(self.n) and length < self.n:
            if self.window:
                raise self.error("n", f"must be at most window, {self.window}; got {self.n}")
            length *= 4
        object.__setattr__(self, "length", length)

    def init(self, env: Environment, key: Array) -> LinearState:
        state = super().init(env, key)
        window = Window.empty(self.length, self._example(env, state.drawn))
        return self._with_own_extra(state, window)

    def update(
        self, state: LinearState, step: Transition, next_value: Array, ratio: Any
    ) -> LinearState:
        """Update the step that is n back, and the later ones too if the episode has ended."""
        state, alpha = self.visit(state, step)
        alpha = jnp.where(self.n <= self.length, alpha, jnp.inf)  # a traced n was never checked
        window = state.extra.enter(step, self.column(step), alpha, ratio)
        left_waiting = jnp.where(step.last, 0, jnp.minimum(self.n, self.length) - 1)
        updates = _Updates(state.weights, window, step.clock.step + 1, next_value, left_waiting)
        done = while_any_run(_Updates.any_due, _Updates.apply_oldest, updates, self.length)
        return state._replace(
            weights=done.weights, extra=window._replace(waiting=done.window.waiting)
        )


class NStepTD(LinearPrediction, _NStep):
    """n-step TD. Off-policy, each update is weighted by its n importance ratios (eq. 7.9)."""

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        there = self.read(env, state, step.next_observation)
        return self.update(state, step, there.value(), self.ratio(env, step))


class NStepSarsa(LinearControl, _NStep):
    """n-step SARSA."""

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        return self.update(state, step, following.memo.value(following.action), 1.0), following
