"""Dividing a grid's runs into blocks that each make one compiled call.

A run's bits must not depend on the rest of the study, and XLA's rounding can depend on the program.
So the program follows from the static settings alone. A block has one environment, each number of
the agent is given run by run whether it is swept or not, and a short block is padded to full width.
"""

import collections
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.core.protocols import Agent
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.metrics import Metric
from jaxrl_tab.loop.task import Task
from jaxrl_tab.policies import FixedPolicy
from jaxrl_tab.study.grid import Grid


class Group(NamedTuple):
    """Settings that differ only in the agent's numbers, so that their runs can share blocks.

    `numbers` has a column for each such leaf of the agent, with a row for each of `settings`, which
    are flat positions in the grid.
    """

    task: Task
    settings: np.ndarray
    numbers: list[np.ndarray]


class Block(NamedTuple):
    """Some runs of a group: for each, its row in the group and its position among the seeds."""

    group: Group
    rows: np.ndarray
    seed_positions: np.ndarray

    @property
    def settings(self) -> np.ndarray:
        return self.group.settings[self.rows]


def is_number(leaf: Any) -> bool:
    return not np.ndim(leaf)


def with_numbers(agent: Agent, numbers: list[Any]) -> Agent:
    """`agent` with its scalar leaves replaced, in order."""
    replacements = iter(numbers)
    return jax.tree.map(lambda leaf: next(replacements) if is_number(leaf) else leaf, agent)


def numbers_of(agent: Agent) -> list[np.ndarray]:
    """The agent's scalar leaves, each as a column of one row."""
    return [_canonical((leaf,)) for leaf in jax.tree.leaves(agent) if is_number(leaf)]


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
        alike[structure, content, target].append((position, numbers))

    kind_of, row_of = np.empty((2, len(agents)), int)
    columns = []
    for kind, members in enumerate(alike.values()):
        positions, rows = map(list, zip(*members, strict=True))
        kind_of[positions], row_of[positions] = kind, range(len(rows))
        columns.append([_canonical(column) for column in zip(*rows, strict=True)])

    envs, env_of, agent_of = grid.variants("env"), *map(grid.variant_positions, ("env", "agent"))
    pairing = env_of * len(alike) + kind_of[agent_of]
    order = np.argsort(pairing, kind="stable")
    found = []
    for settings in np.split(order, np.flatnonzero(np.diff(pairing[order])) + 1):
        own = agent_of[settings]
        task = Task(envs[env_of[settings[0]]], agents[own[0]], budget, metrics)
        numbers = [column[row_of[own]] for column in columns[kind_of[own[0]]]]
        found.append(Group(task, settings, numbers))
    return found


def blocks(group: Group, wanted: np.ndarray, width: int) -> Iterator[Block]:
    """The runs that a `[row, seed]` mask marks, at most `width` at a time."""
    runs = np.flatnonzero(wanted)
    for first in range(0, len(runs), width):
        yield Block(group, *np.divmod(runs[first : first + width], wanted.shape[1]))


def block_width(state_bytes: int, step_cost: float, platform: str) -> int:
    """The runs in a block: a power of two that follows from one run's size and the device kind.

    On a CPU, wide blocks spread the cost of each call, and narrow ones save memory.
    """
    if platform == "cpu":
        narrowest = 128 if state_bytes <= 2**16 else 64
        width = min(max(2**20 / state_bytes, narrowest), 1024, 2**28 / state_bytes)
        width = min(width, max(2**18 / max(step_cost, 1), 8))
    else:
        width = min(2**14, 2**31 / state_bytes)
    return 2 ** max(int(math.log2(width)), 0)


def _is_fixed_policy(part: Any) -> bool:
    return isinstance(part, FixedPolicy)


def _canonical(column: tuple[Any, ...]) -> np.ndarray:
    values = np.array(column)
    return values.astype(jax.dtypes.canonicalize_dtype(values.dtype))
