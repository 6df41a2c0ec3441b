"""Contextual bandits: the arms' means depend on a context, which is drawn anew for each step."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment, discount
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step

_MOST_ARMS = 2**16


class Round(NamedTuple):
    """The state of a `LinearBandit`: its `weights`, and each arm's mean in this context."""

    weights: Array
    means: Array


class LinearBandit(Environment):
    """A contextual bandit whose mean rewards are linear in the context.

    By default each arm a has its own weights, and its mean is θₐᵀx. If the weights are `shared`,
    each arm has its own context instead, and its mean is θᵀxₐ. Unless `weights` are given, each run
    draws them from a standard normal distribution. The metrics `regret`, `cumulative_regret` and
    `optimal_action` are exact, as they use the means.

    Observations:
        The context x, whose entries are normal with a variance of 1 / `dimensions`, so that its
        length is about 1. With `shared` weights, the contexts of all the arms, end to end.

    Actions:
        The action is the arm to pull.

    Rewards:
        A pull pays the arm's mean plus normal noise.

    Ending:
        The task never ends.

    Examples:
        >>> import jaxrl_tab as rl
        >>> len(rl.envs.LinearBandit(arms=3, dimensions=4, shared=True).observation_space.low)
        12

    References:
        Li, Chu, Langford and Schapire (2010), *A Contextual-Bandit Approach to Personalized News
        Article Recommendation*, for weights by arm. Agrawal and Goyal (2013), *Thompson Sampling
        for Contextual Bandits with Linear Payoffs*, for shared ones.
    """

    arms: int = fields.integer(4, 1, _MOST_ARMS, static=True, doc="Number of arms.")
    dimensions: int = fields.integer(5, 1, 4096, static=True, doc="Entries in a context.")
    shared: bool = fields.flag(False, doc="Whether the arms differ in context and not in weights.")
    weights: Any = fields.array(
        None, doc="θ, as [dimension, arm], or [dimension] if shared; None draws it for each run."
    )
    noise: float = fields.number(1.0, 0, doc="Standard deviation of a reward.")
    gamma: float = discount(0.0)

    def validate(self) -> None:
        if self.weights is not None and self.weights.shape != self._shape:
            cause = f"must have shape {self._shape}, by `dimensions`, `arms` and `shared`"
            raise self.error("weights", f"{cause}; got {self.weights.shape}")

    @property
    def observation_space(self) -> Box:
        return _unbounded(self.dimensions * (self.arms if self.shared else 1))

    @property
    def num_actions(self) -> int:
        return self.arms

    def draw(self, key: Array) -> LinearBandit:
        if self.weights is not None:
            return self
        return self.unchecked(weights=jax.random.normal(key, self._shape))

    def reset(self, key: Array) -> tuple[Array, Round]:
        weights_key, context_key = jax.random.split(key)
        return self._round(context_key, jnp.asarray(self.draw(weights_key).weights, float))

    def step(self, key: Array, state: Round, action: Array) -> tuple[Array, Round, Array, Array]:
        check_step(self, action=action)
        noise_key, context_key = jax.random.split(key)
        reward = state.means[action] + self.noise * jax.random.normal(noise_key)
        return *self._round(context_key, state.weights), reward, jnp.bool_(False)

    def regret(self, state: Round, action: Array) -> Array:
        """Measure what one pull loses on average. The `regret` metric uses this.

        Args:
            state: The environment's state before the pull.
            action: The arm that was pulled.

        Returns:
            The best arm's mean in this context, less the mean of the arm that was pulled.
        """
        return jnp.max(state.means) - state.means[action]

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self.dimensions,) if self.shared else (self.dimensions, self.arms)

    def _round(self, key: Array, weights: Array) -> tuple[Array, Round]:
        shape = (self.arms, self.dimensions) if self.shared else (self.dimensions,)
        context = jax.random.normal(key, shape) * self.dimensions**-0.5
        return context.ravel(), Round(weights, context @ weights)


class DataBandit(Environment):
    """A contextual bandit that is made from a table of your own data.

    Each step draws a row at random, with replacement. Give `rewards` if you know what every arm
    pays in every row. Or give `labels`, which turns classification into a bandit whose arms are the
    classes. The metric `regret` is measured against each row's best arm, which a linear agent may
    be unable to find.

    Observations:
        The row of `contexts`, as it is.

    Actions:
        The action is the arm to pull.

    Rewards:
        A pull pays its entry of `rewards`. With `labels` it pays 1 for the row's label, and 0 for
        any other.

    Ending:
        The task never ends.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.envs.DataBandit(contexts=[[0.1, 1.0], [0.9, 0.2]], labels=[2, 0]).num_actions
        3
    """

    contexts: Any = fields.array(doc="What the agent sees, as [row, dimension].")
    rewards: Any = fields.array(None, doc="What each arm pays, as [row, arm].")
    labels: Any = fields.array(None, doc="The one arm that pays in each row, numbered from 0.")
    gamma: float = discount(0.0)

    # Found once from the values, because shapes follow from it.
    classes: Any = fields.declare(fields.STATIC, None, init=False, repr=False)

    def validate(self) -> None:
        if self.contexts.ndim != 2 or not self.contexts.size:
            raise self.error("contexts", f"must be [row, dimension]; got {self.contexts.shape}")
        if (self.rewards is None) == (self.labels is None):
            raise self.error("rewards", "give either these or labels, and not both")
        rows = len(self.contexts)
        if self.labels is not None:
            object.__setattr__(self, "classes", self._count_classes(rows))
        elif self.rewards.ndim != 2 or len(self.rewards) != rows or not self.rewards.size:
            raise self.error("rewards", f"must be [{rows} rows, arm]; got {self.rewards.shape}")

    @property
    def observation_space(self) -> Box:
        return _unbounded(self.contexts.shape[1])

    @property
    def num_actions(self) -> int:
        return self.classes or self.rewards.shape[1]

    def reset(self, key: Array) -> tuple[Array, Array]:
        row = jax.random.randint(key, (), 0, len(self.contexts), jnp.int32)
        return jnp.asarray(self.contexts, float)[row], row

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        return *self.reset(key), self._payoffs(state)[action], jnp.bool_(False)

    def regret(self, state: Array, action: Array) -> Array:
        """Measure what one pull loses. The `regret` metric uses this.

        Args:
            state: The environment's state before the pull, which is the number of the row.
            action: The arm that was pulled.

        Returns:
            The best reward in that row, less that of the arm that was pulled.
        """
        payoffs = self._payoffs(state)
        return jnp.max(payoffs) - payoffs[action]

    def _payoffs(self, row: Array) -> Array:
        if self.labels is None:
            return jnp.asarray(self.rewards, float)[row]
        return jax.nn.one_hot(jnp.asarray(self.labels, jnp.int32)[row], self.classes, dtype=float)

    def _count_classes(self, rows: int) -> int:
        if is_traced(self.labels):
            raise self.error("labels", "set the number of arms, so cannot be traced; give rewards")
        if self.labels.shape != (rows,):
            raise self.error("labels", f"need one for each of {rows} rows; got {self.labels.shape}")
        labels = np.asarray(self.labels, float)
        for label in labels[(labels < 0) | (labels >= _MOST_ARMS) | (labels % 1 != 0)][:1]:
            cause = f"must be whole numbers from 0 to {_MOST_ARMS - 1:,}"
            raise self.error("labels", f"{cause}; got {label:g}")
        return int(labels.max()) + 1


def _unbounded(dimensions: int) -> Box:
    return Box((-math.inf,) * dimensions, (math.inf,) * dimensions)
