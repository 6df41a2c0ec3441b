"""Ranking settings on each task, and scoring the best one fairly."""

import contextlib
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.stats.intervals import SCORED_BY, confidence_interval
from jaxrl_tab.analysis.stats.scores import (
    Data,
    Score,
    as_score,
    by_agent,
    error_metric,
    only_predicts,
)
from jaxrl_tab.analysis.stats.settings import describe, dimensions, is_numbering
from jaxrl_tab.analysis.stats.tasks import TaskData, all_task_fields, by_task, task_fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.layout import RANGE_ENDS

COLUMNS = ["score", "low", "high", "runs", "diverged"]
NEEDS_A_METRIC = (
    "prediction agents follow a fixed policy, so their rewards cannot tell settings apart; "
    "give the study a metric of their error, or name a score"
)
_ROUNDING = 2e-7  # scores this close are equal, but for how their bins were rounded


class EdgeWarning(UserWarning):
    """The best setting lies on the edge of the grid, so a better one may lie outside it."""


class Best(NamedTuple):
    """A setting that `best` chose on some seeds, with its score on the others.

    Attributes:
        agent: The agent's name.
        setting: The value of each swept field.
        score: The estimate from the held-out seeds.
        low: The lower end of its confidence interval.
        high: The upper end.
        diverged: How many of the setting's runs diverged, over all its seeds.
        edges: The fields that are at an end of a sweep that could be wider.
        held_out: The `[seed]` scores of the held-out runs, to pass to `compare`.
        scored_by: What the scores measure.
        ties: The agent and setting of any others that did exactly as well on the seeds that chose.
    """

    agent: str
    setting: dict[str, Any]
    score: float
    low: float
    high: float
    diverged: int
    edges: list[str]
    held_out: xr.DataArray
    scored_by: Score
    ties: list[tuple[str, dict[str, Any]]]


def rank(
    data: Data,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    **interval: Any,
) -> pd.DataFrame:
    """List every agent's settings, best first.

    Each task is ranked by itself, and equal scores share a rank. A setting with any diverged run
    has no score and ranks last, unless `diverged` gives such runs one. The top score is biased
    upward, because the winner was partly lucky, so quote the one that `best` gives.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        **interval: Options for `confidence_interval`.

    Returns:
        A table indexed by rank. Its columns are `agent`, the swept fields, `score`, `low`, `high`,
        and the counts of `runs` and of those that `diverged`.
    """
    require_a_score(data, score)
    return standings(data, score, diverged=diverged, **interval)


def lacks_a_score(data: Data, score: Score | str | None) -> bool:
    """Whether there are prediction settings to choose among, and nothing to choose them by."""
    if score is not None or not only_predicts(data) or error_metric(data):
        return False
    return any(task.data.runs > len(next(iter(task.data.values())).seed) for task in by_task(data))


def require_a_score(data: Data, score: Score | str | None) -> None:
    """Refuse to choose among settings that `lacks_a_score` holds of."""
    if lacks_a_score(data, score):
        raise ConfigError(f"score: {NEEDS_A_METRIC}")


def standings(
    data: Data, score: Score | str | None, *, diverged: float | None = None, **interval: Any
) -> pd.DataFrame:
    """As `rank`, without its refusal. `attrs["score"]` is `None` if the tasks' scores differ."""
    tasks, tables, row_tasks = by_task(data), [], []
    scores = [as_score(task.data, score) for task in tasks]
    kinds = list(dict.fromkeys(scores))
    for agent, dataset in by_agent(data).items():
        numbers = _task_numbers(tasks, agent, dataset)
        for kind in kinds:
            summary = confidence_interval(kind.of(dataset, diverged), **interval)
            summary = summary.rename(estimate="score").expand_dims(agent=[agent])
            table = summary.to_dataframe(["agent", *dimensions(dataset)]).reset_index()
            suited = np.array([one == kind for one in scores])[numbers]
            table = table[suited].drop(columns="standard_error")
            tables.append(table.assign(scored_by=str(kind)) if len(kinds) > 1 else table)
            row_tasks.append(numbers[suited])
    labels = list(dict.fromkeys(name for t in tables for name in t if name not in COLUMNS))
    labels.sort(key=lambda name: name == "scored_by")
    if any(set(labels) - set(table) for table in tables):  # the gaps would make floats of integers
        tables = [t.astype({name: object for name in labels if name in t}) for t in tables]
    table, task = pd.concat(tables, ignore_index=True)[labels + COLUMNS], np.concatenate(row_tasks)
    merit = table.score * np.array([one.sign for one in scores])[task]
    order = np.lexsort((table.diverged.to_numpy() * merit.isna(), -merit, task))
    table = table.iloc[order].set_axis(_places(merit.to_numpy()[order], task[order]))
    table.attrs = {"score": kinds[0] if len(kinds) == 1 else None, "tasks": all_task_fields(data)}
    return table


def tasks_in_turn(table: pd.DataFrame) -> np.ndarray:
    """The positions of a ranking's rows, with each task's best before any task's second."""
    if not (fields := table.attrs["tasks"]):
        return np.arange(len(table))
    return np.argsort(table.groupby(fields, dropna=False).cumcount().to_numpy(), kind="stable")


