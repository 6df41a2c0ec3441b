"""The tasks in a study's data: one for each setting of the environment."""

import collections
import itertools
from typing import Any, NamedTuple

import xarray as xr

from jaxrl_tab.analysis.stats.scores import Data, Score, ScoreLike, as_score, by_agent
from jaxrl_tab.store.layout import ENV_FIELD
from jaxrl_tab.study import Result

Place = dict[str, list[int]]


class TaskData(NamedTuple):
    """The swept fields that name a task, its runs, and where they lie in each agent's dataset."""

    setting: dict[str, Any]
    data: Result
    places: dict[str, Place]

    @property
    def label(self) -> Any:
        """The value of the environment's swept field, or a tuple if it has several."""
        labels = tuple(self.setting.values())
        return labels[0] if len(labels) == 1 else labels


def task_fields(dataset: xr.Dataset | xr.DataArray) -> list[str]:
    """The swept fields that belong to the environment."""
    labels = dataset.coords.variables.items()
    return [str(name) for name, label in labels if label.ndim and ENV_FIELD in label.attrs]


def task_dimensions(dataset: xr.Dataset) -> list[str]:
    """The dimensions along which the task changes."""
    along = (str(dataset[name].dims[0]) for name in task_fields(dataset))
    return [name for name in dict.fromkeys(along) if dataset.sizes[name] > 1]


def all_task_fields(data: Data) -> list[str]:
    """As `task_fields`, over all agents."""
    return list(dict.fromkeys(name for one in by_agent(data).values() for name in task_fields(one)))


def common_score(data: Data, score: ScoreLike) -> Score:
    """One score for an axis that tasks share: their own if they agree, and else the return.

    Its `variable` is always a curve that can be drawn.
    """
    first, *others = dict.fromkeys(as_score(task.data, score) for task in by_task(data))
    if callable(first.variable) and first.summary == "area":
        return Score(common_score(data, None).variable, first.function, first.maximize)
    if not others:
        return first
    return Score("episode_return", "step_weighted") if score is None else as_score(data, score)


def by_task(data: Data) -> list[TaskData]:
    """`data` split by task, in the order of its sweeps. Each part keeps all the dimensions."""
    datasets = by_agent(data)
    settings: dict[Any, dict[str, Any]] = {}
    places: dict[Any, dict[str, Place]] = collections.defaultdict(dict)
    for agent, dataset in datasets.items():
        # By path, since a field's name depends on what else its agent sweeps.
        paths = {name: dataset[name].attrs[ENV_FIELD] for name in task_fields(dataset)}
        for setting, place in _places(dataset):
            key = frozenset((paths[name], value) for name, value in setting.items())
            settings.setdefault(key, setting)
            places[key][agent] = place
    return [
        TaskData(settings[key], Result({a: datasets[a].isel(at) for a, at in own.items()}), own)
        for key, own in places.items()
    ]


def _places(dataset: xr.Dataset) -> list[tuple[dict[str, Any], Place]]:
    """Along a dimension that it shares with an agent's field, a task may come several times."""
    along = collections.defaultdict(list)
    for name in task_fields(dataset):
        along[str(dataset[name].dims[0])].append(name)
    groups = []
    for names in along.values():
        positions = collections.defaultdict(list)
        for at, labels in enumerate(zip(*(dataset[n].values.tolist() for n in names), strict=True)):
            positions[tuple(zip(names, labels, strict=True))].append(at)
        groups.append(positions.items())
    return [
        (
            {name: label for labels, _ in choice for name, label in labels},
            {dimension: at for dimension, (_, at) in zip(along, choice, strict=True)},
        )
        for choice in itertools.product(*groups)
    ]
