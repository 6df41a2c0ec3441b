"""Dividing a grid's settings into groups that share a program."""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.core.component import structure_of
from jaxrl_tab.core.digest import array_digest
from jaxrl_tab.engines.runs import canonical, is_number
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.policies import FixedPolicy
from jaxrl_tab.study.grid import Grid


class Group(NamedTuple):
    """Settings that differ only in the agent's numbers and in the environment's values.

    There is a task for each environment. The rest have a row for each setting: its flat position in
    the grid, the position of its task, and a column for each of the agent's numbers.
    """

    tasks: list[Task]
    settings: np.ndarray
    variants: np.ndarray
    numbers: list[np.ndarray]

    @property
    def task(self) -> Task:
        """One that stands for them all, in all but its values."""
        return self.tasks[0]


def groups(grid: Grid, budget: Budget, metrics: tuple[Metric, ...]) -> list[Group]:
    """The grid's settings in groups, each checked. Their references are not yet solved."""
    agents = grid.variants("agent")
    alike, digests = collections.defaultdict(list), dict[int, str]()
    for position, agent in enumerate(agents):
        leaves, structure = jax.tree.flatten(agent)
        numbers = [leaf for leaf in leaves if is_number(leaf)]
        arrays = [leaf for leaf in leaves if not is_number(leaf)]
        digests |= {id(array): array_digest(array) for array in arrays if id(array) not in digests}
        content = tuple(digests[id(array)] for array in arrays)
        # A fixed policy's numbers change the metrics' references, which a group shares.
        policies = filter(_is_fixed_policy, jax.tree.leaves(agent, is_leaf=_is_fixed_policy))
        target = tuple(filter(is_number, jax.tree.leaves(list(policies))))
        alike[structure, content, target, *map(type, numbers)].append((position, numbers))

    kind_of, row_of = np.empty((2, len(agents)), int)
    columns = []
    for kind, members in enumerate(alike.values()):
        positions, rows = map(list, zip(*members, strict=True))
        kind_of[positions], row_of[positions] = kind, range(len(rows))
        columns.append([canonical(column) for column in zip(*rows, strict=True)])

    envs, env_of, agent_of = grid.variants("env"), *map(grid.variant_positions, ("env", "agent"))
    env_kinds: dict[Any, int] = {}
    env_kind_of = np.array(
        [env_kinds.setdefault(structure_of(env), len(env_kinds)) for env in envs]
    )
    pairing = env_kind_of[env_of] * len(alike) + kind_of[agent_of]
    order, found = np.lexsort((env_of, pairing)), list[Group]()
    for settings in np.split(order, np.flatnonzero(np.diff(pairing[order])) + 1):
        own, (used, variants) = agent_of[settings], np.unique(env_of[settings], return_inverse=True)
        tasks = [checked_task(envs[n], agents[own[0]], budget, metrics) for n in used]
        numbers = [column[row_of[own]] for column in columns[kind_of[own[0]]]]
        found += _by_horizon(Group(tasks, settings, variants, numbers))
    return found


def _by_horizon(group: Group) -> Iterator[Group]:
    """A time limit that a metric heeds sets the shape of its reference, and so the program."""
    alike = collections.defaultdict(list)
    for position, task in enumerate(group.tasks):
        alike[task.with_horizon().metrics].append(position)
    for positions in alike.values():
        rows = np.isin(group.variants, positions)
        yield Group(
            [group.tasks[n] for n in positions],
            group.settings[rows],
            np.searchsorted(positions, group.variants[rows]),
            [column[rows] for column in group.numbers],
        )


def _is_fixed_policy(part: Any) -> bool:
    return isinstance(part, FixedPolicy)
