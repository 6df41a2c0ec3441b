"""Ranking settings, and scoring the best one fairly."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.intervals import confidence_interval
from jaxrl_tab.analysis.scores import Data, Score, as_score, by_agent
from jaxrl_tab.analysis.settings import describe, is_numbering
from jaxrl_tab.core.errors import ConfigError

COLUMNS = ["score", "low", "high", "runs", "diverged"]


class EdgeWarning(UserWarning):
    """The best setting lies on the edge of the grid, so a better one may lie outside it."""


class Best(NamedTuple):
    """A setting chosen on some seeds, and its `score` from `low` to `high` on the others.

    `held_out` has those runs' scores, for `compare`. `diverged` counts over all its seeds, and
    `edges` names the fields that are at an end of their sweep.
    """

    agent: str
    setting: dict[str, Any]
    score: float
    low: float
    high: float
    diverged: int
    edges: list[str]
    held_out: xr.DataArray


def rank(
    data: Data,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    **interval: Any,
) -> pd.DataFrame:
    """Every agent's settings, best first, with `score`, `low`, `high`, `runs` and `diverged`.

    A setting with any diverged run has no score and ranks last, unless `diverged` gives such runs
    one. Other options go to `confidence_interval`. The top score is biased upward: see `best`.
    """
    score, tables = as_score(data, score), []
    for agent, dataset in by_agent(data).items():
        summary = confidence_interval(score.of(dataset, diverged), **interval)
        table = summary.rename(estimate="score").expand_dims(agent=[agent]).to_dataframe()
        tables.append(table.reset_index().drop(columns="standard_error"))
    labels = list(dict.fromkeys(name for t in tables for name in t if name not in COLUMNS))
    if any(set(labels) - set(table) for table in tables):  # the gaps would make floats of integers
        tables = [t.astype({name: object for name in labels if name in t}) for t in tables]
    table = pd.concat(tables, ignore_index=True)[labels + COLUMNS]
    table = table.iloc[_order(table.score * score.sign, table.diverged)]
    table.index = pd.RangeIndex(1, len(table) + 1, name="rank")
    table.attrs["score"] = score
    return table


def best(
    data: Data,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    **interval: Any,
) -> Best:
    """Choose a setting on the first half of the seeds, and score it on the second.

    The winner of a ranking was partly lucky; its held-out score is not. A setting with a diverged
    run on any seed is never chosen, unless `diverged` gives such runs a score.
    """
    score, candidates = as_score(data, score), []
    for agent, dataset in by_agent(data).items():
        scores = score.of(dataset, diverged)
        if (half := scores.sizes["seed"] // 2) == 0:
            raise ConfigError("seeds: choosing and scoring a setting needs at least two")
        merit = confidence_interval(scores.isel(seed=slice(half))).estimate * score.sign
        if diverged is None:
            merit = merit.where(~dataset.diverged.any("seed"))
        if merit.notnull().any():
            where = np.unravel_index(np.nanargmax(merit.values), merit.shape)
            point = dict(zip(merit.dims, where, strict=True))
            candidates.append((float(merit[point]), agent, merit, scores[point], half))
    if not candidates:
        raise ConfigError(
            f"no setting has a score for {score.name}: each has runs that diverged, "
            "are not done, or ended no episode"
        )
    _, agent, merit, scores, half = max(candidates, key=lambda candidate: candidate[0])
    setting = {str(name): scores[name].item() for name in merit.dims}
    chosen = {str(name): scores[name].item() for name in merit.coords if merit[name].ndim}
    edges = [name for name, value in chosen.items() if _on_edge(merit, name, value)]
    if edges:
        at = describe({name: chosen[name] for name in edges})
        message = f"the best setting of {agent} is on the grid's edge ({at}); widen it if you can"
        warnings.warn(message, EdgeWarning, stacklevel=2)
    held_out = scores.isel(seed=slice(half, None))
    found = confidence_interval(held_out, **interval)
    estimate, low, high = (float(found[name]) for name in ("estimate", "low", "high"))
    count = int(scores.diverged.sum())
    return Best(agent, setting | chosen, estimate, low, high, count, edges, held_out)


def _order(merit: pd.Series, diverged: pd.Series) -> np.ndarray:
    unscored = merit.isna().to_numpy()
    return np.lexsort((-merit.fillna(0), diverged.to_numpy() * unscored, unscored))


def _on_edge(merit: xr.DataArray, name: str, value: Any) -> bool:
    values = merit[name].values
    if values.dtype.kind not in "if" or is_numbering(merit, name):
        return False
    return values.min() < values.max() and value in (values.min(), values.max())
