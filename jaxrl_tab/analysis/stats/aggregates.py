"""Summaries over many tasks, with stratified bootstrap intervals, after Agarwal et al. (2021).

Every task counts alike. A NaN is never skipped: it makes the summary NaN.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.intervals import require_same_score
from jaxrl_tab.analysis.stats.normalization import MAXIMIZE
from jaxrl_tab.analysis.stats.strata import (
    Bootstrap,
    Strata,
    TaskNames,
    by_name,
    by_task_and_seed,
    entries,
)
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown

STATISTICS = ("iqm", "mean", "median", "optimality_gap")
_DEFAULT_THRESHOLDS = 101
_Statistic = Callable[..., np.ndarray]


def aggregate(
    scores: Any,
    statistic: str = "iqm",
    *,
    target: float = 1.0,
    tasks: TaskNames = None,
    level: float = 0.95,
    resamples: int = 10_000,
    stratified: bool = True,
) -> xr.Dataset:
    """Summarize normalized scores over all tasks and runs, with a bootstrap's percentile interval.

    Args:
        scores: An array over tasks and `seed`, such as `best_scores` gives. It may also be a plain
            `[run, task]` array, or a dict of either kind by agent.
        statistic: `"iqm"` is the interquartile mean of all scores pooled. `"optimality_gap"` is
            their mean shortfall from `target`. `"mean"` and `"median"` are of the tasks' means.
        target: The score beyond which the optimality gap gives no credit.
        tasks: The dimensions that hold the tasks. By default they are `task`, `env` and the
            environment's swept fields.
        level: The chance that the interval is to hold the true value.
        resamples: How many times the bootstrap draws the runs again. It is seeded.
        stratified: Whether each task's runs are drawn by themselves. `False` draws whole seeds,
            for tasks so alike that a seed that is lucky on one is lucky on the others.

    Returns:
        A dataset over the other dimensions, of `estimate`, `low`, `high`, and the counts of `runs`
        and of those that `diverged`.

    Warns:
        FewRunsWarning: If a task has under 10 runs. With only one, there is no interval.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import numpy as np
        >>> scores = np.linspace(0, 1, 60).reshape(20, 3) ** 2
        >>> found = rl.stats.aggregate(scores, "iqm")
        >>> print(f"{found.estimate:.2f}, from {found.low:.1f} to {found.high:.1f}")
        0.27, from 0.2 to 0.4
    """
    if statistic not in STATISTICS:
        raise unknown("statistic", statistic, STATISTICS)
    with naming("target"):
        target = fields.Range()(target)
    bootstrap = Bootstrap.checked(level, resamples, stratified)
    measure = functools.partial(_aggregate, statistic, target)

    def summarize(entry: Any) -> xr.Dataset:
        runs = by_task_and_seed(entry, tasks)
        if statistic == "optimality_gap" and not runs.attrs.get(MAXIMIZE, True):
            raise ConfigError("scores: an optimality gap needs higher to be better; normalize them")
        return _summary(bootstrap, measure, runs)

    _require_one_scale(scores)
    return by_name(scores, summarize)


def performance_profile(
    scores: Any,
    thresholds: Any = None,
    *,
    tasks: TaskNames = None,
    level: float = 0.95,
    resamples: int = 2000,
    stratified: bool = True,
) -> xr.Dataset:
    """Give the share of all runs that score strictly above each threshold, with a pointwise band.

    Args:
        scores: As for `aggregate`.
        thresholds: A number or a list. By default 101 lie evenly over the range of the scores.
        tasks: As for `aggregate`.
        level: The chance that the band is to hold the true share, at each threshold by itself.
        resamples: As for `aggregate`.
        stratified: As for `aggregate`.

    Returns:
        A dataset as from `aggregate`, with a further dimension `threshold`.
    """
    bootstrap = Bootstrap.checked(level, resamples, stratified)
    _require_one_scale(scores)
    if thresholds is None:
        every = entries(scores).values() if isinstance(scores, Mapping) else [scores]
        values = np.concatenate([by_task_and_seed(one, tasks).values.ravel() for one in every])
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0, 1)
        thresholds = np.unique(np.linspace(low, high, _DEFAULT_THRESHOLDS))
    with naming("thresholds"):
        thresholds = np.array([fields.Range()(one) for one in np.ravel(thresholds).tolist()], float)
        if not thresholds.size:
            raise ConfigError("needs at least one")
    measure = functools.partial(_shares_above, thresholds)
    return by_name(
        scores,
        lambda one: _summary(bootstrap, measure, by_task_and_seed(one, tasks), along=thresholds),
    )


def probability_of_improvement(
    first: Any,
    second: Any,
    *,
    tasks: TaskNames = None,
    level: float = 0.95,
    resamples: int = 2000,
    stratified: bool = True,
) -> xr.Dataset:
    """Give the chance that a run of one agent beats a run of another, on a task drawn at random.

    It is the share of all pairs of runs in which the first scores higher, with ties as half,
    averaged over the tasks. It says how often the first wins, and not by how much. Where
    `best_scores` or `normalized_scores` left a minimized score as it is, the lower score wins.

    Args:
        first: A labelled or a plain `[run, task]` array, as for `aggregate`.
        second: The other agent's scores on the same tasks. The number of runs may differ.
        tasks: As for `aggregate`.
        level: The chance that the interval is to hold the true value.
        resamples: As for `aggregate`. The two sides are drawn independently.
        stratified: As for `aggregate`.

    Returns:
        A dataset as from `aggregate`, whose counts are of both sides together.
    """
    bootstrap = Bootstrap.checked(level, resamples, stratified)
    first = by_task_and_seed(first, tasks, "first")
    second = by_task_and_seed(second, tasks, "second")
    require_same_score(first, second)
    if (counts := (first.task.size, second.task.size))[0] != counts[1]:
        raise ConfigError(f"second: has {counts[1]} tasks, and first has {counts[0]}")
    if "task" in first.coords and "task" in second.coords:
        if set(first.task.values) != set(second.task.values):
            raise ConfigError("second: its tasks are not those of first")
        second = second.sel(task=first.task.values)
    sign = 1 if all(side.attrs.get(MAXIMIZE, True) for side in (first, second)) else -1
    return _summary(bootstrap, functools.partial(_wins, sign), *_broadcast(first, second))


def _require_one_scale(scores: Any) -> None:
    if isinstance(scores, dict):
        require_same_score(*(one for one in scores.values() if isinstance(one, xr.DataArray)))


def _broadcast(*sides: xr.DataArray) -> list[xr.DataArray]:
    """The sides over the same leading dimensions, without the labels that are one side's own."""
    sides = tuple(side.drop_vars([n for n in side.coords if not side[n].ndim]) for side in sides)
    try:
        aligned = xr.align(*sides, join="exact", exclude=["task", "seed"])
    except ValueError:
        raise ConfigError("the two sides' settings differ; select one of each with .sel") from None
    return list(xr.broadcast(*aligned, exclude=["task", "seed"]))


