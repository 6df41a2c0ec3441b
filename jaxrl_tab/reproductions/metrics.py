"""A metric that follows one weight, for figures that show estimates as they are learned."""

from collections.abc import Callable
from typing import Any

import jaxrl_tab as rl


def weight(*index: int) -> Callable[[rl.Environment, rl.Agent, Any], Any]:
    """The metric that reads the weight at `[feature]` or `[feature, action]`."""

    def read(env: rl.Environment, agent: rl.Agent, agent_state: Any) -> Any:
        return agent.weights(agent_state)[index]

    return read
