"""Normalized scores as labelled arrays, for the aggregates and for comparisons."""

import xarray as xr

from jaxrl_tab.analysis.stats.choosing import choose, halves, warn_of_edges
from jaxrl_tab.analysis.stats.normalization import Normalization, mean_over_tasks, normalized
from jaxrl_tab.analysis.stats.ranking import require_a_score
from jaxrl_tab.analysis.stats.scores import Data, ScoreLike
from jaxrl_tab.analysis.stats.settings import describe
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown

_FLAGS = ["diverged", "finished"]


def normalized_scores(
    data: Data,
    score: ScoreLike = None,
    *,
    normalize: Normalization = "cdf",
    diverged: float | str | None = None,
    agent: str | None = None,
) -> xr.DataArray:
    """Score every run on a scale that all tasks share, on which higher is better.

    The default scale is the empirical CDF of Patterson et al. (2024): the share of an agent's runs
    on the task, over all its settings, that did strictly worse, averaged over the agents. Like
    min-max, it is relative to the runs in `data`, so only scores from one call can be compared.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: As for `rank`. By default each task has its own.
        normalize: `"cdf"`, or `"min_max"` for 0 at each task's worst run and 1 at its best. A dict
            gives each task's `(low, high)`, of which the better end becomes 1. `None` leaves the
            scores and their direction as they are.
        diverged: The score to give a run that diverged, before it is normalized, or `"worst"` for
            that of its task's worst run. By default it has none, and is NaN.
        agent: Gives only this agent's scores, still on the scale of all. It is needed where the
            agents' sweeps differ.

    Returns:
        An array over `agent` if there are several, the agent's swept dimensions, `task` and `seed`.
    """
    require_a_score(data, score)
    runs = normalized(data, score, normalize, diverged).runs
    if agent is not None:
        if agent not in runs:
            raise unknown("agent", agent, runs)
        return runs[agent]
    first, *others = (one.drop_vars(_FLAGS) for one in runs.values())
    if not all(one.dims == first.dims and one.coords.equals(first.coords) for one in others):
        choices = " or ".join(f"agent={name!r}" for name in runs)
        raise ConfigError(f"agent: the agents' sweeps differ; use best_scores, or pass {choices}")
    return _along_agents(runs) if others else runs.popitem()[1]


def best_scores(
    data: Data,
    score: ScoreLike = None,
    *,
    across: str | None = "env",
    normalize: Normalization = "cdf",
    diverged: float | str | None = None,
) -> xr.DataArray:
    """Give each agent's normalized scores at its best setting, on the held-out seeds.

    The first half of the seeds sets the scale and chooses the settings, as in `best`. All agents
    share that scale, so this is what to pass to `aggregate`, `compare_all` and their plots.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: As for `rank`. By default each task has its own.
        across: `"env"` gives each agent one setting for all tasks, and `None` one for each task.
        normalize: As for `normalized_scores`.
        diverged: As for `normalized_scores`. Without it, a setting that diverged is never chosen.

    Returns:
        An array over `agent`, `task` and `seed`. Its coordinate `setting` describes the choices.

    Warns:
        EdgeWarning: If a choice is at an end of a numeric sweep that could be wider.
    """
    if across not in ("env", None):
        raise unknown("value of across", across, ["env", "None"])
    require_a_score(data, score)
    scaled, found = normalized(data, score, normalize, diverged, hold_out=True), {}
    options = {"may_diverge": diverged is not None, "may_all_tie": True}
    for agent, runs in scaled.runs.items():
        groups = [runs] if across else [runs.isel(task=[at]) for at in range(runs.sizes["task"])]
        parts = []
        for group in groups:
            where = "" if across else str(group.task.item())
            with naming(f"{agent} on {where}" if where else agent):
                winner, place = choose({agent: mean_over_tasks(group)}, scaled.score, {}, **options)
            warn_of_edges(winner, where)
            held_out = halves(group[place])[1]
            held_out = held_out.drop_vars([n for n in held_out.coords if not held_out[n].ndim])
            words = describe(winner.setting)
            parts.append(held_out.assign_coords(setting=words if across else ("task", [words])))
        found[agent] = xr.concat(parts, "task", coords="minimal", compat="override")
    return _along_agents(found, "setting")


def _along_agents(arrays: dict[str, xr.DataArray], *labels: str) -> xr.DataArray:
    joined = xr.concat(arrays.values(), "agent", coords=[*_FLAGS, *labels], compat="override")
    return joined.assign_coords(agent=list(arrays))
