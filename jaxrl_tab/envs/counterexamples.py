"""Small tasks on which learning algorithms are known to differ.

Those for linear prediction carry the features and the policies that go with them.
"""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount, time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment


def _constant(values: object) -> np.ndarray:
    array = np.array(values, float)
    array.flags.writeable = False
    return array


class Baird(FiniteEnvironment):
    """Baird's counterexample, on which off-policy TD diverges (Sutton and Barto, section 11.2).

    Action 0 leads to one of states 0 to 5 at random, and action 1 to state 6. Nothing is paid, and
    it never ends.
    """

    gamma: float = discount(0.99)

    feature_matrix: ClassVar[np.ndarray] = _constant(
        np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    )
    target: ClassVar[np.ndarray] = _constant([[0, 1]] * 7)
    behavior: ClassVar[np.ndarray] = _constant([[6 / 7, 1 / 7]] * 7)
    initial_weights: ClassVar[np.ndarray] = _constant([1, 1, 1, 1, 1, 1, 10, 1])

    def model(self) -> Model:
        return Model.of(
            probability=jnp.full((7, 2, 6), 1 / 6),
            next_state=jnp.array([[list(range(6)), [6] * 6]]),
            reward=0.0,
            start=jnp.arange(7),
        )


class Boyan(FiniteEnvironment):
    """Boyan's (1999) chain, from state 12 down to the terminal state 0. There is one action.

    It moves one or two states down for −3, or from state 1 to 0 for −2. State s is worth −2s, which
    its four features, peaking at states 12, 8, 4 and 0, can represent exactly.
    """

    max_episode_steps: int | None = time_limit(100)

    feature_matrix: ClassVar[np.ndarray] = _constant(
        np.maximum(1 - abs(np.arange(13)[:, None] - np.array([12, 8, 4, 0])) / 4, 0)
    )

    def model(self) -> Model:
        here = jnp.arange(13)[:, None, None]
        return Model.of(
            probability=0.5,
            next_state=jnp.maximum(here - jnp.array([[[1, 2]]]), 0),
            reward=jnp.where(here == 1, -2.0, -3.0),
            terminal=here.ravel() == 0,
            start=12,
        )


class Collision(FiniteEnvironment):
    """The Collision task (Ghiassian and Sutton, 2021): states 0 to 7, starting in the first four.

    Action 0 moves forward, and from state 7 ends the episode with reward 1. Action 1 turns away,
    which ends it with 0. The target policy always moves forward.
    """

    gamma: float = discount(0.9)
    max_episode_steps: int | None = time_limit(100)

    target: ClassVar[np.ndarray] = _constant([[1, 0]] * 8)
    behavior: ClassVar[np.ndarray] = _constant([[1, 0]] * 4 + [[0.5, 0.5]] * 4)

    def model(self) -> Model:
        here, forward = jnp.arange(8)[:, None, None], jnp.array([[[True], [False]]])
        collides = forward & (here == 7)
        ends = collides | ~forward
        return Model.of(
            probability=1.0,
            next_state=jnp.where(ends, here, here + 1),
            reward=collides,
            start=jnp.arange(4),
        )._replace(terminated=ends)


class MaximizationBias(FiniteEnvironment):
    """A gamble that Q-learning overrates (Sutton and Barto's Example 6.7).

    In state 0, action 0 (left) leads to state 1, and action 1 (right) ends the episode. Both pay 0.
    Every action in state 1 ends it with a normal reward. State 2 is terminal.
    """

    actions: int = fields.integer(10, 2, 2**20, static=True, doc="Actions in state 1.")
    mean: float = fields.number(-0.1, doc="Mean reward in state 1.")
    noise: float = fields.number(1.0, 0, doc="Standard deviation of that reward.")
    max_episode_steps: int | None = time_limit(100)

    def model(self) -> Model:
        state, action = jnp.indices((3, self.actions, 1))[:2]
        return Model.of(
            probability=1.0,
            next_state=jnp.where((state == 0) & (action == 0), 1, 2),
            reward=jnp.where(state == 1, self.mean, 0.0),
            terminal=jnp.arange(3) == 2,
            legal=((state > 0) | (action < 2))[..., 0],
        )._replace(reward_std=jnp.where(state == 1, self.noise, 0).astype(float))
