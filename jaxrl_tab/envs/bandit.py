"""Multi-armed bandits."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import Environment, discount
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.envs.finite import check_step


class _Arms(Environment, base=True):
    """A task with one observation, whose state is the mean reward of each arm."""

    arms: int = fields.integer(
        None, 1, 2**20, static=True, doc="Number of arms; None for 10, or as many as `means` has."
    )
    means: Any = fields.array(None, doc="Each arm's mean; None draws them for each run.")
    gamma: float = discount(0.0)

    def validate(self) -> None:
        if self.means is not None and (self.means.ndim != 1 or not self.means.size):
            raise self.error("means", f"needs one number for each arm; got {self.means.shape}")
        if self.arms not in (None, self.num_actions):
            raise self.error("arms", f"is {self.arms}, but means has {self.num_actions} entries")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(1)

    @property
    def num_actions(self) -> int:
        return (self.arms or 10) if self.means is None else len(self.means)

    def reset(self, key: Array) -> tuple[Array, Array]:
        drawn: Any = self.draw(key)
        return jnp.int32(0), jnp.asarray(drawn.means, float)

    def regret(self, state: Array, action: Array) -> Array:
        """Measure what one pull loses on average. The `regret` metric uses this.

        Args:
            state: The environment's state, which is the `[arm]` means.
            action: The arm that was pulled.

        Returns:
            The best arm's mean less the mean of the arm that was pulled.
        """
        return jnp.max(state) - jnp.asarray(state)[action]

    @property
    def _known_means(self) -> Any:
        """As `[state, action, outcome]`, for a model."""
        if self.means is None:
            raise self.error("means", "differ from run to run; give them, or call draw(key) first")
        return self.means.reshape(1, -1, 1)


class Bandit(_Arms):
    """A multi-armed bandit whose arms pay normally distributed rewards.

    By default it is the 10-armed testbed, on which each run draws its own arm means. Give `means`
    to have the same arms in every run.

    Observations:
        The observation is always 0. The environment's state holds the arm means, which the agent
        does not see.

    Actions:
        The action is the arm to pull.

    Rewards:
        A pull pays the arm's mean plus normal noise.

    Ending:
        The task never ends.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.envs.Bandit().num_actions
        10
        >>> rl.envs.Bandit(means=[0.2, 0.5, 0.9], noise=0.1).num_actions
        3

    References:
        Sutton and Barto (2018), section 2.3.
    """

    noise: float = fields.number(1.0, 0, doc="Standard deviation of a reward.")
    noises: Any = fields.array(None, doc="Each arm's standard deviation, in place of `noise`.")
    center: float = fields.number(0.0, doc="Mean of the drawn means.")
    spread: float = fields.number(1.0, 0, doc="Standard deviation of the drawn means.")

    def validate(self) -> None:
        super().validate()
        if self.noises is not None and self.noises.shape != (self.num_actions,):
            raise self.error("noises", f"needs {self.num_actions} numbers; got {self.noises.shape}")
        if self.noises is not None and not is_traced(self.noises) and (self.noises < 0).any():
            raise self.error("noises", f"must not be negative; got {self.noises.min()}")

    def draw(self, key: Array) -> Bandit:
        if self.means is not None:
            return self
        means = self.center + self.spread * jax.random.normal(key, (self.num_actions,))
        return self.unchecked(means=means)

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        noise = jnp.asarray(self._noise)[action]
        reward = jnp.asarray(state)[action] + noise * jax.random.normal(key)
        return jnp.int32(0), state, reward, jnp.bool_(False)

    def model(self) -> Model:
        model = Model.of(probability=1.0, next_state=0, reward=self._known_means)
        return model._replace(
            reward_std=jnp.broadcast_to(self._noise[None, :, None], model.reward.shape)
        )

    @property
    def _noise(self) -> Array:
        return jnp.asarray(self.noise if self.noises is None else self.noises, float).reshape(-1)


class DriftingBandit(Bandit):
    """A bandit whose arm means each follow a random walk.

    Use it to compare constant step sizes with sample averages on a nonstationary task. By default
    all means start at 0. Its `model` describes the first step only, but the metrics `regret` and
    `optimal_action` follow the drift.

    Observations:
        The observation is always 0. The environment's state holds the current arm means, which the
        agent does not see.

    Actions:
        The action is the arm to pull.

    Rewards:
        A pull pays the arm's mean plus normal noise. Every mean then takes a normal step, whose
        standard deviation is `drift`.

    Ending:
        The task never ends.

    References:
        Sutton and Barto (2018), Exercise 2.5.
    """

    spread: float = fields.number(0.0, 0, doc="Standard deviation of the first means.")
    drift: float = fields.number(0.01, 0, doc="Standard deviation of each step of a mean.")

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        pull_key, drift_key = jax.random.split(key)
        observation, _, reward, terminated = super().step(pull_key, state, action)
        drifted = state + self.drift * jax.random.normal(drift_key, state.shape)
        return observation, drifted, reward, terminated


class TwoDoors(Bandit):
    """A two-armed bandit whose better arm is also the noisier.

    It shows why an agent must explore: one bad first try can put a greedy agent off the better door
    for good.

    Observations:
        The observation is always 0.

    Actions:
        0 opens the left door, and 1 the right.

    Rewards:
        By default the left door pays a normal reward of mean 3 and standard deviation 3, and the
        right door one of mean 2 and standard deviation 1.

    Ending:
        The task never ends.

    References:
        Silver's lectures on reinforcement learning, lecture 5, pose the problem. They give no
        distributions, so the defaults are this package's own.
    """

    means: Any = fields.array((3.0, 2.0), doc="Mean reward behind each door.")
    noises: Any = fields.array((3.0, 1.0), doc="Standard deviation behind each door.")


class BernoulliBandit(_Arms):
    """A multi-armed bandit whose arms pay 1 or 0.

    Give `means` to have the same arms in every run. Otherwise each run draws its own, uniformly
    from 0 to 1, which is the prior that `rl.agents.BetaThompsonSampling` starts from.

    Observations:
        The observation is always 0. The environment's state holds the arm means, which the agent
        does not see.

    Actions:
        The action is the arm to pull.

    Rewards:
        A pull pays 1 with a chance that is the arm's mean, and otherwise 0.

    Ending:
        The task never ends.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.envs.BernoulliBandit(means=[0.5, 0.4]).num_actions
        2
    """

    def validate(self) -> None:
        super().validate()
        if self.means is not None and not is_traced(self.means):
            for mean in self.means[(self.means < 0) | (self.means > 1)][:1]:
                raise self.error("means", f"are chances, and must be from 0 to 1; got {mean}")

    def draw(self, key: Array) -> BernoulliBandit:
        if self.means is not None:
            return self
        return self.unchecked(means=jax.random.uniform(key, (self.num_actions,)))

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        wins = jax.random.uniform(key) < jnp.asarray(state)[action]
        return jnp.int32(0), state, wins.astype(float), jnp.bool_(False)

    def model(self) -> Model:
        means = jnp.asarray(self._known_means, float)
        probability = jnp.concatenate([1 - means, means], axis=-1)
        return Model.of(probability=probability, next_state=0, reward=[[[0.0, 1.0]]])
