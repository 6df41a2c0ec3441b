"""A study's checked settings: all that its execution needs to know."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.groups import Group


class Design(NamedTuple):
    """`grids` and `groups` are by agent. The rest are as `Study` takes them.

    A search does only the runs that are `chosen`, by a `[setting, seed]` mask for each agent.
    """

    grids: dict[str, Grid]
    groups: dict[str, list[Group]]
    seeds: np.ndarray
    keep: tuple[str, ...]
    engine: str
    chosen: dict[str, np.ndarray] | None = None

    @property
    def runs(self) -> int:
        return len(self.seeds) * sum(grid.size for grid in self.grids.values())

    @property
    def budget(self) -> Budget:
        return next(iter(self.groups.values()))[0].task.budget

    def with_budget(self, budget: Budget) -> Design:
        def changed(group: Group) -> Group:
            return group._replace(tasks=[task.unchecked(budget=budget) for task in group.tasks])

        return self._replace(groups={k: [*map(changed, own)] for k, own in self.groups.items()})

    def task(self, agent: str, point: Sequence[int]) -> Task:
        """The task of one agent at one point of its grid."""
        grid, like = self.grids[agent], self.groups[agent][0].task
        env, learner = grid.variant("env", point), grid.variant("agent", point)
        return checked_task(env, learner, like.budget, like.metrics)
