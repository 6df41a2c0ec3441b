"""What an environment's observations and actions look like."""

from typing import NamedTuple

NO_BOUND = 2**31 - 1
"""A bound of this size or more stands for infinity, as the largest int32 or float32 often does."""


class Discrete(NamedTuple):
    """A space of observations, or of actions, that are whole numbers.

    Attributes:
        size: How many there are. They run from 0 to `size` − 1.
    """

    size: int


class Box(NamedTuple):
    """A space of observations, or of actions, that are vectors of real numbers.

    Features such as tile coding scale observations by these bounds. Nothing clips an observation to
    them, but an action is clipped to them before the environment gets it.

    Attributes:
        low: A tuple of the least value in each dimension, which may be `-math.inf`.
        high: A tuple of the greatest value in each dimension, which may be `math.inf`.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]


Space = Discrete | Box
