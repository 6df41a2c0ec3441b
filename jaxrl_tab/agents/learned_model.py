"""A model of a finite task that is estimated by counting."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import while_any_run
from jaxrl_tab.core.protocols import Transition


class LearnedModel(NamedTuple):
    """What has followed each state and action.

    An outcome takes the first free slot when it is first seen. One that terminates needs none.

    Attributes:
        next_state: The successors seen, `[slot, action, state]`.
        times_seen: How often each was, `[slot, action, state]`.
        slots_taken: The most slots that any state and action has used.
        tries: How often each action was taken, `[action, state]`.
        mean_reward: What it paid on average, `[action, state]`.
    """

    next_state: Array
    times_seen: Array
    slots_taken: Array
    tries: Array
    mean_reward: Array

    @classmethod
    def empty(cls, outcomes: int, actions: int, states: int) -> LearnedModel:
        by_slot = jnp.zeros((outcomes, actions, states), jnp.int32)
        zeros = jnp.zeros((actions, states))
        return cls(by_slot, by_slot, jnp.int32(0), zeros.astype(jnp.int32), zeros)

    def observe(self, step: Transition, action: Any) -> LearnedModel:
        """With this step counted under `action`."""
        pair = action, step.observation
        known, seen = self.next_state[:, *pair], self.times_seen[:, *pair]
        slot = jnp.argmax((known == step.next_observation) | (seen == 0)).astype(jnp.int32)
        surprise = (step.reward - self.mean_reward[pair]) / (self.tries[pair] + 1)
        return LearnedModel(
            next_state=self.next_state.at[slot, *pair].set(
                jnp.where(step.terminated, known[slot], step.next_observation)
            ),
            times_seen=self.times_seen.at[slot, *pair].add((~step.terminated).astype(jnp.int32)),
            slots_taken=jnp.maximum(self.slots_taken, slot + 1),
            tries=self.tries.at[pair].add(1),
            mean_reward=self.mean_reward.at[pair].add(surprise),
        )

    def backup(self, values: Array, gamma: Any) -> Array:
        """r̄ + γ Σ P̂(s′) `values`[s′] by `[action, state]`. An untried action is worth 0."""

        def add_slot(now: tuple[Array, Array]) -> tuple[Array, Array]:
            slot, total = now
            return slot + 1, total + self.times_seen[slot] * values[self.next_state[slot]]

        # Most slots stay empty, and are skipped.
        first, slots = (jnp.int32(0), jnp.zeros_like(self.mean_reward)), len(self.next_state)
        _, total = while_any_run(lambda now: now[0] < self.slots_taken, add_slot, first, slots)
        return self.mean_reward + gamma / jnp.maximum(self.tries, 1).astype(float) * total
