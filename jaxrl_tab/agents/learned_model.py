"""A model of a finite task that is estimated by counting."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import while_any_run
from jaxrl_tab.core.protocols import Transition


class LearnedModel(NamedTuple):
    """What has followed each state and action.

    An outcome takes the first free slot when it is first seen. One that terminates needs none. With
    a slot for every state, the model can be *dense* instead: a successor's slot is its own number.

    Attributes:
        next_state: The successors seen, `[slot, action, state]`, or `None` if it is dense.
        times_seen: How often each was, `[slot, action, state]`.
        slots_taken: The most slots that any state and action has used.
        tries: How often each action was taken, `[action, state]`.
        mean_reward: What it paid on average, `[action, state]`.
    """

    next_state: Array | None
    times_seen: Array
    slots_taken: Array
    tries: Array
    mean_reward: Array

    @classmethod
    def empty(cls, slots: int, actions: int, states: int, is_dense: bool) -> LearnedModel:
        by_slot = jnp.zeros((slots, actions, states), jnp.int32)
        zeros = jnp.zeros((actions, states))
        next_state = None if is_dense else by_slot
        return cls(next_state, by_slot, jnp.int32(0), zeros.astype(jnp.int32), zeros)

    def observe(self, step: Transition, action: Any) -> LearnedModel:
        """With this step counted under `action`. If it finds no slot, its reward counts as NaN."""
        pair = action, step.observation
        next_state, slot, reward = self.next_state, step.next_observation, step.reward
        if next_state is not None:
            known, seen = next_state[:, *pair], self.times_seen[:, *pair]
            fits = (known == step.next_observation) | (seen == 0)
            slot = jnp.argmax(fits).astype(jnp.int32)
            successor = jnp.where(step.terminated, known[slot], step.next_observation)
            next_state = next_state.at[slot, *pair].set(successor)
            # The run then counts as diverged, and does not go on with a wrong model.
            reward = jnp.where(fits.any() | step.terminated, reward, jnp.nan)
        surprise = (reward - self.mean_reward[pair]) / (self.tries[pair] + 1)
        return LearnedModel(
            next_state=next_state,
            times_seen=self.times_seen.at[slot, *pair].add((~step.terminated).astype(jnp.int32)),
            slots_taken=jnp.maximum(self.slots_taken, slot + 1),
            tries=self.tries.at[pair].add(1),
            mean_reward=self.mean_reward.at[pair].add(surprise),
        )

    def backup(self, values: Array, gamma: Any) -> Array:
        """r̄ + γ Σ P̂(s′) `values`[s′] by `[action, state]`. An untried action is worth 0."""

        def add_slot(now: tuple[Array, Array]) -> tuple[Array, Array]:
            slot, total = now
            successor = slot if self.next_state is None else self.next_state[slot]
            return slot + 1, total + self.times_seen[slot] * values[successor]

        # Most slots stay empty, and are skipped.
        first, slots = (jnp.int32(0), jnp.zeros_like(self.mean_reward)), len(self.times_seen)
        _, total = while_any_run(lambda now: now[0] < self.slots_taken, add_slot, first, slots)
        return self.mean_reward + gamma / jnp.maximum(self.tries, 1).astype(float) * total
