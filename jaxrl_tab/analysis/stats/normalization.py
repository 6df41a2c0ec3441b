"""Putting the scores of different tasks on one scale."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.choosing import halves
from jaxrl_tab.analysis.stats.intervals import SCALE, SCORED_BY
from jaxrl_tab.analysis.stats.scores import Data, Score, ScoreLike, as_score
from jaxrl_tab.analysis.stats.task_axis import (
    along_tasks,
    fields_fixed_by_task,
    task_name,
    with_env_as_task,
)
from jaxrl_tab.analysis.stats.tasks import TaskData, by_task
from jaxrl_tab.core.errors import ConfigError, unknown

Normalization = str | Mapping[Any, Sequence[float]] | None
MAXIMIZE = "maximize"  # the attribute that is 0 where lower scores are better
_NAMES = {"cdf": "CDF-normalized score", "min_max": "min-max-normalized score"}


class Normalized(NamedTuple):
    """Each agent's `[..., task, seed]` scores, and what their mean over tasks measures."""

    runs: dict[str, xr.DataArray]
    score: Score
    fixed_by_task: list[str]


class _Cdf(NamedTuple):
    """The share of an agent's runs that did strictly worse, averaged over the agents."""

    sign: int
    ordered: list[np.ndarray]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if not self.ordered:
            return np.full_like(scores, np.nan)
        shares = sum(np.searchsorted(one, self.sign * scores) / len(one) for one in self.ordered)
        return np.where(np.isnan(scores), np.nan, shares / len(self.ordered))


class _Linear(NamedTuple):
    """The scores that become 0 and 1. If they are equal, the task tells nothing apart."""

    zero: float
    one: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.zero) / (self.one - self.zero or np.inf)


def normalized(
    data: Data,
    score: ScoreLike,
    normalize: Normalization,
    diverged: float | str | None,
    *,
    hold_out: bool = False,
) -> Normalized:
    """Score and normalize every run. With `hold_out`, only the seeds that choose set the scale."""
    if isinstance(diverged, str) and diverged != "worst":
        raise ConfigError(f"diverged: must be a number or 'worst'; got {diverged!r}")
    data, normalize = with_env_as_task(data), None if normalize == "none" else normalize
    tasks = by_task(data)
    scores = [as_score(task.data, score) for task in tasks]
    name, sign = _name(normalize, scores), scores[0].sign if normalize is None else 1
    fill = None if diverged == "worst" else diverged
    if fill is not None and len({one.sign for one in scores}) > 1:
        raise ConfigError(
            "diverged: more is better on some tasks and less on others, so no one number is bad "
            "on all; give 'worst'"
        )
    raw = {agent: along_tasks(agent, one, tasks, scores, fill) for agent, one in data.items()}
    if len({tuple(one.seed.values) for one in raw.values()}) > 1:
        raise ConfigError("seed: normalizing agents together needs the same seeds for each")

    yardsticks = [halves(one)[0] if hold_out else one for one in raw.values()]
    pools = [(one.values, one.finished.values) for one in yardsticks]
    values = {agent: np.empty(one.shape) for agent, one in raw.items()}
    digest = hashlib.sha256()
    for number, (task, kind) in enumerate(zip(tasks, scores, strict=True)):
        at = ..., number, slice(None)
        pool = [runs[at][done[at]] for runs, done in pools if done[at].any()]
        scale = _scale(normalize, task, kind.sign, pool)
        for part in (kind.name, task_name(task)):
            digest.update(str(part).encode())
        digest.update(np.hstack([0, *scale.ordered] if isinstance(scale, _Cdf) else scale).data)
        worst = 0.0 if isinstance(scale, _Cdf) else scale(np.array(_ends(pool, kind.sign)[0]))
        for agent, one in raw.items():
            values[agent][at] = scale(one.values[at])
            if diverged == "worst":
                values[agent][at][one.diverged.values[at]] = worst

    attributes = {SCORED_BY: name, SCALE: digest.hexdigest()[:16], MAXIMIZE: int(sign > 0)}
    fixed = [n for agent, one in data.items() for n in fields_fixed_by_task(agent, one, tasks)]
    return Normalized(
        {
            agent: one.copy(data=values[agent]).assign_attrs(attributes)
            for agent, one in raw.items()
        },
        Score(f"{name.removeprefix('mean ')} over tasks", maximize=sign > 0),
        fixed,
    )


def mean_over_tasks(runs: xr.DataArray) -> xr.DataArray:
    """Each seed's mean score, with a count of the tasks on which it `diverged`.

    Tasks share a seed's randomness, so only these means are independent. A seed is finished once
    all its tasks are, or once a run that diverged has left it with no score.
    """
    values, diverged, finished = (one.variable for one in (runs, runs.diverged, runs.finished))
    done = finished.all("task") | (diverged & values.isnull()).any("task")
    frame = runs.drop_vars(["diverged", "finished"]).isel(task=0, drop=True)
    means = frame.copy(data=values.mean("task", skipna=False).values)
    return means.assign_coords(diverged=diverged.sum("task"), finished=done)


def _name(normalize: Normalization, scores: Sequence[Score]) -> str:
    """What the normalized scores are called."""
    if isinstance(normalize, Mapping):
        return "normalized score"
    if normalize is None:
        first, *others = dict.fromkeys(map(str, scores))
        if others:
            raise ConfigError(
                f"normalize: one task is scored by {first} and another by {others[0]}, which have "
                "no common scale; normalize them, or name one score"
            )
        return scores[0].name
    if not isinstance(normalize, str):
        raise ConfigError("normalize: bounds go in a dict, with a (low, high) for each task")
    if normalize not in _NAMES:
        raise unknown("value of normalize", normalize, [*_NAMES, "none"])
    return _NAMES[normalize]


def _scale(
    normalize: Normalization, task: TaskData, sign: int, pool: list[np.ndarray]
) -> _Cdf | _Linear:
    """One task's scale, from each agent's finished runs on it."""
    if normalize is None:
        return _Linear(0.0, 1.0)
    if isinstance(normalize, Mapping):
        return _Linear(*_bounds(normalize, task, sign))
    if normalize == "min_max":
        return _Linear(*_ends(pool, sign))
    # A run with no score stays in the pool, below all that have one.
    return _Cdf(sign, [np.sort(np.where(np.isnan(one), -np.inf, sign * one)) for one in pool])


def _ends(pool: list[np.ndarray], sign: int) -> tuple[float, ...]:
    """The worst and the best finite score."""
    scores = np.concatenate([[], *pool])
    scores = scores[np.isfinite(scores)]
    return (scores.min(), scores.max())[::sign] if scores.size else (np.nan, np.nan)


def _bounds(bounds: Mapping[Any, Any], task: TaskData, sign: int) -> tuple[float, ...]:
    """The worse and the better of the user's two bounds."""
    if (given := bounds.get(task.label, bounds.get(task_name(task)))) is None:
        raise ConfigError(f"normalize: has no (low, high) for the task {task_name(task)!r}")
    try:
        low, high = map(float, given)
    except TypeError, ValueError:
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise ConfigError(
            f"normalize: the task {task_name(task)!r} needs finite (low, high) with low < high, "
            f"even where lower is better; got {given!r}"
        )
    return (low, high)[::sign]
