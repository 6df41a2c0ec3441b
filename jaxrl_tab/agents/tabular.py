"""What agents that need a table of states share."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.protocols import Agent, Environment, state_count


class TabularAgent(Agent, base=True):
    """An agent with no features, whose `weights` are its values by state."""

    def shape(self, env: Environment) -> tuple[int, int]:
        """The numbers of states and of actions."""
        return state_count(env, f"env: {type(self).__name__}"), env.num_actions

    def check(self, env: Environment) -> None:
        self.shape(env)

    def values(self, env: Environment, state: Any, observation: Array) -> Array:
        return jnp.asarray(self.weights(state))[observation]
