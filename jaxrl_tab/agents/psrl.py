"""Posterior sampling for reinforcement learning."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.finite_horizon import PlanningAgent, PlanningState, check_room
from jaxrl_tab.agents.learned_model import LearnedModel
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment


class PSRL(PlanningAgent):
    """PSRL: for each episode, draws a task from its posterior and acts optimally in that task.

    Each action's successor has a Dirichlet prior, and its mean reward a normal one about 0. Use it
    on small discrete tasks that dithering cannot explore. An episode draws a number for every
    state, action and next state, so `RLSVI` suits tasks with hundreds of states better.

    References:
        Osband, Russo and Van Roy (2013), *(More) Efficient Reinforcement Learning via Posterior
        Sampling*.
    """

    concentration: float = fields.number(
        1.0, 1e-6, doc="How many visits the prior on a successor is worth, shared among all states."
    )
    prior_std: float = fields.number(
        1.0, above=0, doc="Standard deviation of a mean reward's prior."
    )
    noise: float = fields.number(0.3, above=0, doc="Assumed standard deviation of a reward.")

    def check(self, env: Environment) -> None:
        states, actions = self.shape(env)
        check_room(self, "env", "states × actions × states", states * actions * states)
        super().check(env)

    def step_cost(self, env: Environment) -> float:
        states, actions = self.shape(env)
        return states * actions * states

    def plan(self, env: Environment, state: PlanningState, key: Array) -> Array:
        model, states = state.model, self.shape(env)[0]
        move_key, reward_key = jax.random.split(key)

        # P ~ Dirichlet(prior + counts). Termination is believed in only where it has been seen.
        prior = jnp.append(jnp.full(states, self.concentration / states, float), 0)
        chances = jax.random.dirichlet(move_key, prior[None, None] + _outcome_counts(model))

        # r ~ N(Σr / evidence, σ² / evidence)
        evidence = model.tries + (self.noise / self.prior_std) ** 2
        spread = state.reward_scale * self.noise / jnp.sqrt(evidence)
        reward = model.mean_reward * (model.tries / evidence)
        reward += spread * jax.random.normal(reward_key, reward.shape)

        def backup(stage: Array, next_values: Array, old: Array) -> Array:
            return reward + env.gamma * (chances[..., :-1] * next_values[None, None]).sum(-1)

        return self.solve_backwards(env, state, backup)


def _outcome_counts(model: LearnedModel) -> Array:
    """How often each state followed, and last how often none did: `[action, state, outcome]`."""
    actions, states = model.tries.shape
    _, action, state = jnp.indices(model.times_seen.shape, sparse=True)
    counts = jnp.zeros((actions, states, states + 1), jnp.int32)
    counts = counts.at[action, state, model.next_state].add(model.times_seen)
    return counts.at[..., -1].set(model.tries - model.times_seen.sum(0, dtype=jnp.int32))
