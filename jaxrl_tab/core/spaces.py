"""What an environment's observations look like."""

from typing import NamedTuple


class Discrete(NamedTuple):
    """Observations are the whole numbers from 0 to `size` - 1."""

    size: int


class Box(NamedTuple):
    """Observations are vectors within these bounds, which may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]


Space = Discrete | Box
