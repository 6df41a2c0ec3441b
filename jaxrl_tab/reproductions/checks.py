"""Our value beside a reference value, and how far apart they may be.

A reference that is given as text is held to its digits: "0.812" may be off by 0.0005.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

PUBLISHED = "published"
READ_OFF = "read off the figure"
SOLVED = "recomputed exactly"
SIMULATED = "recomputed by simulation"

# A sound result is further off than this about once in 16,000 checks.
_STANDARD_ERRORS = 4
_RESAMPLES = 500


class Check(NamedTuple):
    """`ours` passes if it lies from `low` to `high`. `source` says where `reference` is from."""

    what: str
    ours: float
    reference: float
    low: float
    high: float
    source: str

    @property
    def passed(self) -> bool:
        return math.isfinite(self.high - self.low) and self.low <= self.ours <= self.high


Reproduced = tuple[Figure, list[Check]]


def within(what: str, ours: Any, reference: Any, tolerance: float, source: str) -> Check:
    """One number, with a fixed tolerance."""
    reference, tolerance = float(reference), float(tolerance)
    return Check(what, float(ours), reference, reference - tolerance, reference + tolerance, source)


def exact(what: str, ours: Any, reference: str, source: str = SOLVED) -> Check:
    """One number, to the digits of the reference."""
    return within(what, ours, reference, _rounding(reference), source)


def same(what: str, ours: Any, reference: Any, source: str = SOLVED) -> Check:
    """Two arrays, of which no entry may differ."""
    differing = np.sum(np.asarray(ours) != np.asarray(reference))
    return within(f"{what}: entries that differ", differing, 0, 0, source)


def sampled(
    what: str, values: xr.DataArray, reference: Any, slack: float = 0, source: str = SOLVED
) -> Check:
    """A mean over seeds, within its sampling error and `slack`."""
    sample = _by_seed(values)
    error = _standard_error(sample, len(sample))
    return within(what, sample.mean(), reference, _STANDARD_ERRORS * error + slack, source)


def read_off(what: str, values: xr.DataArray, reference: float, axis: float) -> Check:
    """A mean over seeds against a figure, which can be read to 3% of the length of its `axis`."""
    return sampled(what, values, reference, 0.03 * axis, READ_OFF)


def simulated(
    what: str,
    values: xr.DataArray,
    reference: str,
    runs: int,
    statistic: Callable[[np.ndarray], Any] = np.mean,
    widest: float = math.inf,
) -> Check:
    """A statistic over seeds against that of `runs` other runs, within both sampling errors.

    Wild runs would widen their own tolerance, so it can be held to `widest`.
    """
    sample = _by_seed(values)
    error = math.hypot(*(_standard_error(sample, size, statistic) for size in (len(sample), runs)))
    tolerance = min(_STANDARD_ERRORS * error + _rounding(reference), widest)
    return within(what, statistic(sample), reference, tolerance, SIMULATED)


def _by_seed(values: xr.DataArray) -> np.ndarray:
    """Any other dimension is refused, as it would spoil the count of runs."""
    return values.transpose("seed").values.astype(float)


def _rounding(number: str) -> float:
    return 0.5 * 10.0 ** int(Decimal(number).as_tuple().exponent)


def _standard_error(sample: np.ndarray, size: int, statistic: Any = np.mean) -> float:
    """Of the statistic of `size` runs like these: by the bootstrap, unless it is the mean."""
    if statistic is np.mean:
        return sample.std(ddof=1) / math.sqrt(size)
    resamples = np.random.default_rng(0).choice(sample, (_RESAMPLES, size))
    return np.std([statistic(resample) for resample in resamples], ddof=1)
