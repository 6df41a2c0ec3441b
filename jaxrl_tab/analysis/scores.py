"""From a run's curves to one number.

Each function gives one value for each run, with the runs' `diverged` flags as a coordinate, so that
statistics can count them. A diverged run scores NaN, unless it is given a score.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.study import Result

Data = Result | xr.Dataset
_COUNTS = ("episodes", "terminations")
_PER_EPISODE = ("episode_return", "episode_length")
_COSTS = ("error", "loss", "regret", "length")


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


def time_of(data: xr.Dataset) -> str:
    """The dimension that curves run along."""
    return "step" if "step" in data.dims else "episode"


def curves(data: Data, variable: str) -> xr.DataArray:
    """Each run's curve as recorded, with its flags."""
    data = _dataset(data)
    known = [str(name) for name in data.data_vars if time_of(data) in data[name].dims]
    if variable not in known:
        raise unknown("curve", variable, known)
    return data.set_coords([flag for flag in ("diverged", "finished") if flag in data])[variable]


def area_under_curve(data: Data, variable: str, *, diverged: float | None = None) -> xr.DataArray:
    """The curve's mean over the whole budget; for `episodes` and `terminations`, their total."""
    return final_performance(data, variable, last=1.0, diverged=diverged)


def final_performance(
    data: Data, variable: str, *, last: float = 0.1, diverged: float | None = None
) -> xr.DataArray:
    """As `area_under_curve`, over the bins that reach into the `last` share of the budget."""
    with naming("last"):
        last = fields.Range(above=0, high=1)(last)
    data = _dataset(data)
    time, curve = time_of(data), curves(data, variable)
    edges = data[time].values
    late = {time: slice(int(np.searchsorted(edges, edges[-1] * (1 - last) + 1e-6)), None)}
    if variable in _COUNTS:
        return _flagged(curve[late].sum(time, skipna=False).astype(float), diverged)
    weights = _episodes(data) if variable in _PER_EPISODE else _widths(data)
    return _flagged(_weighted_mean(curve[late], weights[late], time), diverged)


def step_weighted_return(data: Data, *, diverged: float | None = None) -> xr.DataArray:
    """The mean over steps of the return of the episode that each step belongs to.

    Many short episodes then count no more than one long one. Episodes that ended in the same bin
    share their mean return, so it is exact when no bin holds more than one.
    """
    data = _dataset(data)
    steps = (_episodes(data) * data.episode_length).fillna(0)
    return _flagged(_weighted_mean(curves(data, "episode_return"), steps, time_of(data)), diverged)


class Score(NamedTuple):
    """How runs are ranked: a curve, its `summary` over time, and which way is better.

    `summary` is "area", "final" or "step_weighted". Unless `maximize` says, a name that has
    "error", "loss", "regret" or "length" in it is minimized, and any other maximized.
    """

    variable: str
    summary: str = "area"
    maximize: bool | None = None

    @property
    def sign(self) -> int:
        """1 if more is better, and −1 if less is."""
        is_cost = any(word in self.variable for word in _COSTS)
        return 1 if (not is_cost if self.maximize is None else self.maximize) else -1

    def of(self, data: Data, diverged: float | None = None) -> xr.DataArray:
        """Each run's score."""
        if self.summary not in _SUMMARIES:
            raise unknown("summary", self.summary, _SUMMARIES)
        if self.summary == "step_weighted" and self.variable != "episode_return":
            raise ConfigError("summary: step_weighted is only for episode_return")
        return _SUMMARIES[self.summary](data, self.variable, diverged=diverged)

    @property
    def name(self) -> str:
        """What is measured, in a few words."""
        if self.summary == "step_weighted":
            return "step-weighted return"
        kind = "total" if self.variable in _COUNTS else "mean"
        what = f"{kind} {self.variable.replace('_', ' ')}"
        if self.variable == "terminations" and self.sign > 0:
            what = "goals reached"
        return f"{what} in the last tenth" if self.summary == "final" else what

    def __str__(self) -> str:
        return f"{self.name} ({'higher' if self.sign > 0 else 'lower'} is better)"


_SUMMARIES: Mapping[str, Callable[..., xr.DataArray]] = {
    "area": area_under_curve,
    "final": final_performance,
    "step_weighted": lambda data, _, diverged: step_weighted_return(data, diverged=diverged),
}


def default_score(data: Data) -> Score:
    """Value error for prediction; return for a budget in episodes; else reward.

    Where every step pays the same, reward says nothing, and terminations are counted: as goals
    reached if steps cost, and as failures if they pay.
    """
    datasets = list(by_agent(data).values())
    for error in ("weighted_value_error", "value_error"):
        if all(one.attrs.get("task") == "prediction" and error in one for one in datasets):
            return Score(error)
    if time_of(datasets[0]) == "episode":
        return Score("episode_return")
    pay = np.array([(one.reward.min(), one.reward.max()) for one in datasets]).ravel()
    pay = pay[~np.isnan(pay)]
    same = pay.size and pay[0] and np.allclose(pay, pay[0], rtol=1e-6, atol=0)
    if same and any(one.terminations.max() > 0 for one in datasets):
        return Score("terminations", maximize=bool(pay[0] < 0))
    return Score("reward")


def as_score(data: Data, score: Score | str | None) -> Score:
    """The score for none, or for text such as "reward" or "min:final:episode_length"."""
    if isinstance(score, Score):
        return score
    if score is None:
        return default_score(data)
    found = parse_score(score)
    if found.maximize is None and found.variable == (default := default_score(data)).variable:
        return found._replace(maximize=default.maximize)
    return found


def parse_score(text: str) -> Score:
    """The score that `[min:|max:][final:|step_weighted:]NAME` stands for."""
    *words, variable = str(text).split(":")
    found = Score(variable)
    for word in words:
        if word not in ("min", "max", *_SUMMARIES):
            raise unknown("word in the score", word, ("min", "max", *_SUMMARIES))
        change: Any = {"summary": word} if word in _SUMMARIES else {"maximize": word == "max"}
        found = found._replace(**change)
    return found


def _dataset(data: Data) -> xr.Dataset:
    return data.data if isinstance(data, Result) else data


def _widths(data: xr.Dataset) -> xr.DataArray:
    """Each bin's steps or episodes. In a slice of the time axis, the first is like the second."""
    edges = data[time_of(data)]
    widths = np.diff(edges.values, prepend=0)
    if len(widths) > 1 and widths[0] > widths[1] + 1:
        widths[0] = widths[1]
    return xr.DataArray(widths, {edges.name: edges.values}, edges.dims)


def _episodes(data: xr.Dataset) -> xr.DataArray:
    return data.episodes if time_of(data) == "step" else _widths(data)


def _weighted_mean(curve: xr.DataArray, weights: xr.DataArray, time: str) -> xr.DataArray:
    """A bin of no weight may be NaN. Any other NaN spoils the mean."""
    total = weights.sum(time)
    weighted = (curve.astype(float) * weights).where(weights > 0, 0).sum(time, skipna=False)
    return (weighted / total.where(total > 0)).rename(curve.name)


def _flagged(scores: xr.DataArray, diverged: float | None) -> xr.DataArray:
    with naming("diverged"):
        fill = np.nan if diverged is None else fields.Range()(diverged)
    return scores.where(~scores.coords["diverged"], fill)
