"""The finite model, which serves both sampling and planning."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Model(NamedTuple):
    """The exact dynamics of a finite task, for both sampling and planning.

    Each state and action has a list of outcomes. All lists have the same length, and are padded
    with outcomes of probability 0, so a sparse task takes little memory. An environment's `model`
    method returns one, and `Model.of` is the easiest way to build it. Its numbers are checked when
    a run or a planner uses it. For arrays from elsewhere, `rl.envs.FiniteMDP` is simpler.

    Attributes:
        probability: The `[state, action, outcome]` probabilities.
        next_state: The `[state, action, outcome]` states that the outcomes lead to.
        reward: The `[state, action, outcome]` mean rewards.
        terminated: A `[state, action, outcome]` mask of the outcomes that end the episode. Nothing
            is earned after one.
        terminal: A `[state]` mask of the states that the agent never acts in, such as exits and
            walls. Their value is 0, and metrics leave them out.
        start_states: The `[start]` states that an episode may begin in.
        start_probability: The `[start]` probabilities of those states.
        reward_std: The `[state, action, outcome]` standard deviations of normal noise on the
            rewards, or `None` for no noise.
        legal: A `[state, action]` mask of the legal actions, or `None` if all are.
    """

    probability: Array
    next_state: Array
    reward: Array
    terminated: Array
    terminal: Array
    start_states: Array
    start_probability: Array
    reward_std: Array | None = None
    legal: Array | None = None

    @classmethod
    def of(
        cls,
        *,
        probability: Any,
        next_state: Any,
        reward: Any,
        terminal: Any = False,
        start: Any = None,
        legal: Any = None,
    ) -> Model:
        """Build a model whose episodes end on entering a terminal state.

        The first three arguments are broadcast against each other to `[state, action, outcome]`, so
        each may be a scalar or have axes of length 1. `rl.envs.FiniteEnvironment` has an example.

        Args:
            probability: The probability of each outcome.
            next_state: The state that each outcome leads to.
            reward: The reward of each outcome.
            terminal: A `[state]` mask of the terminal states. By default there are none.
            start: The first state, or a list of equally likely ones. By default it is the first
                state that is not terminal.
            legal: A `[state, action]` mask of the legal actions, or `None` if all are.

        Returns:
            The model, with no noise on its rewards.
        """
        probability, next_state, reward = jnp.broadcast_arrays(
            jnp.asarray(probability, float),
            jnp.asarray(next_state, jnp.int32),
            jnp.asarray(reward, float),
        )
        terminal = jnp.broadcast_to(jnp.asarray(terminal), len(next_state))
        start = jnp.atleast_1d(
            jnp.asarray(terminal.argmin() if start is None else start, jnp.int32)
        )
        return cls(
            probability=probability,
            next_state=next_state,
            reward=reward,
            terminated=terminal[next_state],
            terminal=terminal,
            start_states=start,
            start_probability=jnp.full(len(start), 1 / len(start), float),
            legal=None if legal is None else jnp.asarray(legal),
        )

    @property
    def num_states(self) -> int:
        """The number of states, terminal ones included."""
        return self.probability.shape[0]

    @property
    def num_actions(self) -> int:
        """The number of actions, whether or not they are legal everywhere."""
        return self.probability.shape[1]

    @property
    def start(self) -> Array:
        """The `[state]` probabilities with which an episode begins in each state."""
        nowhere = jnp.zeros(self.num_states, self.start_probability.dtype)
        return nowhere.at[self.start_states].add(self.start_probability)
