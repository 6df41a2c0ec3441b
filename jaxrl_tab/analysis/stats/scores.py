"""From a run's curves to one number.

Each function gives one value for each run, with the runs' `diverged` flags as a coordinate, so that
statistics can count them. A diverged run scores NaN, unless it is given a score.
"""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.bins import episodes_in, over_steps, time_of, widths
from jaxrl_tab.analysis.stats.own_scores import ScoreFunction, imported, name_of, scores_from
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.metrics.names import STEP_WEIGHTED
from jaxrl_tab.study import Result

Data = Result | xr.Dataset
_COUNTS = ("episodes", "terminations")
_PER_EPISODE = ("episode_return", "episode_length")
_LEAST_SHARE = 2**-31  # of a budget: less than one step, so it reaches into the last bin alone
_COSTS = ("error", "loss", "regret", "length")
_PREDICTION_ERRORS = ("weighted_value_error", "value_error", "sampled_value_error")


def by_agent(data: Data) -> dict[str, xr.Dataset]:
    """Each agent's dataset, from a result or from any selection of its data."""
    if isinstance(data, Result):
        return dict(data)
    if not isinstance(data, xr.Dataset) or "diverged" not in data or "seed" not in data.dims:
        raise ConfigError("data: must be a study's result, or its Dataset with the seed dimension")
    if "agent" in data.dims:
        return {str(name): data.sel(agent=name, drop=True) for name in data.agent.values}
    name = data.agent.item() if "agent" in data.coords else data.attrs.get("agent", "agent")
    return {str(name): data.drop_vars("agent", errors="ignore")}


def curves(data: Data, variable: str) -> xr.DataArray:
    """Take one curve of every run, in a form that the intervals understand.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        variable: The curve's name, such as `"reward"` or a metric's.

    Returns:
        An array over the swept dimensions, `seed`, `step` or `episode`, and any that a metric has
        of its own. It has `diverged` as a coordinate, and in a partial study `finished` too.
    """
    data = _dataset(data)
    if variable == STEP_WEIGHTED and variable not in data:
        data = data.assign({variable: _estimated_step_weighted_return(data)})
    known = [str(name) for name in data.data_vars if time_of(data) in data[name].dims]
    if variable not in known:
        raise unknown("curve", variable, known)
    return data.set_coords([flag for flag in ("diverged", "finished") if flag in data])[variable]


def whole_curves(data: Data, variable: str) -> xr.DataArray:
    """As `curves`, with no gaps: by steps, each step counts its episode's return or length."""
    data = _dataset(data)
    if time_of(data) == "episode" or variable not in _PER_EPISODE:
        return curves(data, variable)
    if variable == "episode_return" and STEP_WEIGHTED in data:
        return curves(data, STEP_WEIGHTED)
    return curves(data.assign({variable: over_steps(data, variable)}), variable)


def area_under_curve(data: Data, variable: str, *, diverged: float | None = None) -> xr.DataArray:
    """Score each run by its curve's mean over the whole budget, which rewards learning early.

    Bins count by the steps or episodes in them. `episodes` and `terminations` are totalled.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        variable: The curve's name.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.

    Returns:
        An array over the swept dimensions and `seed`, with `diverged` as a coordinate.
    """
    return final_performance(data, variable, last=1.0, diverged=diverged)


def final_performance(
    data: Data, variable: str, *, last: float = 0.1, diverged: float | None = None
) -> xr.DataArray:
    """Score each run as `area_under_curve` does, but only by the end of its curve.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        variable: The curve's name.
        last: The share of the budget that counts. Any bin that reaches into it counts whole, so
            record at least 1 / `last` bins.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.

    Returns:
        An array over the swept dimensions and `seed`, with `diverged` as a coordinate.
    """
    with naming("last"):
        last = fields.Range(above=0, high=1)(last)
    data = _dataset(data)
    time, curve = time_of(data), curves(data, variable)
    if variable in data and (own := _own_dimensions(data, variable)):
        raise ConfigError(
            f"score: {variable} has a value for each {' and '.join(own)}, and a score is one "
            "number for each run; select one value with .sel(...), or score by a function"
        )
    edges = data[time].values
    first = np.searchsorted(edges[:-1], edges[-1] * (1 - last) + 1e-6)  # the last bin at latest
    late = {time: slice(int(first), None)}
    if variable in _COUNTS:
        return _flagged(curve[late].sum(time, skipna=False).astype(float), diverged)
    weights = episodes_in(data) if variable in _PER_EPISODE else widths(data)
    if variable == STEP_WEIGHTED and time == "episode":
        weights = weights * data.episode_length
    return _flagged(_weighted_mean(curve[late], weights[late], time), diverged)


