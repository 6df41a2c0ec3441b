"""Successive halving: running a study's settings for longer only while they look promising."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.stats.choosing import tied
from jaxrl_tab.analysis.stats.normalization import mean_over_tasks, normalized
from jaxrl_tab.analysis.stats.ranking import best, is_across_tasks, require_a_score
from jaxrl_tab.analysis.stats.scores import Score, ScoreLike, as_score, parse_score
from jaxrl_tab.analysis.stats.task_axis import along_tasks
from jaxrl_tab.analysis.stats.tasks import by_task
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.folder import Store
from jaxrl_tab.study import Result, Study
from jaxrl_tab.study.study import rung_of

type Contest = dict[str, tuple[np.ndarray, np.ndarray]]
"""By agent, each contender's merit, and the positions of its settings as `[contender, task]`."""


class Search(NamedTuple):
    """What `successive_halving` found.

    Attributes:
        best: What `rl.stats.best` gives for the finalists: a `Best`, or a dict with one for each
            task. Its score is from seeds that took no part in the search.
        rungs: A table of each rung's budget, and of how many settings ran for that long.
        share: The steps or episodes that the search takes, as a share of the whole study's.
        result: The finalists' runs. Those of other settings are false in `finished`.
    """

    best: Any
    rungs: pd.DataFrame
    share: float
    result: Result


def successive_halving(
    study: Study,
    folder: str | Path | None = None,
    *,
    score: ScoreLike = None,
    factor: float = 2,
    rungs: int = 4,
    across: str | None = None,
    diverged: float | None = None,
    **options: Any,
) -> Search:
    """Find a study's best setting in a fraction of its steps.

    All settings run for a short budget, and the better half go on for twice as long, until the
    finalists have had the study's whole budget. No step is taken twice. The first half of the seeds
    decides all this, and the second half then scores the winner. A setting that starts slowly can
    be dropped though it would have won, and fewer `rungs` make that less likely.

    Args:
        study: The settings to choose among. Its agents compete with each other.
        folder: Where to store the runs, so that the search resumes. By default nothing is kept.
        score: As for `rl.stats.rank`, of each rung's curves from their beginning.
        factor: How many times fewer settings each rung has, and how many times the budget.
        rungs: How many budgets there are, the study's own included.
        across: `"env"` seeks one setting for all tasks. By default each task has its own search.
        diverged: The score to give a run that diverged. By default its setting is dropped.
        **options: `workers`, `device`, `progress` and `executor`, as for `Study.run`.

    Returns:
        The winner, and what it took.

    References:
        Jamieson and Talwalkar (2016), Non-stochastic best arm identification and hyperparameter
        optimization.
    """
    with naming("factor"):
        factor = fields.Range(above=1)(factor)
    budgets, seeds = _budgets(study, factor, rungs), len(study.seeds)
    _check(study, score, across, diverged, options)
    alive = {agent: np.ones(grid.size, bool) for agent, grid in study.design.grids.items()}
    reached = {agent: np.zeros((len(own), seeds)) for agent, own in alive.items()}
    choosing, rows = np.arange(seeds) < seeds // 2, []
    with tempfile.TemporaryDirectory() if folder is None else contextlib.nullcontext(folder) as at:
        if Store(at).budgets():  # so that a conflict is put in terms of the study, not of a rung
            rung_of(study, study.budget, None).plan(at)
        for budget in budgets:
            is_last = budget is budgets[-1]
            chosen = {agent: np.outer(own, choosing | is_last) for agent, own in alive.items()}
            result = rung_of(study, budget, chosen).run(at, **options)
            Store(at, budget.total).note_search()
            rows.append((budget.total, sum(int(own.sum()) for own in alive.values())))
            for agent, mask in chosen.items():
                reached[agent][mask] = budget.total
            if not is_last:
                alive = _survivors(alive, _contests(result, score, across, diverged), factor)
    share = sum(own.sum() for own in reached.values()) / study.runs / study.budget.total
    table = pd.DataFrame(rows, columns=[f"{study.budget.unit}s", "settings"])
    winner = best(result, score, across=across, diverged=diverged)
    return Search(winner, table.rename_axis("rung"), float(share), result)