def _summary(
    bootstrap: Bootstrap,
    measure: Callable[..., _Statistic],
    *sides: xr.DataArray,
    along: np.ndarray | None = None,
) -> xr.Dataset:
    """The interval of the statistic that `measure` makes, at each point of the other dimensions."""
    others = [name for name in sides[0].dims if name not in ("task", "seed")]
    sides = tuple(_with_whole_flags(side.transpose(*others, "task", "seed")) for side in sides)
    shape, extra = sides[0].shape[:-2], () if along is None else along.shape
    found = np.full((np.prod(shape, dtype=int), 3, *extra), np.nan)
    for row, strata in zip(found, zip(*map(bootstrap.cells, sides), strict=True), strict=True):
        if all(one.is_whole for one in strata):
            with np.errstate(invalid="ignore"):
                row[:] = bootstrap.interval(measure(*strata), *strata, width=row[0].size)
    names = [*others, *["threshold"] * len(extra)]
    columns: dict[str, Any] = {
        name: (names, found[:, at].reshape((*shape, *extra)))
        for at, name in enumerate(("estimate", "low", "high"))
    }
    columns["runs"] = others, sum(bootstrap.counted(side).sum((-2, -1)) for side in sides)
    columns["diverged"] = others, sum(side.diverged.values.sum((-2, -1)) for side in sides)
    labels = sides[0].coords.variables.items()
    summary = xr.Dataset(columns, {n: one for n, one in labels if set(one.dims) <= set(others)})
    return summary if along is None else summary.assign_coords(threshold=along)


