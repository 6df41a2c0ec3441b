"""Dividing a grid's runs into groups that share a program, and those into blocks."""

import collections
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.core.component import structure_of
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.metrics import Metric
from jaxrl_tab.loop.task import Task
from jaxrl_tab.policies import FixedPolicy
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.runs import Runs, canonical, is_number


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


class Block(NamedTuple):
    """Some runs of a group: for each, its row in the group and its position among the seeds."""

    group: Group
    rows: np.ndarray
    seed_positions: np.ndarray

    @property
    def settings(self) -> np.ndarray:
        return self.group.settings[self.rows]

    def runs(self, seeds: np.ndarray) -> Runs:
        """These runs for an engine, given the study's `seeds`."""
        tasks, _, variants, numbers = self.group
        used, variants = np.unique(variants[self.rows], return_inverse=True)
        own_seeds = seeds[self.seed_positions].astype(np.uint32)
        return Runs([tasks[n] for n in used], variants, [c[self.rows] for c in numbers], own_seeds)


def groups(grid: Grid, budget: Budget, metrics: tuple[Metric, ...]) -> list[Group]:
    """The grid's settings in groups, each checked. Their references are not yet solved."""
    agents = grid.variants("agent")
    alike = collections.defaultdict(list)
    for position, agent in enumerate(agents):
        leaves, structure = jax.tree.flatten(agent)
        numbers = [leaf for leaf in leaves if is_number(leaf)]
        arrays = (np.asarray(leaf) for leaf in leaves if not is_number(leaf))
        content = tuple((array.shape, array.dtype, array.tobytes()) for array in arrays)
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
        tasks = [Task(envs[n], agents[own[0]], budget, metrics) for n in used]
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


def blocks(group: Group, wanted: np.ndarray, width: int) -> Iterator[Block]:
    """The runs that a `[row, seed]` mask marks, at most `width` at a time."""
    runs = np.flatnonzero(wanted)
    for first in range(0, len(runs), width):
        yield Block(group, *np.divmod(runs[first : first + width], wanted.shape[1]))


def block_width(
    state_bytes: int, curve_bytes: int, step_cost: float, platform: str, is_fused: bool
) -> int:
    """The runs in a block: a power of two that follows from one run's size and the device kind.

    Wide blocks spread the cost of each call and each file. Narrow ones save memory, and lose less
    when a study is stopped.
    """
    if platform == "cpu":
        narrowest = 128 if state_bytes <= 2**16 else 64
        width = min(max(2**20 / state_bytes, narrowest), 1024, 2**28 / state_bytes)
        width = min(width, max(2**18 / max(step_cost, 1), 32 if is_fused else 8))
        width = min(width, max(2**26 / curve_bytes, 32 if is_fused else 1))
    else:  # a fused block is done in parts if the GPU's memory cannot hold it
        largest = max(state_bytes, curve_bytes)
        width = min(2**17, 2**35 / largest) if is_fused else min(2**14, 2**31 / largest)
    return 2 ** max(int(math.log2(width)), 0)


def _is_fixed_policy(part: Any) -> bool:
    return isinstance(part, FixedPolicy)
