"""Ranking settings on each task or across them, and scoring the best one fairly."""

import contextlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.stats.choosing import Best, choose, tied, warn_of_edges
from jaxrl_tab.analysis.stats.choosing import EdgeWarning as EdgeWarning
from jaxrl_tab.analysis.stats.intervals import confidence_interval
from jaxrl_tab.analysis.stats.normalization import Normalization, mean_over_tasks, normalized
from jaxrl_tab.analysis.stats.scores import (
    Data,
    ScoreLike,
    as_score,
    by_agent,
    error_metric,
    only_predicts,
)
from jaxrl_tab.analysis.stats.settings import describe, dimensions
from jaxrl_tab.analysis.stats.task_axis import with_env_as_task
from jaxrl_tab.analysis.stats.tasks import TaskData, all_task_fields, by_task
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown

COLUMNS = ["score", "low", "high", "runs", "diverged"]
NEEDS_A_METRIC = (
    "prediction agents follow a fixed policy, so their rewards cannot tell settings apart; "
    "give the study a metric of their error, or name a score"
)


def rank(
    data: Data,
    score: ScoreLike = None,
    *,
    across: str | None = None,
    normalize: Normalization = "cdf",
    diverged: float | str | None = None,
    **interval: Any,
) -> pd.DataFrame:
    """List every agent's settings, best first.

    Without `across`, each task is ranked by itself. Equal scores share a rank. A setting with any
    diverged run has no score and ranks last, unless `diverged` gives such runs one. The top score
    is biased upward, because the winner was partly lucky, so quote the one that `best` gives.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, text such as `"min:final:episode_length"`, or a function
            that gives a number for each run of a dataset. By default `default_score` chooses.
        across: `"env"` judges each setting of an agent by its mean normalized score over all tasks.
        normalize: How `across` puts the tasks on one scale, as for `normalized_scores`.
        diverged: The score to give a run that diverged, or with `across` also `"worst"`. By
            default it has none, and is NaN.
        **interval: Options for `confidence_interval`.

    Returns:
        A table indexed by rank. Its columns are `agent`, the swept fields, `score`, `low`, `high`,
        and the counts of `runs` and of those that `diverged`.
    """
    if is_across_tasks(data, across, normalize):
        return standings_across_tasks(data, score, normalize, diverged, **interval)
    require_a_score(data, score)
    return standings(data, score, diverged=diverged, **interval)


def is_across_tasks(data: Data, across: str | None, normalize: Normalization = "cdf") -> bool:
    """Whether the tasks are to be judged together. Options that do not fit are refused."""
    if across is None:
        if normalize != "cdf":
            raise ConfigError('normalize: is for judging tasks together; add across="env"')
        return False
    if across != "env":
        raise unknown("value of across", across, ["env"])
    if not all_task_fields(with_env_as_task(data)):
        raise ConfigError("across: the data has one task, as no environment or its field is swept")
    return True


def lacks_a_score(data: Data, score: ScoreLike) -> bool:
    """Whether there are prediction settings to choose among, and nothing to choose them by."""
    if score is not None or not only_predicts(data) or error_metric(data):
        return False
    return any(task.data.runs > len(next(iter(task.data.values())).seed) for task in by_task(data))


def require_a_score(data: Data, score: ScoreLike) -> None:
    """Refuse to choose among settings that `lacks_a_score` holds of."""
    if lacks_a_score(data, score):
        raise ConfigError(f"score: {NEEDS_A_METRIC}")


def standings(
    data: Data, score: ScoreLike, *, diverged: Any = None, **interval: Any
) -> pd.DataFrame:
    """As `rank`, without its refusal. `attrs["score"]` is `None` if the tasks' scores differ."""
    tasks, tables, row_tasks = by_task(data), [], []
    scores = [as_score(task.data, score) for task in tasks]
    kinds = list(dict.fromkeys(scores))
    for agent, dataset in by_agent(data).items():
        numbers = _task_numbers(tasks, agent, dataset)
        for kind in kinds:
            summary = confidence_interval(kind.of(dataset, diverged), **interval)
            suited = np.array([one == kind for one in scores])[numbers]
            table = _as_table(summary, agent, dimensions(dataset))[suited]
            tables.append(table.assign(scored_by=str(kind)) if len(kinds) > 1 else table)
            row_tasks.append(numbers[suited])
    table = _ranked(tables, np.concatenate(row_tasks), [one.sign for one in scores])
    table.attrs = {"score": kinds[0] if len(kinds) == 1 else None, "tasks": all_task_fields(data)}
    return table


def standings_across_tasks(
    data: Data,
    score: ScoreLike,
    normalize: Normalization,
    diverged: float | str | None,
    **interval: Any,
) -> pd.DataFrame:
    """As `standings`, with one row for each setting of an agent."""
    require_a_score(data, score)
    scaled, tables = normalized(data, score, normalize, diverged), []
    for agent, runs in scaled.runs.items():
        means = mean_over_tasks(runs)
        summary = confidence_interval(means, **interval)
        summary["runs"] = (runs.finished & means.finished.variable).sum(["task", "seed"]).variable
        tables.append(_as_table(summary, agent, means.dims[:-1]))
    table = _ranked(tables, np.zeros(sum(map(len, tables)), int), [scaled.score.sign])
    table.attrs = {"score": scaled.score, "tasks": []}
    return table


