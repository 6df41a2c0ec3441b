"""Scores grouped by task, and the bootstrap that draws each task's runs again."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.intervals import checked_share, flag_of
from jaxrl_tab.analysis.stats.tasks import task_fields
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown

TaskNames = str | Sequence[str] | None
_MOST_RESAMPLED = 2**18  # numbers held at once
_FEWEST_RUNS = 10
_FORMS = (
    "must be a DataArray over seed, such as best_scores gives, or a [run, task] array of numbers"
)


class FewRunsWarning(UserWarning):
    """A task has under 10 runs, with which a percentile interval covers less often than it says."""


class Strata(NamedTuple):
    """One agent's finished runs, task after task, and how many each task has."""

    scores: np.ndarray
    sizes: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        """Where each task's runs begin."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def weights(self) -> np.ndarray:
        """Each run's share of the whole, such that tasks count alike in a partial study too."""
        return np.repeat(1 / (self.sizes * len(self.sizes)), self.sizes)

    @property
    def is_whole(self) -> bool:
        """Whether every task has a run, and every run a score."""
        return bool(self.sizes.all() and not np.isnan(self.scores).any())


class Bootstrap(NamedTuple):
    """The options of a percentile bootstrap."""

    level: float
    resamples: int
    stratified: bool

    @classmethod
    def checked(cls, level: float, resamples: int, stratified: bool) -> Bootstrap:
        with naming("resamples"):
            resamples = fields.Range(100, 10**6, whole=True)(resamples)
        return cls(checked_share("level", level), resamples, stratified)

    def cells(self, scores: xr.DataArray) -> Iterator[Strata]:
        """The strata at each point of the leading dimensions of `[..., task, seed]` scores."""
        shape = -1, *scores.shape[-2:]
        done = self.counted(scores).reshape(shape)
        for values, kept in zip(scores.values.reshape(shape), done, strict=True):
            yield Strata(values[kept], kept.sum(1))

    def counted(self, scores: xr.DataArray) -> np.ndarray:
        """The finished runs. Whole seeds can be drawn only from those done on every task."""
        done = scores.finished.values
        if self.stratified:
            return done
        return done.all(-2, keepdims=True) | (done & np.isnan(scores.values))

    def interval(
        self, statistic: Callable[..., np.ndarray], *sides: Strata, width: int = 1
    ) -> np.ndarray:
        """The estimate and its two ends. `statistic` maps `[resample, run]` positions to values.

        It holds `width` numbers for each resample.
        """
        estimate = statistic(*(np.arange(len(side.scores))[None] for side in sides))[0]
        if (fewest := min(side.sizes.min() for side in sides)) < 2:
            return np.stack([estimate, *np.full((2, *estimate.shape), np.nan)])
        if fewest < _FEWEST_RUNS:
            message = (
                f"a task has only {fewest} runs, so the bootstrap's interval is too narrow; "
                f"use at least {_FEWEST_RUNS}"
            )
            ours = (str(Path(__file__).parents[1]),)
            warnings.warn(message, FewRunsWarning, skip_file_prefixes=ours)
        stream, found = np.random.default_rng(0), np.empty((self.resamples, *estimate.shape))
        chunk = max(_MOST_RESAMPLED // max(width, *(len(side.scores) for side in sides)), 1)
        for start in range(0, self.resamples, chunk):
            rows = found[start : start + chunk]
            rows[:] = statistic(*(self._draw(stream, side, len(rows)) for side in sides))
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        return np.stack([estimate, *np.quantile(found, tails, 0, overwrite_input=True)])

    def _draw(self, stream: np.random.Generator, strata: Strata, count: int) -> np.ndarray:
        sizes, starts = strata.sizes, np.repeat(strata.starts, strata.sizes)
        if not self.stratified:
            seeds = stream.integers(sizes[0], size=(count, sizes[0]))
            return starts + np.tile(seeds, len(sizes))
        # One bound for all is several times as fast.
        bounds = sizes[0] if (sizes == sizes[0]).all() else np.repeat(sizes, sizes)
        return starts + stream.integers(bounds, size=(count, len(starts)))


def by_name(scores: Any, summarize: Callable[[Any], xr.Dataset]) -> xr.Dataset:
    """The summary of `scores`, or those of a dict's entries along `agent`."""
    if not isinstance(scores, Mapping):
        return summarize(scores)
    found = []
    for name, entry in entries(scores).items():
        with naming(name):
            summary = summarize(entry)
        found.append(summary.drop_vars([n for n in summary.coords if not summary[n].ndim]))
    if not all(one.coords.equals(found[0].coords) and "agent" not in one.dims for one in found):
        raise ConfigError(
            "scores: the entries' other dimensions differ; select one setting of each"
        )
    joined = xr.concat(found, "agent", coords="minimal", compat="override")
    return joined.assign_coords(agent=list(entries(scores)))


def entries(scores: Mapping[Any, Any]) -> dict[str, Any]:
    """A dict of scores by name, which a `Result` or a dataset only looks like."""
    if not isinstance(scores, dict) or not scores:
        raise ConfigError(f"scores: {_FORMS}, or a dict of those by name")
    return {str(name): entry for name, entry in scores.items()}


def by_task_and_seed(scores: Any, tasks: TaskNames, argument: str = "scores") -> xr.DataArray:
    """`scores` over any other dimensions, `task` and `seed`, with flags of the same shape."""
    if not isinstance(scores, xr.DataArray):
        scores, tasks = _labelled(scores, tasks, argument), "task"
    if "seed" not in scores.dims and "run" in scores.dims:
        scores = scores.rename(run="seed")
    if "seed" not in scores.dims or not scores.size or scores.dtype.kind not in "biuf":
        raise ConfigError(f"{argument}: {_FORMS}")
    along = _task_dimensions(scores, tasks)
    others = [name for name in scores.dims if name not in (*along, "seed")]
    scores = scores.transpose(*others, *along, "seed")
    names, shape = (*others, "task", "seed"), (*scores.shape[: len(others)], -1, scores.seed.size)
    labels: dict[Any, Any] = {
        name: label
        for name, label in scores.coords.variables.items()
        if (set(label.dims) <= set(others) or name == "seed") and name != "task"
    }
    if along and all(name in scores.coords for name in along):
        points = scores.isel(dict.fromkeys([*others, "seed"], 0)).reset_coords(drop=True)
        labels["task"] = [str(point) for point in points.to_series().index]
    for name, default in (("diverged", False), ("finished", True)):
        flags = flag_of(scores, name, default).variable.set_dims(dict(scores.sizes))
        labels[name] = names, flags.values.reshape(shape)
    values = scores.values.astype(float).reshape(shape)
    return xr.DataArray(values, labels, names, attrs=scores.attrs)


def marked_as_tasks(scores: xr.DataArray) -> list[str]:
    """The dimensions that are known to hold tasks."""
    marked = {"task", "env", *(scores[name].dims[0] for name in task_fields(scores))}
    return [str(name) for name in scores.dims if name in marked]


def _labelled(scores: Any, tasks: TaskNames, argument: str) -> xr.DataArray:
    try:
        values = np.ma.filled(np.ma.asarray(scores, float), np.nan)
    except TypeError, ValueError:
        raise ConfigError(f"{argument}: {_FORMS}") from None
    if values.ndim != 2:
        raise ConfigError(
            f"{argument}: a plain array must be [run, task], and this has shape {values.shape}; "
            "name its axes with xarray.DataArray(scores, dims=[...]), as seed, task and any others"
        )
    if tasks is not None:
        raise ConfigError("tasks: names dimensions, which a plain [run, task] array does not have")
    return xr.DataArray(values, dims=("seed", "task"))


def _task_dimensions(scores: xr.DataArray, tasks: TaskNames) -> list[str]:
    known = [str(name) for name in scores.dims if name != "seed"]
    if tasks is None:
        if not (found := marked_as_tasks(scores)) and set(known) - {"agent"}:
            raise ConfigError(
                f"tasks: say which of {', '.join(known)} holds the tasks, or pass [] for one task"
            )
        return found
    found = [tasks] if isinstance(tasks, str) else list(dict.fromkeys(tasks))
    for name in found:
        if name not in known:
            raise unknown("dimension of tasks", name, known)
    if "task" in known and "task" not in found:
        raise ConfigError("tasks: must include the dimension task; select one, or rename it")
    return found
