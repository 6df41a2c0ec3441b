"""An agent's scores, rearranged so that all of the environment's sweeps are one dimension."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_tab.analysis.stats.intervals import flag_of
from jaxrl_tab.analysis.stats.scores import Data, Score, by_agent
from jaxrl_tab.analysis.stats.settings import describe, dimensions, swept
from jaxrl_tab.analysis.stats.tasks import Place, TaskData, task_fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.layout import ENV_FIELD
from jaxrl_tab.study import Result


def with_env_as_task(data: Data) -> Result:
    """`data`, in which a dimension `env` holds tasks even if `xarray.concat` made it."""
    datasets = by_agent(data)
    for agent, one in datasets.items():
        if "env" in dimensions(one) and "env" not in task_fields(one):
            datasets[agent] = one.assign_coords(env=("env", one.env.values, {ENV_FIELD: "env"}))
    return Result(datasets)


def task_name(task: TaskData) -> Any:
    """The task's label on the `task` dimension, which cannot be a tuple."""
    return task.label if len(task.setting) == 1 else describe(task.setting) or "env"


def along_tasks(
    agent: str,
    dataset: xr.Dataset,
    tasks: Sequence[TaskData],
    scores: Sequence[Score],
    diverged: Any,
) -> xr.DataArray:
    """Each run's score, by its task's own, over the agent's dimensions, `task` and `seed`."""
    for task in tasks:
        if agent not in task.places:
            raise ConfigError(f"data: {agent} has no runs on {describe(task.setting)}")
    places, fixed = [task.places[agent] for task in tasks], []
    for dimension in places[0]:
        fixed += _fixed_along(dataset, dimension, places)
        free = [name for name in _agent_fields(dataset, dimension) if name not in fixed]
        places = _in_one_order(dataset, dimension, free, places)

    order = [*dimensions(dataset), "seed"]
    scored = {kind: kind.of(dataset, diverged).transpose(*order) for kind in dict.fromkeys(scores)}
    runs = scored[scores[0]]
    frame = runs.isel(places[0]).drop_vars(
        [*task_fields(dataset), *fixed, *places[0]], errors="ignore"
    )
    frame = frame.drop_vars(["diverged", "finished"], errors="ignore")
    frame = frame.squeeze([name for name, at in places[0].items() if len(at) == 1])
    picks = [np.ix_(*(at.get(name, range(runs.sizes[name])) for name in order)) for at in places]

    def stacked(arrays: Sequence[xr.DataArray]) -> tuple[tuple[Any, ...], np.ndarray]:
        parts = [a.values[at].reshape(frame.shape) for a, at in zip(arrays, picks, strict=True)]
        return (*frame.dims[:-1], "task", "seed"), np.stack(parts, -2)

    labels: dict[Any, Any] = dict(frame.coords.variables)
    if len(tasks[0].setting) > 1:
        labels |= {n: ("task", [task.setting[n] for task in tasks]) for n in tasks[0].setting}
    labels["task"] = "task", [task_name(task) for task in tasks]
    for name, default in (("diverged", False), ("finished", True)):
        flags = flag_of(runs, name, default).broadcast_like(runs).transpose(*order)
        labels[name] = stacked([flags] * len(tasks))
    names, values = stacked([scored[kind] for kind in scores])
    return xr.DataArray(values, labels, names, "score")


def fields_fixed_by_task(agent: str, dataset: xr.Dataset, tasks: Sequence[TaskData]) -> list[str]:
    """The agent's fields that have one value on each task, such as features paired with it."""
    places = [task.places[agent] for task in tasks]
    return [name for dimension in places[0] for name in _fixed_along(dataset, dimension, places)]


def _agent_fields(dataset: xr.Dataset, dimension: str) -> list[str]:
    own = (name for name in swept(dataset) if name not in task_fields(dataset))
    return [name for name in own if dataset[name].dims == (dimension,)]


def _fixed_along(dataset: xr.Dataset, dimension: str, places: Sequence[Place]) -> list[str]:
    labels = {name: dataset[name].values for name in _agent_fields(dataset, dimension)}
    return [n for n in labels if all(len(set(labels[n][at[dimension]])) == 1 for at in places)]


def _in_one_order(
    dataset: xr.Dataset, dimension: str, free: list[str], places: list[Place]
) -> list[Place]:
    """`places`, with the agent's settings along a dimension that tasks share in the same order."""
    columns = [dataset[name].values.tolist() for name in free]

    def setting(position: int) -> list[Any]:
        return [column[position] for column in columns]

    places = [at | {dimension: sorted(at[dimension], key=setting)} for at in places]
    first, *others = ([setting(position) for position in at[dimension]] for at in places)
    if any(other != first for other in others):
        raise ConfigError(
            f"across: the tasks have different values of {', '.join(free) or 'a field'} along "
            f"{dimension}, so no setting is on all of them; sweep it apart from the environment"
        )
    return places