def tasks_in_turn(table: pd.DataFrame) -> np.ndarray:
    """The positions of a ranking's rows, with each task's best before any task's second."""
    if not (fields := table.attrs["tasks"]):
        return np.arange(len(table))
    return np.argsort(table.groupby(fields, dropna=False).cumcount().to_numpy(), kind="stable")


def best(
    data: Data,
    score: ScoreLike = None,
    *,
    across: str | None = None,
    normalize: Normalization = "cdf",
    diverged: float | str | None = None,
    **interval: Any,
) -> Any:
    """Choose a setting on the first half of the seeds, and score it on the second.

    The winner of a ranking was partly lucky; its held-out score is not. A setting with a diverged
    run on any seed is never chosen, unless `diverged` gives such runs a score.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, text such as `"min:final:episode_length"`, or a function
            that gives a number for each run of a dataset. By default `default_score` chooses.
        across: `"env"` judges each setting of an agent by its mean normalized score over all tasks.
        normalize: How `across` puts the tasks on one scale, as for `normalized_scores`.
        diverged: The score to give a run that diverged, or with `across` also `"worst"`. By
            default it has none, and is NaN.
        **interval: Options for `confidence_interval`.

    Returns:
        A `Best`. If `data` holds several tasks and there is no `across`, a dict with a `Best` for
        each, under the label of the environment's swept field, or a tuple of labels for several.

    Warns:
        EdgeWarning: If the choice is at an end of a numeric sweep that could be wider.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.QLearning(alpha=rl.sweep([0.0, 0.5, 5.0]))
        >>> result = rl.Study(rl.envs.CliffWalking(), agent, seeds=8, steps=5000).run()
        >>> rl.stats.best(result, "episodes").setting
        {'alpha': 0.5}
    """
    if is_across_tasks(data, across, normalize):
        require_a_score(data, score)
        scaled = normalized(data, score, normalize, diverged, hold_out=True)
        means = {agent: mean_over_tasks(runs) for agent, runs in scaled.runs.items()}
        if scaled.fixed_by_task and sum(one.size // one.seed.size for one in means.values()) == 1:
            names = ", ".join(scaled.fixed_by_task)
            raise ConfigError(f"across: the task fixes {names}, which leaves no setting to choose")
        winner, _ = choose(means, scaled.score, interval, may_diverge=diverged is not None)
        warn_of_edges(winner)
        return winner
    tasks, found = by_task(data), {}
    for task in tasks:
        with naming(describe(task.setting)) if len(tasks) > 1 else contextlib.nullcontext():
            winner = best_on_task(task.data, score, diverged, **interval)
        warn_of_edges(winner, describe(task.setting) if len(tasks) > 1 else "")
        found[task.label] = winner
    return found if len(tasks) > 1 else winner


def best_on_task(data: Data, score: ScoreLike, diverged: Any, **interval: Any) -> Best:
    """As `best`, for the runs of one task, and with no warning."""
    require_a_score(data, score)
    score = as_score(data, score)
    runs = {agent: score.of(dataset, diverged) for agent, dataset in by_agent(data).items()}
    return choose(runs, score, interval, may_diverge=diverged is not None)[0]


def _ranked(tables: list[pd.DataFrame], task: np.ndarray, signs: list[int]) -> pd.DataFrame:
    """The tables as one, in order within each task. `task` numbers the rows' tasks."""
    labels = list(dict.fromkeys(name for t in tables for name in t if name not in COLUMNS))
    labels.sort(key=lambda name: name == "scored_by")
    if any(set(labels) - set(table) for table in tables):  # the gaps would make floats of integers
        tables = [t.astype({name: object for name in labels if name in t}) for t in tables]
    table = pd.concat(tables, ignore_index=True)[labels + COLUMNS]
    merit = table.score * np.array(signs)[task]
    order = np.lexsort((table.diverged.to_numpy() * merit.isna(), -merit, task))
    return table.iloc[order].set_axis(_places(merit.to_numpy()[order], task[order]))


def _as_table(summary: xr.Dataset, agent: str, swept: Sequence[Hashable]) -> pd.DataFrame:
    summary = summary.drop_vars("standard_error").rename(estimate="score")
    return summary.expand_dims(agent=[agent]).to_dataframe(["agent", *swept]).reset_index()


def _places(merit: np.ndarray, task: np.ndarray) -> pd.Index:
    """The ranks of rows that are in order, task by task."""
    rows, opens_task = np.arange(len(task)), np.diff(task, prepend=-1) != 0
    first_equal = np.maximum.accumulate(rows * (opens_task | ~tied(merit, np.roll(merit, 1))))
    return pd.Index(1 + first_equal - np.maximum.accumulate(rows * opens_task), name="rank")


def _task_numbers(tasks: list[TaskData], agent: str, dataset: xr.Dataset) -> np.ndarray:
    """Which task each of the agent's settings is on, in row-major order."""
    sizes = {name: dataset.sizes[name] for name in dimensions(dataset)}
    numbers = np.zeros(tuple(sizes.values()), int)
    for number, task in enumerate(tasks):
        if (place := task.places.get(agent)) is not None:
            numbers[np.ix_(*(place.get(name, range(n)) for name, n in sizes.items()))] = number
    return numbers.ravel()
