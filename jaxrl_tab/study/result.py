"""A study's outcome as labelled data."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.loop.task import Task
from jaxrl_tab.store import export
from jaxrl_tab.store.conditions import as_under
from jaxrl_tab.study import display
from jaxrl_tab.study.replay import replay

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_MOST_LISTED = 12


class Origin(NamedTuple):
    """What a replay needs: the task of an agent at a point of its grid, and how it ran."""

    task: Callable[[str, Sequence[int]], Task]
    conditions: Mapping[str, str]


class Result(Mapping[str, "xr.Dataset"]):
    """What a study found: one `xarray.Dataset` for each agent, by name.

    `Study.run` and `rl.load` make one, and `rl.stats` and `rl.plot` take it. Each curve lies over
    the swept fields, `seed`, and `step` or `episode`.

    Args:
        datasets: Each agent's dataset, by name.
        origin: What `replay` and `components` need of the study that made the data.
    """

    def __init__(self, datasets: Mapping[str, xr.Dataset], origin: Origin | None = None) -> None:
        self._datasets, self._origin = dict(datasets), origin

    @functools.cached_property
    def data(self) -> xr.Dataset:
        """The one agent's data, or all agents' along `agent` if they share their dimensions."""
        if not export.joinable(self):
            choices = " or ".join(f"result[{name!r}]" for name in self)
            raise ConfigError(f"data: the agents' sweeps or variables differ; use {choices}")
        return export.joined(self)

    @property
    def runs(self) -> int:
        """The number of runs in the study, done or not."""
        return sum(dataset.diverged.size for dataset in self.values())

    @property
    def missing(self) -> int:
        """The number of runs not yet done. They hold NaN, and are false in `finished`."""
        return sum(int((~one.finished).sum()) for one in self.values() if "finished" in one)

    def missing_runs(self) -> pd.DataFrame:
        """List the runs of a partial study that are not yet done.

        Returns:
            A table of the agent, the setting and the seed of each.
        """
        import pandas as pd

        tables = []
        for agent, dataset in self.items():
            done = dataset.get("finished", dataset.diverged | True)
            table = done.expand_dims(agent=[agent]).to_dataframe("finished").reset_index()
            tables.append(table[~table.finished].drop(columns="finished"))
        return pd.concat(tables, ignore_index=True)

    @property
    def progress(self) -> str:
        """How much is done, in words."""
        if not self.missing:
            return f"all {self.runs:,} runs are done"
        gaps = [
            f"{int((~done.all('seed')).sum()):,} of the {done.size // done.seed.size:,} "
            f"settings of {agent}"
            for agent, dataset in self.items()
            if not (done := dataset.finished).all()
        ]
        return f"{self.missing:,} of {self.runs:,} runs are missing, in {' and '.join(gaps)}"

    def components(self, agent: str | None = None, **setting: Any) -> tuple[Environment, Agent]:
        """Give the environment and the agent of one setting, to run or to plot with.

        Args:
            agent: The agent's name, if the study has several.
            **setting: The value of each swept field.

        Returns:
            The environment and the agent, with no sweep.
        """
        task = self._task(*self._find(agent, setting, with_seed=False))
        return task.env, task.agent

    def one_setting(self, agent: str | None = None, **setting: Any) -> xr.Dataset:
        """Select the runs of one setting.

        Args:
            agent: The agent's name, if the study has several.
            **setting: The value of each swept field.

        Returns:
            The data over `seed` and time.
        """
        agent, place = self._find(agent, setting, with_seed=False)
        return self[agent].isel(place)

    def one_run(self, agent: str | None = None, **run: Any) -> xr.Dataset:
        """Select one finished run.

        Args:
            agent: The agent's name, if the study has several.
            **run: The value of each swept field, and the `seed`.

        Returns:
            The data over time.
        """
        agent, place = self._find(agent, run, with_seed=True)
        if not (stored := self[agent].isel(place)).get("finished", True):
            raise ConfigError("that run is not yet done")
        return stored

    def replay(
        self, agent: str | None = None, *, step: slice | None = None, **run: Any
    ) -> xr.Dataset:
        """Do one run again and list its steps, to see what lies behind its curves.

        Args:
            agent: The agent's name, if the study has several.
            step: `slice(first, last)` lists only those steps, counted from 1, with both ends.
            **run: The value of each swept field, and the `seed`.

        Returns:
            A dataset over `step` of `episode`, `observation`, `action`, `reward`,
            `next_observation`, `terminated`, `truncated` and the action's `probability`.

        Raises:
            ReplayError: If the run's curves do not come out as they were stored.
        """
        stored = self.one_run(agent, **run)
        conditions = self._origin.conditions if self._origin else {}
        with as_under(conditions):
            task = self._task(*self._find(agent, run, with_seed=True))
            return replay(task, conditions["engine"], stored, step)

    def to_csv(self, path: str | Path) -> None:
        """Write a row for each run and bin, with a column for each swept field and curve.

        Weights, and metrics that are arrays, are left out. `to_netcdf` has them.

        Args:
            path: The file to write.
        """
        export.write_csv(self, Path(path))

    def to_netcdf(self, path: str | Path) -> None:
        """Write `data` for xarray, or a group for each agent if their dimensions differ.

        Args:
            path: The file to write.
        """
        export.write_netcdf(self, Path(path))

    def _task(self, agent: str, place: dict[str, int]) -> Task:
        if self._origin is None:
            raise ConfigError("this result has only data, and not the study that made it")
        return self._origin.task(agent, [index for name, index in place.items() if name != "seed"])

    def _find(
        self, agent: str | None, labels: dict[str, Any], with_seed: bool
    ) -> tuple[str, dict[str, int]]:
        """The position on each dimension that `labels` pick."""
        if agent is None and len(self) > 1:
            raise ConfigError(f"agent: choose one of {', '.join(self)}")
        agent = next(iter(self)) if agent is None else agent
        if agent not in self:
            raise unknown("agent", agent, self)
        runs = self[agent].diverged
        for name in labels:
            if name not in runs.coords:
                raise unknown("swept field", name, map(str, runs.coords))
        place = {}
        for dimension in map(str, runs.dims if with_seed else runs.dims[:-1]):
            given = {name: v for name, v in labels.items() if runs[name].dims == (dimension,)}
            fits = np.ones(runs.sizes[dimension], bool)
            for name, value in given.items():
                fits &= _equal(runs[name].values, value)
            if fits.sum() != 1:
                name = next(iter(given), dimension)
                options = ", ".join(map(str, runs[name].values[:_MOST_LISTED]))
                options += ", …" * (len(fits) > _MOST_LISTED)
                cause = f"{given[name]!r} picks {fits.sum()} values; " if given else ""
                raise ConfigError(f"{name}: {cause}choose one of {options}")
            place[dimension] = int(fits.argmax())
        return agent, place

    def __getitem__(self, agent: str) -> xr.Dataset:
        if agent not in self._datasets:
            raise KeyError(str(unknown("agent", agent, self)))
        return self._datasets[agent]

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def __repr__(self) -> str:
        return display.result_text(self, self.progress)

    def _repr_html_(self) -> str:
        return display.result_html(self, self.progress)


def _equal(labels: np.ndarray, value: Any) -> np.ndarray:
    """Which labels `value` names. It may be text, as on the command line."""
    if labels.dtype.kind == "b":
        return np.char.lower(labels.astype(str)) == str(value).lower()
    if labels.dtype.kind not in "if":
        return labels == str(value)
    try:
        number = float(value)
    except TypeError, ValueError:
        return np.zeros(len(labels), bool)
    if labels.dtype.kind == "i" or number in labels:
        return labels == number
    return np.isclose(labels, number, rtol=1e-5, atol=0)  # as tables print it
