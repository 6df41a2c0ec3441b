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
    """Baird's counterexample, on which off-policy linear TD diverges.

    Every true value is 0, which the features can represent, and yet the weights grow without bound.
    The class carries the features, the policies and the first weights that go with it.

    Observations:
        The states are 0 to 6, and the first is any of them with equal chance.

    Actions:
        0, the book's dashed action, leads to one of states 0 to 5 at random. 1, the solid action,
        leads to state 6.

    Rewards:
        Every step pays 0.

    Ending:
        The task never ends.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.Baird()
        >>> agent = rl.agents.TD(
        ...     features=rl.features.Matrix(env.feature_matrix),
        ...     policy=env.target,
        ...     behavior=env.behavior,
        ...     initial_weights=env.initial_weights,
        ... )
        >>> agent.features.size(env)
        8

    References:
        Sutton and Barto (2018), section 11.2.
    """

    gamma: float = discount(0.99)

    feature_matrix: ClassVar[np.ndarray] = _constant(
        np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    )
    """The `[state, feature]` matrix, with eight features, for `rl.features.Matrix`."""

    target: ClassVar[np.ndarray] = _constant([[0, 1]] * 7)
    """The target policy as `[state, action]` probabilities. It always takes action 1."""

    behavior: ClassVar[np.ndarray] = _constant([[6 / 7, 1 / 7]] * 7)
    """The behavior policy as `[state, action]` probabilities. It takes action 1 one time in 7."""

    initial_weights: ClassVar[np.ndarray] = _constant([1, 1, 1, 1, 1, 1, 10, 1])
    """The `[feature]` weights from which the textbook starts."""

    def model(self) -> Model:
        return Model.of(
            probability=jnp.full((7, 2, 6), 1 / 6),
            next_state=jnp.array([[list(range(6)), [6] * 6]]),
            reward=0.0,
            start=jnp.arange(7),
        )


class Boyan(FiniteEnvironment):
    """Boyan's chain, a prediction task whose four features can represent its values exactly.

    State s is worth −2s, so the exact weights for `feature_matrix` are (−24, −16, −8, 0). Use it to
    compare how quickly linear methods reach the same answer.

    Observations:
        The states are 0 to 12, and every episode starts in 12.

    Actions:
        There is one action. It moves one or two states down with equal chance, or from state 1 to
        state 0.

    Rewards:
        The step from state 1 pays −2, and every other step pays −3.

    Ending:
        The episode terminates in state 0.

    References:
        Boyan (1999), "Least-squares temporal difference learning".
    """

    max_episode_steps: int | None = time_limit(100)

    feature_matrix: ClassVar[np.ndarray] = _constant(
        np.maximum(1 - abs(np.arange(13)[:, None] - np.array([12, 8, 4, 0])) / 4, 0)
    )
    """The `[state, feature]` matrix. Its four features peak at states 12, 8, 4 and 0."""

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
    """The Collision task, a benchmark for off-policy prediction.

    A vehicle drives towards an obstacle. The agent must predict how soon it would collide if it
    kept going, from a behavior that often turns away. The published study's features are
    `rl.features.RandomMatrix()`.

    Observations:
        The states are 0 to 7. An episode starts in one of the first four, with equal chance.

    Actions:
        0 moves one state forward, and 1 turns away.

    Rewards:
        Moving forward from state 7 pays 1, and every other step pays 0.

    Ending:
        The episode terminates on turning away, or on moving forward from state 7.

    References:
        Ghiassian and Sutton (2021), "An empirical comparison of off-policy prediction learning
        algorithms on the Collision task".
    """

    gamma: float = discount(0.9)
    max_episode_steps: int | None = time_limit(100)

    target: ClassVar[np.ndarray] = _constant([[1, 0]] * 8)
    """The target policy as `[state, action]` probabilities. It always moves forward."""

    behavior: ClassVar[np.ndarray] = _constant([[1, 0]] * 4 + [[0.5, 0.5]] * 4)
    """The behavior policy, which moves forward in states 0 to 3 and tosses a coin in the rest."""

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
    """A losing gamble that Q-learning overrates and double Q-learning does not.

    State 1 has many actions with noisy rewards. All lose on average, but the largest of their
    estimates tends to be positive.

    Observations:
        The states are 0, where episodes start, 1, and the terminal state 2.

    Actions:
        In state 0, action 0 (left) leads to state 1 and action 1 (right) to state 2, and the others
        are illegal. In state 1, every action leads to state 2.

    Rewards:
        A step from state 0 pays 0. A step from state 1 pays a normal reward, by default of mean
        −0.1 and standard deviation 1.

    Ending:
        The episode terminates in state 2, after one or two steps.

    References:
        Sutton and Barto (2018), Example 6.7.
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
