"""The markers that turn a field into a dimension of a study."""

import math
import numbers
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.errors import ConfigError

MOST_SETTINGS = 10**6


@dataclass(frozen=True, eq=False)
class Sweep:
    """Values to try for one field. Sweeps `along` the same name vary together."""

    values: tuple[Any, ...]
    labels: tuple[Any, ...] | None = None
    along: str | None = None

    def __post_init__(self) -> None:
        if not (self.along is None or (isinstance(self.along, str) and self.along.isidentifier())):
            raise ConfigError(f"along: must be a name, such as 'pair'; got {self.along!r}")

    def drawn(self, field: str) -> Sweep:
        """The sweep with the values that it has in `field`."""
        return self


@dataclass(frozen=True, eq=False)
class RandomSweep(Sweep):
    """`values` are the two ends of a range, so that checking them checks any draw."""

    count: int = 1
    log: bool = False
    seed: int = 0

    def drawn(self, field: str) -> Sweep:
        # Each field has its own stream, and a larger count keeps the earlier draws.
        stream = random.Random(f"{self.seed} {field}")
        low, high = self.values
        whole = isinstance(low, int)  # the field has made them so
        shares = (stream.random() for _ in range(self.count))
        draws = (_between(low, high + whole, share, self.log) for share in shares)
        kept = (min(max(math.floor(draw) if whole else draw, low), high) for draw in draws)
        return Sweep(tuple(kept), along=self.along)


def sweep(values: Iterable[Any] | Mapping[Any, Any], *, along: str | None = None) -> Any:
    """Try each of `values` in a field. A mapping gives them labels.

    Sweeps `along` the same name share one dimension: first values together, then second ones.
    """
    if isinstance(values, Mapping):
        return Sweep(tuple(values.values()), tuple(values), along)
    if isinstance(values, np.ndarray | jax.Array):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ConfigError(f"sweep: needs a list of values or a mapping of labels, got {values!r}")
    if isinstance(values, range) and len(values) > MOST_SETTINGS:
        raise ConfigError(f"sweep: has {len(values):,} values; the limit is {MOST_SETTINGS:,}")
    return Sweep(tuple(values), along=along)


def log_sweep(low: float, high: float, count: int, *, along: str | None = None) -> Any:
    """Try `count` values from `low` to `high`, each a fixed multiple of the last, to 6 digits."""
    count = _check_range("log_sweep", low, high, count, fewest=2, log=True)
    inner = (_between(low, high, step / (count - 1), log=True) for step in range(1, count - 1))
    return Sweep((low, *inner, high), along=along)


def random_sweep(
    low: float, high: float, count: int, *, log: bool = False, seed: int = 0, along: str = "sample"
) -> Any:
    """Try `count` uniform or log-uniform draws. Fields sampled `along` one name vary together."""
    if not isinstance(log, bool | np.bool_):
        raise ConfigError(f"random_sweep: log must be true or false; got {log!r}")
    if not _is_number(seed) or seed % 1:
        raise ConfigError(f"random_sweep: seed must be a whole number; got {seed!r}")
    count = _check_range("random_sweep", low, high, count, fewest=1, log=log)
    return RandomSweep((low, high), None, along, count, log, int(seed))


def _between(low: float, high: float, share: float, log: bool) -> float:
    """Rounded, so that the value can be typed to select it."""
    return float(f"{low * (high / low) ** share if log else low + (high - low) * share:.6g}")


def _check_range(name: str, low: Any, high: Any, count: Any, fewest: int, log: bool) -> int:
    if not (_is_number(low) and _is_number(high)) or low >= high or (log and low <= 0):
        order = "0 < low < high" if log else "low < high"
        raise ConfigError(f"{name}: needs numbers with {order}; got {low!r} and {high!r}")
    if not _is_number(count) or not fewest <= count <= MOST_SETTINGS or count % 1:
        allowed = f"a whole number from {fewest} to {MOST_SETTINGS:,}"
        raise ConfigError(f"{name}: count must be {allowed}; got {count!r}")
    return int(count)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
