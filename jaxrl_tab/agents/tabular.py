"""What agents that need a table of states share."""

from typing import Any

from jax import Array

from jaxrl_tab.core.batching import take
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.spaces import Discrete


class TabularAgent(Agent, base=True):
    """An agent with no features, whose `weights` are its values by state."""

    def shape(self, env: Environment) -> tuple[int, int]:
        """The numbers of states and of actions."""
        space = env.observation_space
        if not isinstance(space, Discrete):
            name = type(self).__name__
            raise ConfigError(
                f"env: {name} needs discrete states, and {type(env).__name__} has none"
            )
        return space.size, env.num_actions

    def check(self, env: Environment) -> None:
        self.shape(env)

    def values(self, env: Environment, state: Any, observation: Array) -> Array:
        return take(self.weights(state), observation)
