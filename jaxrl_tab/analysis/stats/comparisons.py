"""Comparing many agents at once, so that the chance of any false finding stays small."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from jaxrl_tab.analysis.stats.choosing import Best
from jaxrl_tab.analysis.stats.intervals import (
    checked_share,
    confidence_interval,
    require_same_score,
    require_same_seeds,
)
from jaxrl_tab.analysis.stats.normalization import mean_over_tasks
from jaxrl_tab.analysis.stats.strata import by_task_and_seed, marked_as_tasks
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown


def compare_all(
    scores: xr.DataArray | Mapping[Any, xr.DataArray | Best],
    baseline: Any = None,
    *,
    over: str = "agent",
    level: float = 0.95,
    corrected: bool = True,
) -> pd.DataFrame:
    """Compare every pair of agents seed by seed, with a correction for making many comparisons.

    Each pair gets a paired t-test. The p-values are adjusted by Holm's method, and the intervals
    are widened by Bonferroni's, so that they all hold at once. Holm's is the stronger, so a pair
    can be significant while its interval just holds 0.

    Args:
        scores: An array over `agent` and `seed`, such as `best_scores` gives. Any tasks are first
            averaged for each seed. It may also be a dict by name, of `[seed]` arrays or of `Best`s.
        baseline: Compares the others only with this one, which needs less of a correction.
        over: The dimension whose entries are compared, such as `"alpha"`.
        level: The chance that all intervals hold, and that no true tie is called significant.
        corrected: `False` treats each comparison as if it were the only one.

    Returns:
        A table of `first`, `second`, the `estimate` of `first` − `second` with its `low` and
        `high`, `p_value`, `significant`, and the counts of paired `runs` and of those in which
        either `diverged`. A pair with a NaN score has no estimate, and is not significant.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import xarray as xr
        >>> runs = [[1.0, 2.0, 3.0, 4.0], [1.1, 1.9, 3.2, 4.0], [3.0, 4.1, 4.9, 6.0]]
        >>> scores = xr.DataArray(runs, {"agent": ["a", "b", "c"]}, ["agent", "seed"])
        >>> rl.stats.compare_all(scores, baseline="a")[["first", "second", "significant"]]
          first second  significant
        0     b      a        False
        1     c      a         True
    """
    level, sides = checked_share("level", level), _sides(scores, over)
    names = list(sides)
    if baseline is None:
        pairs = list(itertools.combinations(range(len(names)), 2))
    elif baseline in names:
        pairs = [(at, names.index(baseline)) for at, name in enumerate(names) if name != baseline]
    else:
        raise unknown("baseline", baseline, map(str, names))
    first, second = np.transpose(pairs)
    values = np.array([side.values for side in sides.values()])
    diverged = np.array([side.diverged.values > 0 for side in sides.values()])
    finished = np.array([side.finished.values for side in sides.values()])
    diverged, unscored = diverged[first] | diverged[second], diverged & np.isnan(values)
    # A run that diverged spoils its pair, whether or not the other side is done.
    finished = finished[first] & finished[second] | unscored[first] | unscored[second]
    axes = "pair", "seed"
    flags = {"diverged": (axes, diverged), "finished": (axes, finished)}
    found = confidence_interval(xr.DataArray(values[first] - values[second], flags, axes))

    estimate, error, runs = (found[n].values for n in ("estimate", "standard_error", "runs"))
    with np.errstate(all="ignore"):
        statistic = np.where((estimate == 0) & (error == 0), 0, estimate / error)
    p_values = 2 * special.stdtr(runs - 1, -abs(statistic))
    p_values = _holm(p_values) if corrected else p_values
    reach = -error * special.stdtrit(runs - 1, (1 - level) / (len(pairs) if corrected else 1) / 2)
    return pd.DataFrame(
        {
            "first": [names[at] for at in first],
            "second": [names[at] for at in second],
            "estimate": estimate,
            "low": estimate - reach,
            "high": estimate + reach,
            "p_value": p_values,
            "significant": p_values <= 1 - level,
            "runs": runs,
            "diverged": found.diverged.values,
        }
    )


def _holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN sorts last, and so still counts as a comparison."""
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _sides(scores: Any, over: str) -> dict[Any, xr.DataArray]:
    """Each side's `[seed]` scores, with the seeds in one order."""
    if isinstance(scores, xr.DataArray):
        if over not in (known := [str(name) for name in scores.dims if name != "seed"]):
            raise unknown("dimension for over", over, known)
        if len(set(names := scores[over].values.tolist())) < len(names):
            raise ConfigError(f"over: the labels of {over} must differ")
        scores = {name: scores.isel({over: at}) for at, name in enumerate(names)}
    if not isinstance(scores, dict):
        raise ConfigError("scores: must be a DataArray such as best_scores gives, or a dict")
    if len(scores) < 2:
        raise ConfigError(f"scores: a comparison needs at least two sides; got {len(scores)}")
    sides, tasks = {}, set()
    for name, side in scores.items():
        with naming(str(name)):
            side = side.held_out if isinstance(side, Best) else side
            if not isinstance(side, xr.DataArray):
                raise ConfigError("must be a Best, or a DataArray over seed, which pairs the runs")
            side = by_task_and_seed(side, marked_as_tasks(side))
            if others := ", ".join(map(str, side.dims[:-2])):
                raise ConfigError(f"has several settings; select one {others}, or use best_scores")
        tasks.add(frozenset(side.task.values.tolist()))
        sides[name] = mean_over_tasks(side).assign_coords(seed=side.seed.values)
    if len(tasks) > 1:
        raise ConfigError("scores: the sides must have the same tasks")
    require_same_seeds(*sides.values())
    require_same_score(*sides.values())
    return {name: side.sortby("seed") for name, side in sides.items()}
