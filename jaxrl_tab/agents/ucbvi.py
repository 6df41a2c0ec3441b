"""Value iteration on upper confidence bounds."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.finite_horizon import PlanningAgent, PlanningState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment


class UCBVI(PlanningAgent):
    """UCBVI: for each episode, solves its estimated model with a bonus on what it has seldom tried.

    From the last of H stages to the first, Q ← min(Q, H, r̄ + γP̂V′ + `bonus` / √n), and an untried
    action is worth H. Use it on small discrete tasks. The paper's proof takes a `bonus` of
    7H ln(5HSAT/δ), which is too large to learn with in any study of a practical length.

    References:
        Azar, Osband and Munos (2017), *Minimax Regret Bounds for Reinforcement Learning*.
    """

    bonus: float = fields.number(1.0, 0, doc="The bonus of an action that has been tried once.")

    def plan(self, env: Environment, state: PlanningState, key: Array) -> Array:
        tries = state.model.tries
        bonus = state.reward_scale * self.bonus / jnp.sqrt(jnp.maximum(tries, 1).astype(float))
        bonus = jnp.where(tries > 0, bonus, jnp.inf)

        # Every value starts at H and never rises, so the old one is the only cap that is needed.
        def backup(stage: Array, next_values: Array, old: Array) -> Array:
            return jnp.minimum(old, state.model.backup(next_values, env.gamma) + bonus)

        return self.solve_backwards(env, state, backup)
