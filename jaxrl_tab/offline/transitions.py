"""A log of transitions."""

from typing import NamedTuple

from jax import Array


class Transitions(NamedTuple):
    """What `rl.collect` logs: arrays over `[step]`, in the order that the steps were taken.

    Episodes follow one another with no gap. Continuous observations are `[step, dimension]`.

    Attributes:
        observation: Where the step began.
        action: What the policy did.
        reward: What that earned.
        next_observation: The true successor, never the start of the next episode.
        discount: γ, or 0 on termination. Multiply the next value by it.
        terminated: Whether the task itself ended the episode.
        truncated: Whether the time limit did. The end of the log is not a truncation.
        probability: The chance that the action had, which importance ratios divide by.
        episode: The number of episodes that ended before this step.
        time: The number of earlier steps in its episode: the t of γᵗ.
    """

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    discount: Array
    terminated: Array
    truncated: Array
    probability: Array
    episode: Array
    time: Array

    @property
    def last(self) -> Array:
        """Whether an episode ended with each step, either way."""
        return self.terminated | self.truncated

    @property
    def complete(self) -> Array:
        """Whether each step's episode ends within the log, so that its whole return is known."""
        return (self.episode < self.episode[..., -1:]) | self.last[..., -1:]
