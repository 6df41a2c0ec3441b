"""A study's findings as text, for the terminal and the report alike."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxrl_tab.analysis.stats.choosing import Best, choose
from jaxrl_tab.analysis.stats.intervals import compare
from jaxrl_tab.analysis.stats.normalization import mean_over_tasks, normalized
from jaxrl_tab.analysis.stats.ranking import (
    COLUMNS,
    NEEDS_A_METRIC,
    best_on_task,
    is_across_tasks,
    lacks_a_score,
    standings,
    standings_across_tasks,
    tasks_in_turn,
)
from jaxrl_tab.analysis.stats.scores import Score, ScoreLike, as_score
from jaxrl_tab.analysis.stats.settings import describe, swept
from jaxrl_tab.analysis.stats.tasks import by_task, task_fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.study import Result

_MOST_TASKS = 12
_LEVEL = 0.95


def ranking(
    result: Result, score: ScoreLike, diverged: float | None, across: str | None = None
) -> tuple[pd.DataFrame, str]:
    """The ranking, and what it is by. If nothing can rank them, the settings are only listed."""
    if is_across_tasks(result, across) and not lacks_a_score(result, score):
        table = standings_across_tasks(result, score, "cdf", diverged)
        return table, f"ranked by {table.attrs['score']}"
    table = standings(result, score, diverged=diverged)
    if lacks_a_score(result, score):
        table = table.drop(columns="scored_by", errors="ignore")
        table = table.assign(score=np.nan, low=np.nan, high=np.nan)
        table.index = pd.Index([None] * len(table), name="rank")
        return table, f"not ranked: {NEEDS_A_METRIC}"
    within = " on each task" * bool(table.attrs["tasks"])
    return table, f"ranked{within} by {table.attrs['score'] or 'a score that suits it'}"


def cells(table: pd.DataFrame, most: int | None = None) -> tuple[list[str], list[list[str]]]:
    """The header and at `most` so many rows of a ranking, from the top of each task's."""
    table = table.iloc[np.sort(tasks_in_turn(table)[:most])]
    labels = [name for name in table if name not in COLUMNS]
    rows = [
        [
            str(position or "none"),
            *(_label(row[name]) for name in labels),
            _number(row["score"]),
            _interval(row["low"], row["high"]),
            f"{row['runs']:,}",
            f"{row['diverged']:,}",
        ]
        for position, row in zip(table.index, table.to_dict("records"), strict=True)
    ]
    return ["rank", *labels, "score", "95% interval", "runs", "diverged"], rows


def divergence(table: pd.DataFrame, diverged: float | None) -> str:
    """How many runs diverged, and what was done about them."""
    if not (count := table.diverged.sum()):
        return "No run diverged."
    fate = "Those settings rank last" if diverged is None else f"Each such run scores {diverged:g}"
    settings = f"{(table.diverged > 0).sum():,} of {len(table):,} settings"
    return f"{count:,} of {table.runs.sum():,} runs diverged, in {settings}. {fate}."


def findings(
    result: Result, score: ScoreLike, diverged: float | None, across: str | None = None
) -> list[str]:
    """Each agent's best setting on held-out seeds, and the leader against the others."""
    if lacks_a_score(result, score):
        return []
    if is_across_tasks(result, across):
        return _findings_across_tasks(result, score, diverged)
    tasks = by_task(result)
    lines = [
        f"On {describe(task.setting)}: {line}" if len(tasks) > 1 else line
        for task in tasks[:_MOST_TASKS]
        for line in _findings_on_task(task.data, as_score(task.data, score), diverged)
    ]
    if lines and (more := len(tasks[_MOST_TASKS:])):
        lines.append(f"rl.stats.best gives the best on the {more:,} other tasks.")
    return lines


def _findings_on_task(result: Result, score: Score, diverged: float | None) -> list[str]:
    return _findings(
        result, lambda name: best_on_task(Result({name: result[name]}), score, diverged)
    )


def _findings_across_tasks(result: Result, score: ScoreLike, diverged: float | None) -> list[str]:
    try:
        scaled = normalized(result, score, "cdf", diverged, hold_out=True)
    except ConfigError as error:
        return [f"No best setting: {error}."]

    def best_of(agent: str) -> Best:
        means = {agent: mean_over_tasks(scaled.runs[agent])}
        return choose(means, scaled.score, {}, may_diverge=diverged is not None)[0]

    return [f"Across tasks: {line}" for line in _findings(result, best_of)]


def _findings(result: Result, best_of: Callable[[str], Best]) -> list[str]:
    lines, winners = [], []
    for agent, dataset in result.items():
        own = [name for name in swept(dataset) if name not in task_fields(dataset)]
        if len(result) == 1 and not own:
            return []
        try:
            winner = best_of(agent)
        except ConfigError as error:
            lines.append(f"No best setting of {agent}: {str(error).removeprefix('score: ')}.")
            continue
        winners.append(winner)
        setting = describe({name: winner.setting[name] for name in own if name in winner.setting})
        lines.append(
            f"Best of {agent}: {setting or 'its one setting'}, scoring {_number(winner.score)} "
            f"({_interval(winner.low, winner.high)}) on {winner.held_out.size:,} held-out seeds."
        )
        if winner.ties:
            lines[-1] += f" It tied with {len(winner.ties):,} more."
        if winner.edges:
            lines[-1] += f" It is on the grid's edge in {', '.join(winner.edges)}."
    winners.sort(key=lambda winner: -winner.scored_by.sign * winner.score)
    # The data picked the leader, so any pair might have been among those shown.
    pairs = math.comb(len(winners), 2)
    return lines + [_difference(winners[0], other, pairs) for other in winners[1:]]


def _difference(first: Best, second: Best, pairs: int) -> str:
    try:
        found = compare(first.held_out, second.held_out, level=1 - (1 - _LEVEL) / pairs)
    except ConfigError as error:
        return f"{first.agent} and {second.agent} are not compared: {error}."
    interval = _interval(float(found.low), float(found.high))
    interval += f", corrected for {pairs:,} pairs" * (pairs > 1)
    return (
        f"{first.agent} minus {second.agent}, paired on those seeds: "
        f"{_number(float(found.estimate))} ({interval})."
    )


def _label(value: Any) -> str:
    return _number(value, 6, "") if isinstance(value, float) else str(value)


def _number(value: float, digits: int = 4, missing: str = "none") -> str:
    if math.isnan(value):
        return missing
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _interval(low: float, high: float) -> str:
    return "no interval" if math.isnan(low) else f"{_number(low)} to {_number(high)}"