def _with_whole_flags(side: xr.DataArray) -> xr.DataArray:
    flags = {n: side[n].variable.set_dims(dict(side.sizes)) for n in ("diverged", "finished")}
    return side.assign_coords(flags)


def _aggregate(statistic: str, target: float, strata: Strata) -> _Statistic:
    scores, weights = strata.scores, strata.weights
    if statistic == "iqm":
        return functools.partial(_interquartile_mean, strata)
    if statistic == "median":
        return functools.partial(_median_of_means, strata)
    values = scores if statistic == "mean" else np.maximum(target - scores, 0)
    return lambda drawn: (values[drawn] * weights).sum(1)


def _median_of_means(strata: Strata, drawn: np.ndarray) -> np.ndarray:
    totals: np.ndarray = np.add.reduceat(strata.scores[drawn], strata.starts, 1)
    means = totals / strata.sizes
    return np.median(means, 1)


def _interquartile_mean(strata: Strata, drawn: np.ndarray) -> np.ndarray:
    rows, count = strata.scores[drawn], len(strata.scores)
    cut = count // 4
    if (strata.sizes == strata.sizes[0]).all():
        return np.sort(rows)[:, cut : count - cut].mean(1)
    # Runs weigh unequally, so the same share of the weight is cut from each end.
    order, share = np.argsort(rows), cut / count
    reached = strata.weights[order].cumsum(1).clip(share, 1 - share)
    kept = np.diff(reached, prepend=share)
    return np.where(kept > 0, np.take_along_axis(rows, order, 1) * kept, 0).sum(1) / kept.sum(1)


def _shares_above(thresholds: np.ndarray, strata: Strata) -> _Statistic:
    ordered, places = np.unique(thresholds, return_inverse=True)
    passed = np.searchsorted(ordered, strata.scores)
    missed, columns = len(ordered) - passed, len(ordered) - 1 - places

    def shares(drawn: np.ndarray) -> np.ndarray:
        totals = _histograms(missed[drawn], len(ordered) + 1, strata.weights).cumsum(1)
        whole = totals[:, -1:]
        return totals.take(columns, 1) / whole

    return shares


def _wins(sign: int, first: Strata, second: Strata) -> _Statistic:
    """By ranks, so that a resample costs as much as its runs, and not as their pairs."""
    ranks, below, not_above = [], [], []
    ours, theirs = (np.split(sign * side.scores, side.starts[1:]) for side in (first, second))
    for own, other, start in zip(ours, theirs, second.starts, strict=True):
        ranks.append(start + np.argsort(order := np.argsort(other)))
        below.append(start + np.searchsorted(other[order], own, "left"))
        not_above.append(start + np.searchsorted(other[order], own, "right"))
    rank, low, high = map(np.concatenate, (ranks, below, not_above))
    earlier, rivals = (np.repeat(one, first.sizes) for one in (second.starts, second.sizes))

    def share(drawn: np.ndarray, drawn_rivals: np.ndarray) -> np.ndarray:
        under = _histograms(rank[drawn_rivals] + 1, len(rank) + 1).cumsum(1)
        lower, no_higher = under[:, low], under[:, high]
        beaten = (lower + no_higher) / 2 - earlier
        return (np.take_along_axis(beaten, drawn, 1) * (first.weights / rivals)).sum(1)

    return share


def _histograms(rows: np.ndarray, bins: int, weights: np.ndarray | None = None) -> np.ndarray:
    """How often each row holds each number below `bins`, with a weight for each column."""
    starts = np.arange(len(rows))[:, None]
    places = rows + bins * starts
    tiled = None if weights is None else np.tile(weights, len(rows))
    return np.bincount(places.ravel(), tiled, bins * len(rows)).reshape(len(rows), bins)
