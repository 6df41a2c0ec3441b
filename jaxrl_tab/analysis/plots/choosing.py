"""Choosing which of a study's settings a plot shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.stats.bins import time_of
from jaxrl_tab.analysis.stats.ranking import (
    standings,
    tasks_in_turn,
)
from jaxrl_tab.analysis.stats.scores import Data, ScoreLike, by_agent
from jaxrl_tab.analysis.stats.settings import all_swept, swept
from jaxrl_tab.analysis.stats.tasks import (
    all_task_fields,
    common_score,
    task_fields,
)
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.study import Result

IS_A_TASK = "belongs to the environment, so it has no best value"
MOST_LINES = 10


class Line(NamedTuple):
    """The ranking's `rows` for one agent and one `setting` of all its fields but one."""

    agent: str
    setting: dict[str, Any]
    rows: pd.DataFrame

    @property
    def best(self) -> int:
        """The number of its best row."""
        return self.rows.index[0]


def ranked(data: Data, score: ScoreLike, **options: Any) -> pd.DataFrame:
    """The ranking's rows, numbered, with the tasks taking turns."""
    require_one_number(data, common_score(data, score).variable, "score")
    table = standings(data, score, **options)
    return table.iloc[tasks_in_turn(table)].reset_index(drop=True)


def require_one_number(data: Data, variable: str | None, argument: str) -> None:
    """Refuse a metric that holds an array in each bin."""
    for agent, dataset in by_agent(data).items():
        if variable not in dataset.data_vars or time_of(dataset) not in dataset[variable].dims:
            continue
        usual = *dataset.diverged.dims, time_of(dataset)
        if further := [str(name) for name in dataset[variable].dims if name not in usual]:
            entry = ", ".join(f"{name}=0" for name in further)
            whole = f"result[{agent!r}]" if isinstance(data, Result) else "data"
            raise ConfigError(
                f"{argument}: {variable} holds an array over {' and '.join(further)}; "
                f"select an entry first, as in {whole}.isel({entry})"
            )


def step_size(data: Data) -> str:
    """The swept field that is a step size, or else the first, with the agents' ahead."""
    if not (known := sorted(all_swept(data), key=all_task_fields(data).__contains__)):
        raise ConfigError("over: the study sweeps nothing")
    return next((name for name in known if name.endswith(("alpha", "learning_rate"))), known[0])


def best_lines(
    datasets: dict[str, xr.Dataset],
    table: pd.DataFrame,
    over: str,
    most: int,
    apart: Sequence[str] = (),
) -> tuple[list[Line], int]:
    """The ranking's rows in groups that differ only in `over`, and how many there are.

    Only the `most` best groups are given, with the agents taking turns. Fields that vary together
    with `over` differ too, unless they are kept `apart`.
    """
    if over not in (known := [name for one in datasets.values() for name in swept(one)]):
        raise unknown("swept field", over, known)
    lines, count = [], 0
    for agent, dataset in datasets.items():
        rows, others = table[table.agent == agent], swept(dataset)
        if over in others:
            others = [n for n in others if dataset[n].dims != dataset[over].dims or n in apart]
        else:  # its best setting on each task stands as a baseline
            rows = rows.drop_duplicates(["agent", *task_fields(dataset)])
        groups = rows.groupby(["agent", *others])
        leaders, count = list(groups.head(1).index[:most]), count + groups.ngroups
        for _, line in groups:
            if line.index[0] in leaders:
                setting = {name: line[name].iloc[0] for name in others}
                turn = leaders.index(line.index[0]), line.index[0]
                lines.append((turn, Line(agent, setting, line)))
    last = sorted(turn for turn, _ in lines)[:most][-1]
    return [line for turn, line in lines if turn <= last], count
