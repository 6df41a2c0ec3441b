"""RiverSwim."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment


class _Form(NamedTuple):
    """A paper's numbers. Chances are of a swim upstream going back, staying and going on."""

    first: tuple[float, float, float]
    between: tuple[float, float, float]
    last: tuple[float, float, float]
    small_reward: float
    large_rewards: tuple[float, float, float]
    start: Any


_FORMS = {
    "osband": _Form((0, 0.4, 0.6), (0.05, 0.6, 0.35), (0.4, 0.6, 0), 0.005, (1, 1, 0), 0),
    "strehl": _Form((0, 0.7, 0.3), (0.1, 0.6, 0.3), (0.7, 0.3, 0), 5, (0, 10_000, 0), (1, 2)),
}


class RiverSwim(FiniteEnvironment):
    """A chain with a small reward at hand, and a large one at the end of a swim against a current.

    Use it to test exploration where moves are random. An agent that only dithers settles for the
    small reward. The defaults give Osband's episodic task. Strehl and Littman's continuing one is
    `RiverSwim(form="strehl", gamma=0.95, max_episode_steps=None)`.

    Observations:
        The state counts from 0, which is furthest downstream. Osband's form starts in 0, and Strehl
        and Littman's in 1 or 2.

    Actions:
        0 moves one state downstream, or stays in state 0. 1 swims upstream, which between the ends
        goes back, stays or goes on with chances 0.05, 0.6 and 0.35 in Osband's form, and 0.1, 0.6
        and 0.3 in the other.

    Rewards:
        In Osband's form, action 0 pays 0.005 in state 0, and action 1 pays 1 in the last state. In
        the other they pay 5 and 10,000, the latter only if the swimmer stays in that state.

    Ending:
        Only the time limit ends an episode.

    References:
        Strehl and Littman (2008), *An Analysis of Model-Based Interval Estimation for Markov
        Decision Processes*. Osband, Russo and Van Roy (2013), *(More) Efficient Reinforcement
        Learning via Posterior Sampling*.
    """

    states: int = fields.integer(6, 3, 2**20, static=True, doc="Length of the river.")
    form: str = fields.choice("osband", tuple(_FORMS), doc="Whose chances, rewards and start.")
    max_episode_steps: int | None = time_limit(20)

    def model(self) -> Model:
        form, shape = _FORMS[self.form], (self.states, 2, 3)
        probability, reward = np.zeros(shape), np.zeros(shape)
        probability[:, 0, 0] = 1
        probability[:, 1] = [form.first, *[form.between] * (self.states - 2), form.last]
        reward[0, 0, 0], reward[-1, 1] = form.small_reward, form.large_rewards
        there = np.arange(self.states)[:, None, None] + np.array([-1, 0, 1])
        return Model.of(
            probability=probability,
            next_state=jnp.clip(there, 0, self.states - 1),
            reward=reward,
            start=form.start,
        )