def _check(study: Any, score: ScoreLike, across: Any, diverged: Any, options: Any) -> None:
    """Refuse now what would otherwise be found out only after the first rung."""
    if len(study.seeds) < 2:
        raise ConfigError("seeds: choosing and scoring a setting needs at least two")
    if across not in (None, "env"):
        raise unknown("value of across", across, ["env"])
    with naming("diverged"):
        fields.Range()(0 if diverged is None else diverged)
    if isinstance(score, str):
        parse_score(score)
    for name in options.keys() - (known := {"workers", "device", "progress", "executor"}):
        raise unknown("argument", name, sorted(known))


def _budgets(study: Any, factor: float, rungs: int) -> list[Budget]:
    """Each ends where one of the study's bins does, so that its runs can go on."""
    if not isinstance(study, Study):
        raise ConfigError(f"study: must be an rl.Study; got {study!r:.60}")
    with naming("rungs"):
        rungs = fields.Range(1, 32, whole=True)(rungs)
    whole = study.budget
    counts = [max(round(whole.bins * factor**-power), 1) for power in reversed(range(rungs))]
    if len(set(counts)) < rungs:
        cause = f"{whole.bins} cannot be divided among {rungs} rungs with a factor of {factor:g}"
        raise ConfigError(f"bins: {cause}; give the study more bins, or use fewer rungs")
    return [Budget(whole.unit, int(whole.edges[count - 1]), count) for count in counts]


def _contests(
    result: Result, score: ScoreLike, across: str | None, diverged: float | None
) -> Iterator[Contest]:
    """One for each task, or one for them all."""
    require_a_score(result, score)
    tasks = by_task(result)
    numbered = {agent: _numbered(dataset) for agent, dataset in result.items()}
    if is_across_tasks(result, across):
        scaled, numbers = normalized(result, score, "cdf", diverged), [_NUMBER] * len(tasks)
        yield {
            agent: (
                _mean_on_first_half(mean_over_tasks(runs)),
                along_tasks(agent, numbered[agent], tasks, numbers, None).values[..., 0],
            )
            for agent, runs in scaled.runs.items()
        }
        return
    for task in tasks:
        own = as_score(task.data, score)
        yield {
            agent: (
                own.sign * _mean_on_first_half(own.of(dataset, diverged)),
                numbered[agent].number.isel(task.places[agent]).values[..., :1],
            )
            for agent, dataset in task.data.items()
        }


_NUMBER = Score(lambda dataset: dataset.number)


def _numbered(dataset: xr.Dataset) -> xr.Dataset:
    """Runs like those of `dataset`, whose only data is the `number` of their setting."""
    runs = dataset.diverged
    numbers = np.arange(runs.size).reshape(runs.shape) // runs.sizes["seed"]
    return xr.Dataset({"number": runs.copy(data=numbers), "diverged": xr.zeros_like(runs)})


def _mean_on_first_half(scores: xr.DataArray) -> np.ndarray:
    return scores.transpose(..., "seed").values[..., : scores.sizes["seed"] // 2].mean(-1).ravel()


def _survivors(
    alive: dict[str, np.ndarray], contests: Iterator[Contest], factor: float
) -> dict[str, np.ndarray]:
    """The best of each contest, and all that tie with the last of those.

    A setting with no score yet, as when it has ended no episode, ranks below any that has one.
    """
    going_on = {agent: np.zeros_like(own) for agent, own in alive.items()}
    for contest in contests:
        entries = {}
        for agent, (merits, settings) in contest.items():
            settings = settings.astype(int).reshape(len(merits), -1)
            on_first_task = settings[:, 0]
            is_in = alive[agent][on_first_task]
            entries[agent] = np.where(np.isnan(merits), -np.inf, merits)[is_in], settings[is_in]
        ordered = np.sort(np.concatenate([merits for merits, _ in entries.values()]))[::-1]
        least = ordered[min(math.ceil(len(ordered) / factor), int(np.sum(ordered > -np.inf))) - 1]
        for agent, (merits, settings) in entries.items():
            going_on[agent][settings[(merits > least) | tied(merits, least)]] = True
    return going_on
