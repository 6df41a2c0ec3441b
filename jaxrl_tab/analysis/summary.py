"""A study's findings as text, for the terminal and the report alike."""

import itertools
import math
import warnings
from typing import Any

import pandas as pd

from jaxrl_tab.analysis.intervals import compare
from jaxrl_tab.analysis.ranking import COLUMNS, Best, EdgeWarning, best
from jaxrl_tab.analysis.scores import Score
from jaxrl_tab.analysis.settings import describe, swept
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.study import Result


def cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a ranking."""
    labels = [name for name in table if name not in COLUMNS]
    rows = [
        [
            str(position),
            *(_label(row[name]) for name in labels),
            _number(row["score"]),
            _interval(row["low"], row["high"]),
            f"{row['runs']:,}",
            f"{row['diverged']:,}",
        ]
        for position, row in table.to_dict("index").items()
    ]
    return ["rank", *labels, "score", "95% interval", "runs", "diverged"], rows


def divergence(table: pd.DataFrame, diverged: float | None) -> str:
    """How many runs diverged, and what was done about them."""
    if not (count := table.diverged.sum()):
        return "No run diverged."
    fate = "Those settings rank last" if diverged is None else f"Each such run scores {diverged:g}"
    settings = f"{(table.diverged > 0).sum():,} of {len(table):,} settings"
    return f"{count:,} of {table.runs.sum():,} runs diverged, in {settings}. {fate}."


def findings(result: Result, score: Score, diverged: float | None) -> list[str]:
    """Each agent's best setting on held-out seeds, and the leader against each other agent."""
    lines, winners = [], []
    if len(result) == 1 and not swept(result.data):
        return []
    for agent, dataset in result.items():
        try:
            with warnings.catch_warnings(action="ignore", category=EdgeWarning):
                winner = best(dataset, score, diverged=diverged)._replace(agent=agent)
        except ConfigError as error:
            lines.append(f"No best setting of {agent}: {error}.")
            continue
        winners.append(winner)
        setting = describe({name: winner.setting[name] for name in swept(dataset)})
        lines.append(
            f"Best of {agent}: {setting or 'its one setting'}, scoring {_number(winner.score)} "
            f"({_interval(winner.low, winner.high)}) on {winner.held_out.size:,} held-out seeds."
        )
        if winner.edges:
            lines[-1] += f" It is on the grid's edge in {', '.join(winner.edges)}."
    winners.sort(key=lambda winner: -score.sign * winner.score)
    return lines + list(itertools.starmap(_difference, itertools.product(winners[:1], winners[1:])))


def _difference(first: Best, second: Best) -> str:
    try:
        found = compare(first.held_out, second.held_out)
    except ConfigError as error:
        return f"{first.agent} and {second.agent} are not compared: {error}."
    return (
        f"{first.agent} minus {second.agent}, paired on those seeds: "
        f"{_number(float(found.estimate))} ({_interval(float(found.low), float(found.high))})."
    )


def _label(value: Any) -> str:
    return _number(value, 6, "") if isinstance(value, float) else str(value)


def _number(value: float, digits: int = 4, missing: str = "none") -> str:
    if math.isnan(value):
        return missing
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _interval(low: float, high: float) -> str:
    return "no interval" if math.isnan(low) else f"{_number(low)} to {_number(high)}"
