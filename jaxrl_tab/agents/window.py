"""The latest steps of an episode, each waiting for the rest of its n-step return."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import while_any_run
from jaxrl_tab.core.protocols import Transition
from jaxrl_tab.features import Active


class PastStep(NamedTuple):
    """A step, and its return as far as it is known.

    Attributes:
        active: Its features.
        column: The column of the weights that it updates.
        step_size: Its α, times the importance ratios of all the actions from it on.
        rewards: The discounted sum of the rewards from it on.
        discount: What multiplies the value that completes this sum.
    """

    active: Active
    column: Array
    step_size: Array
    rewards: Array
    discount: Array


class Window(NamedTuple):
    """A ring of the latest steps.

    Attributes:
        steps: A `PastStep` with a first axis of slots. Step t of the run has slot t modulo those.
        waiting: How many of the latest have not had their update.
    """

    steps: PastStep
    waiting: Array

    @classmethod
    def empty(cls, length: int, example: Any) -> Window:
        active = jax.tree.map(lambda part: jnp.zeros((length, *part.shape), part.dtype), example)
        zeros = jnp.zeros(length)
        return cls(
            PastStep(active, jnp.zeros(length, jnp.int32), zeros, zeros, zeros), jnp.int32(0)
        )

    @property
    def length(self) -> int:
        return len(self.steps.column)

    def append(self, step: Transition, column: Any, alpha: Any, ratio: Any) -> Window:
        """Add this step, and extend every waiting return by its reward."""
        past, slot = self.steps, step.clock.step % self.length
        is_new = jnp.arange(self.length, dtype=jnp.int32) == slot
        discount = jnp.where(is_new, 1, past.discount)
        steps = PastStep(
            jax.tree.map(lambda ring, new: ring.at[slot].set(new), past.active, step.memo.active),
            column=past.column.at[slot].set(jnp.asarray(column, jnp.int32)),
            step_size=(past.step_size * ratio).at[slot].set(alpha * ratio),
            rewards=jnp.where(is_new, 0, past.rewards) + discount * step.reward,
            discount=discount * step.discount,
        )
        return Window(steps, self.waiting + 1)

    def update_oldest(
        self,
        weights: Any,
        change: Callable[[Any, PastStep], Array],
        steps_taken: Array,
        keep: Array,
    ) -> tuple[Any, Window]:
        """w ← w + `change(w, step)` · x for each step, oldest first, until only `keep` wait."""

        def is_due(now: tuple[Any, Array]) -> Array:
            return now[1] > keep

        def update(now: tuple[Any, Array]) -> tuple[Any, Array]:
            (weights, waiting), due = now, is_due(now)
            slot = (steps_taken - waiting) % self.length
            oldest = jax.tree.map(lambda ring: ring[slot], self.steps)
            weights = weights.add_if(due, oldest.active, oldest.column, change(weights, oldest))
            return weights, waiting - due.astype(jnp.int32)

        weights, waiting = while_any_run(is_due, update, (weights, self.waiting), self.length)
        return weights, self._replace(waiting=waiting)
