"""What an environment's observations look like."""

from typing import NamedTuple

NO_BOUND = 2**31 - 1
"""A bound of this size or more stands for infinity, as the largest int32 or float32 often does."""


class Discrete(NamedTuple):
    """Observations are the whole numbers from 0 to `size` - 1."""

    size: int


class Box(NamedTuple):
    """Observations are vectors within these bounds, which may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]


Space = Discrete | Box