def best(
    data: Data,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    **interval: Any,
) -> Any:
    """Choose a setting on the first half of the seeds, and score it on the second.

    The winner of a ranking was partly lucky; its held-out score is not. A setting with a diverged
    run on any seed is never chosen, unless `diverged` gives such runs a score.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        **interval: Options for `confidence_interval`.

    Returns:
        A `Best`. If `data` holds several tasks, a dict with a `Best` for each, under the label of
        the environment's swept field, or under a tuple of labels if it has several.

    Warns:
        EdgeWarning: If the choice is at an end of a numeric sweep that could be wider.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.QLearning(alpha=rl.sweep([0.0, 0.5, 5.0]))
        >>> result = rl.Study(rl.envs.CliffWalking(), agent, seeds=8, steps=5000).run()
        >>> rl.stats.best(result, "episodes").setting
        {'alpha': 0.5}
    """
    tasks, found = by_task(data), {}
    for task in tasks:
        with naming(describe(task.setting)) if len(tasks) > 1 else contextlib.nullcontext():
            winner = best_on_task(task.data, score, diverged, **interval)
        if winner.edges:
            at = describe({name: winner.setting[name] for name in winner.edges})
            who = f"{winner.agent} on {describe(task.setting)}" if len(tasks) > 1 else winner.agent
            message = f"the best setting of {who} is on the grid's edge ({at}); widen it"
            warnings.warn(message, EdgeWarning, stacklevel=2)
        labels = tuple(task.setting.values())
        found[labels[0] if len(labels) == 1 else labels] = winner
    return found if len(tasks) > 1 else winner


def best_on_task(
    data: Data, score: Score | str | None, diverged: float | None, **interval: Any
) -> Best:
    """As `best`, for the runs of one task, and with no warning."""
    require_a_score(data, score)
    datasets, score = by_agent(data), as_score(data, score)
    runs, merits = {}, {}
    for agent, dataset in datasets.items():
        runs[agent] = score.of(dataset, diverged).transpose(..., "seed")
        if (half := dataset.sizes["seed"] // 2) == 0:
            raise ConfigError("seeds: choosing and scoring a setting needs at least two")
        choosing = runs[agent].isel(seed=slice(half))
        merit = confidence_interval(choosing, **interval).estimate * score.sign
        if diverged is None:
            merit = merit.where(~dataset.diverged.any("seed"))
        merits[agent] = merit
    if not (candidates := sum(int(merit.count()) for merit in merits.values())):
        raise ConfigError(
            f"no setting has a score for {score.name}: each has runs that diverged, "
            "are not done, or ended no episode"
        )
    top = max(float(merit.max()) for merit in merits.values() if merit.notnull().any())
    leaders = [
        (agent, where)
        for agent, merit in merits.items()
        for where in np.argwhere(_tied(merit.values, top))
    ]
    if len(leaders) == candidates > 1:
        raise ConfigError(
            f"score: {score.name} cannot tell the {candidates:,} settings apart, as it is "
            f"{top * score.sign:g} for each on the seeds that choose; "
            "name another score or metric, or run for longer"
        )
    (agent, setting), *ties = [(a, _setting(merits[a], where)) for a, where in leaders]
    # A field that does as well elsewhere gains nothing from a wider sweep.
    equals = [setting, *(other for name, other in ties if name == agent)]
    edges = [
        name
        for name in setting
        if all(other[name] == setting[name] for other in equals)
        and _could_go_further(datasets[agent], name, setting[name])
    ]
    scores = runs[agent][dict(zip(merits[agent].dims, leaders[0][1], strict=True))]
    held_out = scores.isel(seed=slice(scores.sizes["seed"] // 2, None))
    held_out = held_out.assign_attrs({SCORED_BY: score.name})
    found = confidence_interval(held_out, **interval)
    estimate, low, high = (float(found[name]) for name in ("estimate", "low", "high"))
    count = int(scores.diverged.sum())
    return Best(agent, setting, estimate, low, high, count, edges, held_out, score, ties)


def _tied(first: Any, second: Any) -> np.ndarray:
    return np.isclose(first, second, rtol=_ROUNDING, atol=0, equal_nan=True)


def _places(merit: np.ndarray, task: np.ndarray) -> pd.Index:
    """The ranks of rows that are in order, task by task."""
    rows, opens_task = np.arange(len(task)), np.diff(task, prepend=-1) != 0
    first_equal = np.maximum.accumulate(rows * (opens_task | ~_tied(merit, np.roll(merit, 1))))
    return pd.Index(1 + first_equal - np.maximum.accumulate(rows * opens_task), name="rank")


def _setting(merit: xr.DataArray, where: np.ndarray) -> dict[str, Any]:
    place, labels = dict(zip(merit.dims, where, strict=True)), merit.coords.variables
    names = (name for name in (*merit.dims, *labels) if name in labels and labels[name].ndim)
    return {str(name): labels[name].values.item(place[labels[name].dims[0]]) for name in names}


def _task_numbers(tasks: list[TaskData], agent: str, dataset: xr.Dataset) -> np.ndarray:
    """Which task each of the agent's settings is on, in row-major order."""
    sizes = {name: dataset.sizes[name] for name in dimensions(dataset)}
    numbers = np.zeros(tuple(sizes.values()), int)
    for number, task in enumerate(tasks):
        if (place := task.places.get(agent)) is not None:
            numbers[np.ix_(*(place.get(name, range(n)) for name, n in sizes.items()))] = number
    return numbers.ravel()


def _could_go_further(dataset: xr.Dataset, name: str, value: Any) -> bool:
    """Whether `value` is at an end of a numeric sweep, and not at an end of the field's range."""
    values = dataset[name].values
    if values.dtype.kind not in "if" or is_numbering(dataset, name) or name in task_fields(dataset):
        return False
    at_an_end = values.min() < values.max() and value in (values.min(), values.max())
    return at_an_end and value not in map(dataset[name].attrs.get, RANGE_ENDS)