def step_weighted_return(data: Data, *, diverged: float | None = None) -> xr.DataArray:
    """Score each run by the mean over steps of the return of the episode that each step is in.

    Many short episodes then count no more than one long one. An unfinished last episode counts as
    the one before it, or as its own reward so far if that is further from 0.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.

    Returns:
        An array over the swept dimensions and `seed`, with `diverged` as a coordinate.
    """
    return area_under_curve(data, STEP_WEIGHTED, diverged=diverged)


class Score(NamedTuple):
    """How runs are ranked: a curve, its summary over time, and which way is better.

    Attributes:
        variable: The curve's name, or a function of your own. That takes one agent's dataset, and
            gives an array with one number for each run.
        summary: `"area"` for `area_under_curve`, `"final"` for `final_performance`, `"last"` for
            the last bin alone, or `"step_weighted"` for `step_weighted_return`. Your function may
            stand here instead, and `variable` then only names the curve that plots draw.
        maximize: Whether more is better. By default a curve or a function whose name has "error",
            "loss", "regret" or "length" in it is minimized, and any other is maximized.

    Examples:
        >>> import jaxrl_tab as rl
        >>> def idle_bins(data):
        ...     return (data.episodes == 0).sum("step")
        >>> print(rl.stats.Score(idle_bins, maximize=False))
        idle bins (lower is better)
    """

    variable: Any
    summary: Any = "area"
    maximize: bool | None = None

    @property
    def function(self) -> ScoreFunction | None:
        """Your own function, if the score is one."""
        return next(filter(callable, (self.variable, self.summary)), None)

    @property
    def sign(self) -> int:
        """1 if more is better, and −1 if less is."""
        name = name_of(self.function) if self.function else self.variable
        is_cost = any(word in name for word in _COSTS)
        return 1 if (not is_cost if self.maximize is None else self.maximize) else -1

    def of(self, data: Data, diverged: float | None = None) -> xr.DataArray:
        """Score each run.

        Args:
            data: A study's `Result`, or a selection of its data that keeps the `seed` dimension.
            diverged: The score to give a run that diverged. By default it has none, and is NaN.

        Returns:
            An array over the swept dimensions and `seed`, with `diverged` as a coordinate.
        """
        if callable(self.variable) and self.summary != "area":
            raise ConfigError(
                f"summary: a function takes none, and its direction is given as maximize=...; "
                f"got {self.summary!r}"
            )
        if self.function:
            return _flagged(scores_from(self.function, _dataset(data)), diverged)
        if self.summary not in _SUMMARIES:
            raise unknown("summary", self.summary, _SUMMARIES)
        if self.summary == "step_weighted" and self.variable != "episode_return":
            raise ConfigError("summary: step_weighted is only for episode_return")
        return _SUMMARIES[self.summary](data, self.variable, diverged=diverged)

    @property
    def name(self) -> str:
        """What is measured, in a few words."""
        if self.function:
            return name_of(self.function).replace("_", " ").strip()
        if self.summary == "step_weighted":
            return Score(STEP_WEIGHTED).name
        if self.summary == "last":
            return f"{self.variable.replace('_', ' ')} at the end"
        kind = "total" if self.variable in _COUNTS else "mean"
        what = f"{kind} {self.variable.replace('_', ' ')}"
        if self.variable == "terminations" and self.sign > 0:
            what = "goals reached"
        if self.variable == STEP_WEIGHTED:
            what = "step-weighted return"
        return f"{what} in the last tenth" if self.summary == "final" else what

    def __str__(self) -> str:
        return f"{self.name} ({'higher' if self.sign > 0 else 'lower'} is better)"

    def __hash__(self) -> int:
        return hash(self.name)  # a user's callable object may have no hash


ScoreLike = Score | ScoreFunction | str | None

_SUMMARIES: Mapping[str, Callable[..., xr.DataArray]] = {
    "area": area_under_curve,
    "final": final_performance,
    "last": functools.partial(final_performance, last=_LEAST_SHARE),
    "step_weighted": lambda data, _, diverged: step_weighted_return(data, diverged=diverged),
}


def default_score(data: Data) -> Score:
    """Choose the score that `rank`, `best` and the plots use for one task when none is given.

    It is an error for prediction, the return for a budget in episodes, and otherwise the reward.
    Where every step pays the same, reward says nothing, and terminations are counted: as goals
    reached if steps cost, and as failures if they pay. Where every episode does, its length counts.
    Where runs only lose, reward favours wandering safely over ending, so the return is used.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.

    Returns:
        The score.
    """
    datasets = list(by_agent(data).values())
    if only_predicts(data) and (error := error_metric(data)):
        return Score(error)
    if time_of(datasets[0]) == "episode":
        pay = _constant(datasets, "episode_return")
        if pay and not _constant(datasets, "episode_length"):
            return Score("episode_length", maximize=pay < 0)
        return Score("episode_return")
    if any((one["terminations"].values > 0).any() for one in datasets):
        if pay := _constant(datasets, "reward"):
            return Score("terminations", maximize=pay < 0)
        if all(STEP_WEIGHTED in one for one in datasets) and _only_lose(datasets):
            return Score("episode_return", "step_weighted")
    return Score("reward")


