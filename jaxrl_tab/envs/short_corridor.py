"""The short corridor with switched actions."""

import numpy as np

from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment


class ShortCorridor(FiniteEnvironment):
    """A corridor of three states, in the second of which left and right are switched.

    Give an agent `rl.features.StateAggregation(1)`, under which all states look alike. No
    deterministic policy then reaches the exit, and the best policy goes right with probability
    2 − √2, for a return of −11.66. A policy gradient can learn that, and ε-greedy cannot.

    Observations:
        The state counts from 0 at the left, where episodes start. It is the features that hide it,
        so that the task keeps its exact model.

    Actions:
        0 moves left and 1 moves right, except in state 1, where each does the opposite. A move left
        from state 0 stays put.

    Rewards:
        Every step pays −1.

    Ending:
        The episode terminates at the exit on the right, state 3.

    References:
        Sutton and Barto (2018), Example 13.1.
    """

    max_episode_steps: int | None = time_limit(1000)

    def model(self) -> Model:
        return Model.of(
            probability=1.0,
            next_state=np.array([(0, 1), (2, 0), (1, 3), (3, 3)])[..., None],
            reward=-1.0,
            terminal=np.arange(4) == 3,
        )
