"""A study's checked settings: all that its execution needs to know."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.groups import Group


class Design(NamedTuple):
    """`grids` and `groups` are by agent. The rest are as `Study` takes them."""

    grids: dict[str, Grid]
    groups: dict[str, list[Group]]
    seeds: np.ndarray
    keep: tuple[str, ...]
    engine: str

    @property
    def runs(self) -> int:
        return len(self.seeds) * sum(grid.size for grid in self.grids.values())

    def task(self, agent: str, point: Sequence[int]) -> Task:
        """The task of one agent at one point of its grid."""
        grid, like = self.grids[agent], self.groups[agent][0].task
        env, learner = grid.variant("env", point), grid.variant("agent", point)
        return checked_task(env, learner, like.budget, like.metrics)
