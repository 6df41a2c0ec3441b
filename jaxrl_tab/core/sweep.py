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
    """Mark a field as one whose values a study should try in turn.

    Any field of an agent, of an environment or of their parts takes a sweep. A `Study` runs every
    combination of its sweeps, and each becomes a dimension of the result. Ordinary numbers all
    share one compiled program, and a static field needs one for each value.

    Args:
        values: The values to try, or a mapping from labels to values. Labels are useful when the
            values are components.
        along: The name of a dimension to share. Sweeps along the same name vary together, and must
            be equally long.

    Returns:
        A marker to give in place of a field's value.

    Examples:
        Three step sizes, two rates of exploration and ten seeds make 60 runs.

        >>> import jaxrl_tab as rl
        >>> policy = rl.policies.EpsilonGreedy(rl.sweep([0.05, 0.1]))
        >>> agent = rl.agents.QLearning(alpha=rl.sweep([0.1, 0.3, 0.5]), policy=policy)
        >>> rl.Study(rl.envs.CliffWalking(), agent, seeds=10, steps=1000).runs
        60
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
    """Sweep a field over values that are evenly spaced on a log scale, as suits a step size.

    The values between the ends are rounded to 6 digits, so that you can type one to select it from
    the result.

    Args:
        low: The first value, which must be above 0.
        high: The last value, which must be above `low`.
        count: The number of values, at least 2.
        along: The name of a dimension to share. Sweeps along the same name vary together, and must
            be equally long.

    Returns:
        A marker to give in place of a field's value.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.log_sweep(0.001, 1.0, 4).values
        (0.001, 0.01, 0.1, 1.0)
    """
    count = _check_range("log_sweep", low, high, count, fewest=2, log=True)
    inner = (_between(low, high, step / (count - 1), log=True) for step in range(1, count - 1))
    return Sweep((low, *inner, high), along=along)


def random_sweep(
    low: float, high: float, count: int, *, log: bool = False, seed: int = 0, along: str = "sample"
) -> Any:
    """Sweep a field over random draws from a range, for a random search.

    Use it when there are too many fields to try every combination. Sampled fields share one
    dimension by default, so two of them with a count of 20 make 20 settings, not 400. Each field
    has its own random stream, and a larger count keeps the earlier draws. Draws are rounded to 6
    digits, and are whole numbers in a field that holds those.

    Args:
        low: The lower end of the range.
        high: The upper end of the range.
        count: The number of draws.
        log: Whether the draws are uniform on a log scale. If so, `low` must be above 0.
        seed: Selects the draws. It has nothing to do with the seeds of the runs.
        along: The name of the dimension that the draws lie along.

    Returns:
        A marker to give in place of a field's value.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.SarsaLambda(
        ...     alpha=rl.random_sweep(0.01, 1, 20, log=True), lam=rl.random_sweep(0, 1, 20)
        ... )
        >>> rl.Study(rl.envs.CliffWalking(), agent, seeds=1, steps=1000).runs
        20
    """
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