def only_predicts(data: Data) -> bool:
    """Whether every agent follows a fixed policy."""
    return all(one.attrs.get("task") == "prediction" for one in by_agent(data).values())


def error_metric(data: Data) -> str | None:
    """A curve of single numbers that all agents have, and that is an error or a loss by name."""
    datasets = by_agent(data).values()
    names = sorted({str(name) for one in datasets for name in one.data_vars})
    errors = [name for name in names if "error" in name or "loss" in name]
    for name in (*_PREDICTION_ERRORS, *errors):
        if all(name in one and not _own_dimensions(one, name) for one in datasets):
            return name
    return None


def as_score(data: Data, score: ScoreLike) -> Score:
    """The score for none, a function, or text such as "reward" or "min:final:episode_length"."""
    if isinstance(score, Score):
        return score
    if callable(score):
        return Score(score)
    if score is None:
        return default_score(data)
    if (found := parse_score(score)).function:
        return found
    if found.maximize is None and found.variable == (default := default_score(data)).variable:
        return found._replace(maximize=default.maximize)
    return found


def parse_score(text: str) -> Score:
    """The score that `[min:|max:][SUMMARY:]NAME` or `[min:|max:]MODULE:NAME` is."""
    *words, variable = str(text).split(":")
    summary = "last" if variable == "cumulative_regret" else "area"  # which is the total regret
    found, known = Score(variable, summary), ("min", "max", *_SUMMARIES)
    if words and words[-1] not in known:
        if (function := imported(module := words.pop(), variable)) is None:
            error = unknown("word in the score", module, known)
            raise ConfigError(f"{error}, or a module that can be imported from here")
        found, known = Score(function), ("min", "max")
    for word in words:
        if word not in known:
            raise unknown("word in the score", word, known)
        change: Any = {"summary": word} if word in _SUMMARIES else {"maximize": word == "max"}
        found = found._replace(**change)
    return found


def _dataset(data: Data) -> xr.Dataset:
    return data.data if isinstance(data, Result) else data


def _own_dimensions(data: xr.Dataset, variable: str) -> list[str]:
    """The dimensions of a metric that gives an array, such as `state` and `action`."""
    shared = *data["diverged"].dims, time_of(data)
    return [str(name) for name in data[variable].dims if name not in shared]


def _constant(datasets: list[xr.Dataset], variable: str) -> float | None:
    """The one value that a curve takes in every bin of every run that is done, if there is one."""
    arrays = [one[variable].values for one in datasets]
    ends = np.array([end.reduce(array, None) for array in arrays for end in (np.fmin, np.fmax)])
    ends = ends[~np.isnan(ends)]
    return float(ends[0]) if ends.size and np.allclose(ends, ends[0], rtol=1e-6, atol=0) else None


def _only_lose(datasets: list[xr.Dataset]) -> bool:
    """Whether some run's total reward is below 0, and none above. No choice of bins alters that."""
    pairs = ((one["reward"].transpose(..., "step"), widths(one)) for one in datasets)
    totals = np.concatenate([np.ravel(curve.values @ steps.values) for curve, steps in pairs])
    return bool((totals < 0).any() and not (totals > 0).any())


def _estimated_step_weighted_return(data: xr.Dataset) -> xr.DataArray:
    """For results from before 0.4.0, which did not record it."""
    if (episodes_in(data) > 1).any():
        cause = "this data lacks it, so episodes that ended in one bin share their mean return"
        warnings.warn(f"{STEP_WEIGHTED}: {cause}; run the study again to record it", stacklevel=3)
    return whole_curves(data, "episode_return").reset_coords(drop=True)


def _weighted_mean(curve: xr.DataArray, weights: xr.DataArray, time: str) -> xr.DataArray:
    """A bin of no weight may be NaN. Any other NaN spoils the mean."""
    total = weights.sum(time)
    weighted = (curve.astype(float) * weights).where(weights > 0, 0).sum(time, skipna=False)
    return (weighted / total.where(total > 0)).rename(curve.name)


def _flagged(scores: xr.DataArray, diverged: float | None) -> xr.DataArray:
    with naming("diverged"):
        fill = np.nan if diverged is None else fields.Range()(diverged)
    return scores.where(~scores.coords["diverged"], fill)
