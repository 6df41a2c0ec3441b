"""The two-loops task."""

import numpy as np

from jaxrl_tab.core.model import Model
from jaxrl_tab.envs.finite import FiniteEnvironment


class TwoLoops(FiniteEnvironment):
    """A choice between two loops of five steps: one pays 1 at once, and the other 2 at its end.

    The second earns more per step, 0.4 against 0.2, but any γ below 0.84 prefers the first. So it
    tells the average reward from a discounted return.

    Observations:
        The loops meet in state 0, where the task starts. One runs through states 1 to 4, and the
        other through 5 to 8.

    Actions:
        In state 0, action 0 takes the first loop and action 1 the second. Elsewhere both move on.

    Rewards:
        The step into state 1 pays 1, the step out of state 8 pays 2, and the others pay 0.

    Ending:
        The task never ends.

    References:
        Wan, Naik and Sutton (2021), *Learning and Planning in Average-Reward Markov Decision
        Processes*.
    """

    def model(self) -> Model:
        following = np.array([(1, 5), *((state, state) for state in (2, 3, 4, 0, 6, 7, 8, 0))])
        reward = np.zeros(following.shape)
        reward[0, 0], reward[8] = 1, 2
        return Model.of(probability=1.0, next_state=following[..., None], reward=reward[..., None])
