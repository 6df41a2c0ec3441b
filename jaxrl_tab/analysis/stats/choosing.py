"""Choosing a setting on the first half of the seeds, and scoring it on the second."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.intervals import SCORED_BY, confidence_interval
from jaxrl_tab.analysis.stats.scores import Score
from jaxrl_tab.analysis.stats.settings import describe, is_numbering
from jaxrl_tab.analysis.stats.tasks import task_fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.layout import RANGE_ENDS

_ROUNDING = 2e-7  # scores this close are equal, but for how their bins were rounded


class EdgeWarning(UserWarning):
    """The best setting lies on the edge of the grid, so a better one may lie outside it."""


class Best(NamedTuple):
    """A setting that `best` chose on some seeds, with its score on the others.

    Attributes:
        agent: The agent's name.
        setting: The value of each swept field. Across tasks, it has only the agent's fields.
        score: The estimate from the held-out seeds.
        low: The lower end of its confidence interval.
        high: The upper end.
        diverged: How many of the setting's runs diverged, over all its seeds.
        edges: The fields that are at an end of a sweep that could be wider.
        held_out: The `[seed]` scores of the held-out runs, to pass to `compare`. Across tasks,
            each is the seed's mean normalized score.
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


def halves(runs: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """The runs that choose, and those that are held out."""
    if (half := runs.sizes["seed"] // 2) == 0:
        raise ConfigError("seeds: choosing and scoring a setting needs at least two")
    return runs.isel(seed=slice(half)), runs.isel(seed=slice(half, None))


def choose(
    runs: Mapping[str, xr.DataArray],
    score: Score,
    interval: Mapping[str, Any],
    *,
    may_diverge: bool,
    may_all_tie: bool = False,
) -> tuple[Best, dict[Any, int]]:
    """The best setting among each agent's scored runs, and its position on each dimension."""
    merits = {}
    for agent, scores in runs.items():
        merit = confidence_interval(halves(scores)[0], **interval).estimate * score.sign
        if not may_diverge:
            merit = merit.where(~scores.diverged.any("seed"))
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
        for where in np.argwhere(tied(merit.values, top))
    ]
    if len(leaders) == candidates > 1 and not may_all_tie:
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
        and _could_go_further(runs[agent], name, setting[name])
    ]
    place = dict(zip(merits[agent].dims, leaders[0][1].tolist(), strict=True))
    scores = runs[agent][place]
    held_out = halves(scores)[1].assign_attrs({SCORED_BY: score.name})
    found = confidence_interval(held_out, **interval)
    estimate, low, high = (float(found[name]) for name in ("estimate", "low", "high"))
    count = int(scores.diverged.sum())
    return Best(agent, setting, estimate, low, high, count, edges, held_out, score, ties), place


def warn_of_edges(winner: Best, where: str = "") -> None:
    """Warn the caller of the public function that calls this."""
    if winner.edges:
        at = describe({name: winner.setting[name] for name in winner.edges})
        who = f"{winner.agent} on {where}" if where else winner.agent
        message = f"the best setting of {who} is on the grid's edge ({at}); widen it"
        warnings.warn(message, EdgeWarning, stacklevel=3)


def tied(first: Any, second: Any) -> np.ndarray:
    """Which scores are equal but for rounding."""
    return np.isclose(first, second, rtol=_ROUNDING, atol=0, equal_nan=True)


def _setting(merit: xr.DataArray, where: np.ndarray) -> dict[str, Any]:
    place, labels = dict(zip(merit.dims, where, strict=True)), merit.coords.variables
    names = (name for name in (*merit.dims, *labels) if name in labels and labels[name].ndim)
    return {str(name): labels[name].values.item(place[labels[name].dims[0]]) for name in names}


def _could_go_further(runs: xr.DataArray, name: str, value: Any) -> bool:
    """Whether `value` is at an end of a numeric sweep, and not at an end of the field's range."""
    values = runs[name].values
    if values.dtype.kind not in "if" or is_numbering(runs, name) or name in task_fields(runs):
        return False
    at_an_end = values.min() < values.max() and value in (values.min(), values.max())
    return at_an_end and value not in map(runs[name].attrs.get, RANGE_ENDS)
