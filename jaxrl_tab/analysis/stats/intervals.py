"""Intervals over seeds.

A NaN is never skipped: it makes the estimate NaN. Only runs that a partial study has not yet done
are left out, and `runs` counts the rest.
"""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import special

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown

SCORED_BY = "scored_by"  # the attribute that says what a held-out score measures
SCALE = "scale"  # the attribute that tells apart the yardsticks of normalized scores
_MOST_RESAMPLED = 2**23  # numbers held at once
_FEWEST_TO_STUDENTIZE = 4  # with fewer seeds kept, too many resamples have no spread
_TRIMMED = {"mean": 0, "iqm": 0.25}  # the share of seeds that each statistic drops at each end


def confidence_interval(
    values: xr.DataArray,
    *,
    level: float = 0.95,
    method: str | None = None,
    statistic: str = "mean",
    resamples: int = 2000,
) -> xr.Dataset:
    """Say where the true mean of a score lies, from its values over seeds.

    Use it for error bars. It narrows as seeds are added; for the spread of single runs, which does
    not, use `tolerance_interval`. A NaN among the values makes the estimate NaN, so that runs
    which diverged are never dropped unnoticed.

    Args:
        values: An array with a `seed` dimension, such as `area_under_curve` or `curves` gives.
            A plain list or vector counts as one value for each seed.
        level: The chance that the interval holds the true value.
        method: `"t"` for Student's interval, which is the default for the mean. `"bootstrap"` is
            seeded and studentized, and widens t on the side that the scores are skewed to.
        statistic: `"mean"`, or `"iqm"` for the interquartile mean, which needs the bootstrap.
        resamples: How many times the bootstrap draws the seeds again.

    Returns:
        A dataset over the other dimensions, of `estimate`, `low`, `high`, `standard_error` and the
        count of `runs`. If `values` flags the runs that `diverged`, it counts those too.

    Examples:
        >>> import jaxrl_tab as rl
        >>> found = rl.stats.confidence_interval([1.0, 2.0, 3.0])
        >>> print(f"{found.estimate:.2f}, from {found.low:.2f} to {found.high:.2f}")
        2.00, from -0.48 to 4.48
    """
    level = checked_share("level", level)
    if statistic not in _TRIMMED:
        raise unknown("statistic", statistic, _TRIMMED)
    method = method or ("t" if statistic == "mean" else "bootstrap")
    if method not in ("t", "bootstrap"):
        raise unknown("method", method, ("t", "bootstrap"))
    if method == "t" and statistic != "mean":
        raise ConfigError("method: the t interval is only for the mean; use 'bootstrap'")
    with naming("resamples"):
        resamples = fields.Range(100, 10**6, whole=True)(resamples)

    def interval(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        count = rows.shape[1]
        cut = int(count * _TRIMMED[statistic])
        estimate, error = _trimmed_mean(rows, cut)
        reach = error * special.stdtrit(count - 2 * cut - 1, (1 + level) / 2)
        low, high = estimate - reach, estimate + reach
        if method == "t" or count < 2:
            return estimate, low, high, error
        # Resamples never leave the range of the seeds, so on a few they alone cover too seldom.
        lowest, highest, error = _bootstrap(rows, cut, level, resamples)
        return estimate, np.minimum(low, lowest), np.maximum(high, highest), error

    return _over_seeds(values, interval, ("estimate", "low", "high", "standard_error"))


def tolerance_interval(
    values: xr.DataArray, *, coverage: float = 0.9, level: float = 0.95
) -> xr.Dataset:
    """Say where single runs lie, which shows how far one run of an agent can be trusted.

    The ends are order statistics, so the scores may have any distribution. With too few seeds
    (under 46 at the defaults) the ends are infinite.

    Args:
        values: An array with a `seed` dimension, such as `area_under_curve` or `curves` gives.
        coverage: The share of all runs that the interval is to hold.
        level: The chance that it holds at least that share.

    Returns:
        A dataset over the other dimensions, of the median as `estimate`, `low`, `high` and the
        count of `runs`. If `values` flags the runs that `diverged`, it counts those too.
    """
    coverage, level = checked_share("coverage", coverage), checked_share("level", level)

    def interval(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        count = rows.shape[1]
        # The share between the k-th smallest and the k-th largest is Beta(n + 1 − 2k, 2k).
        depths = np.arange(1, count // 2 + 1)
        depth = np.sum(special.betaincc(count + 1 - 2 * depths, 2 * depths, coverage) >= level)
        ordered = np.pad(np.sort(rows), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        return np.median(rows, 1), ordered[:, depth], ordered[:, -1 - depth]

    return _over_seeds(values, interval, ("estimate", "low", "high"))


def compare(
    first: xr.DataArray, second: xr.DataArray, *, level: float = 0.95, method: str = "t"
) -> xr.Dataset:
    """Say by how much one setting beats another, comparing them seed by seed.

    Runs with the same seed share the environment's randomness, which their difference cancels.
    So this interval is often narrower than the two settings' own intervals suggest.

    Args:
        first: Scores with a `seed` dimension, such as the `held_out` scores of a `Best`.
        second: The scores to subtract, for the same seeds.
        level: The chance that the interval holds the true difference.
        method: `"t"` or `"bootstrap"`, as for `confidence_interval`.

    Returns:
        The `confidence_interval` of `first` − `second`. Its `diverged` counts the pairs in which
        either run did.
    """
    require_same_seeds(first, second)
    require_same_score(first, second)
    first, second = xr.align(first, second)
    difference = first.reset_coords(drop=True) - second.reset_coords(drop=True)
    if not difference.size:
        raise ConfigError("the two sides share no setting; select one of each with .sel(...)")
    diverged = (flag_of(first, "diverged", False) | flag_of(second, "diverged", False)) > 0
    finished = flag_of(first, "finished", True) & flag_of(second, "finished", True)
    difference = difference.assign_coords(diverged=diverged, finished=finished)
    return confidence_interval(difference, level=level, method=method)


def require_same_seeds(*sides: xr.DataArray) -> None:
    """Refuse scores that cannot be paired."""
    if len({frozenset(_seeded(side).seed.values) for side in sides}) > 1:
        raise ConfigError("seed: a paired comparison needs the same seeds on both sides")


def require_same_score(*sides: xr.DataArray) -> None:
    """Refuse scores that are known to measure different things."""
    names = list(dict.fromkeys(side.attrs[SCORED_BY] for side in sides if SCORED_BY in side.attrs))
    if len(names) > 1:  # each default follows from its own agent's data
        raise ConfigError(
            f"score: one side is scored by {names[0]} and the other by {names[1]}; "
            "give best the same score for both"
        )
    if len({side.attrs[SCALE] for side in sides if SCALE in side.attrs}) > 1:
        raise ConfigError(
            "normalize: the sides were normalized apart, so their scales differ; "
            "take both from one call of best_scores or normalized_scores on the whole result"
        )


def _trimmed_mean(rows: np.ndarray, cut: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean without the `cut` least and greatest, and its standard error, after Yuen."""
    count, kept, winsorized = rows.shape[1], rows, rows
    if cut:
        kept = np.sort(rows)[:, cut:-cut]
        winsorized = np.clip(rows, kept[:, :1], kept[:, -1:])
    first = kept[:, :1]  # taken off, so that equal values have a spread of exactly 0
    spread, degrees = (winsorized - first).std(1), count - 2 * cut - 1
    return kept.mean(1), spread * np.sqrt(count / np.float64(degrees * (degrees + 1)))


def _bootstrap(rows: np.ndarray, cut: int, level: float, resamples: int) -> np.ndarray:
    """Each row's interval, studentized where it can be, and its standard error."""
    count, tails = rows.shape[1], [(1 - level) / 2, (1 + level) / 2]
    sizes = np.diff([*range(0, resamples, max(_MOST_RESAMPLED // count, 1)), resamples])
    found = np.empty((3, len(rows)))
    for position, (row, estimate, error) in enumerate(
        zip(rows, *_trimmed_mean(rows, cut), strict=True)
    ):
        stream = np.random.default_rng(0)
        draws = [_trimmed_mean(stream.choice(row, (size, count)), cut) for size in sizes]
        means, errors = np.concatenate(draws, 1)
        studentized = estimate - (means - estimate) * error / errors
        has_scale = (errors > 0) & (error > 0) & (count - 2 * cut >= _FEWEST_TO_STUDENTIZE)
        plausible = np.where(has_scale, studentized, means)
        found[:, position] = *np.quantile(plausible, tails), means.std(ddof=1)
    return found


def _over_seeds(
    values: xr.DataArray,
    summarize: Callable[[np.ndarray], tuple[np.ndarray, ...]],
    names: tuple[str, ...],
) -> xr.Dataset:
    """Apply `summarize` to `[row, seed]` arrays of the finished runs."""
    if not isinstance(values, xr.DataArray | xr.Dataset) and np.ndim(values) == 1:
        values = xr.DataArray(np.asarray(values), dims="seed")
    values = _seeded(values).transpose(..., "seed")
    finished = flag_of(values, "finished", True).broadcast_like(values).transpose(*values.dims)
    rows, done = (array.values.reshape(-1, values.sizes["seed"]) for array in (values, finished))
    counts, found = done.sum(1), np.full((len(names), len(rows)), np.nan)
    for count in np.unique(counts[counts > 0]):
        alike = counts == count
        sample = rows[done & alike[:, None]].reshape(-1, count).astype(float)
        with np.errstate(all="ignore"):
            found[:, alike] = np.where(np.isnan(sample).any(1), np.nan, summarize(sample))
    frame = values.isel(seed=0, drop=True).drop_vars(["diverged", "finished"], errors="ignore")
    columns = dict(zip(names, found, strict=True)) | {"runs": counts}
    summary = xr.Dataset({n: frame.copy(data=c.reshape(frame.shape)) for n, c in columns.items()})
    if "diverged" in values.coords:
        summary["diverged"] = flag_of(values, "diverged", False).sum("seed")
    return summary


def flag_of(values: xr.DataArray, name: str, default: bool) -> xr.DataArray:
    """The runs' `diverged` or `finished` flags, or `default` for each seed if they have none."""
    flags = values[name] if name in values.coords else xr.full_like(values.seed, default, bool)
    return flags.reset_coords(drop=True)


def _seeded(values: xr.DataArray) -> xr.DataArray:
    if not isinstance(values, xr.DataArray) or not values.sizes.get("seed"):
        raise ConfigError("values: must be a DataArray over seed, such as area_under_curve gives")
    return values


def checked_share(name: str, value: float) -> float:
    """`value`, if it lies between 0 and 1."""
    with naming(name):
        return fields.Range(above=0, high=0.999999)(value)
