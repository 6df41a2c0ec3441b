"""What an engine is given to do: some runs that share a program."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.compiler import PerRun
from jaxrl_tab.core.per_seed import for_one_run, is_per_seed, per_seed_parts
from jaxrl_tab.core.protocols import Agent
from jaxrl_tab.loop.task import Task

type Outcome = dict[str, np.ndarray]
"""What some runs recorded, by name. Each array has a first axis of runs."""

KEPT_STATE, UNDER_WAY = "kept state", "state under way"  # with a space, which no metric's name has


class Runs(NamedTuple):
    """Runs of solved `tasks` that differ only in their environment's values.

    The rest have an entry for each run: its task's position, in rising order; a column for each of
    the agent's numbers, and then for its `PerSeed` weights; its seed; and what it recorded
    `earlier`, with the state to go on from, if it does not begin afresh.
    """

    tasks: list[Task]
    variants: np.ndarray
    numbers: list[np.ndarray]
    seeds: np.ndarray
    earlier: Outcome | None = None

    @classmethod
    def of(
        cls, tasks: list[Task], variants: np.ndarray, numbers: list[np.ndarray], seeds: np.ndarray
    ) -> Runs:
        """These runs, each with its own seed's weights, and with no others."""
        weights = [canonical(part.of(seeds))[:, None] for part in per_seed_parts(tasks[0].agent)]
        tasks = [*map(for_one_run, tasks)] if weights else tasks
        return cls(tasks, variants, numbers + weights, seeds.astype(np.uint32))

    @classmethod
    def one(cls, task: Task, seed: Any) -> Runs:
        """The runs of one task for a seed, or for each of several."""
        seeds, numbers = np.atleast_1d(seed), filter(is_number, jax.tree.leaves(task.agent))
        columns = [canonical((number,)).repeat(len(seeds)) for number in numbers]
        return cls.of([task], np.zeros(len(seeds), int), columns, seeds)

    @property
    def keys(self) -> np.ndarray:
        """The words of each `jax.random.key(seed)`."""
        return np.stack([np.zeros_like(self.seeds), self.seeds], axis=1)

    def chosen(self, positions: np.ndarray) -> Runs:
        """Some of these runs, with only the tasks that they need."""
        used, variants = np.unique(self.variants[positions], return_inverse=True)
        numbers = [column[positions] for column in self.numbers]
        earlier = self.earlier and {name: rows[positions] for name, rows in self.earlier.items()}
        tasks = [self.tasks[n] for n in used]
        return Runs(tasks, variants, numbers, self.seeds[positions], earlier)

    def padded_batches(self, positions: np.ndarray, width: int) -> Iterator[tuple[Any, Runs]]:
        """These rising `positions` in batches of one task, whose last run repeats to `width`."""
        changes = np.diff(self.variants[positions])
        firsts = np.flatnonzero(changes) + 1
        for alike in np.split(positions, firsts):
            for first in range(0, len(alike), width):
                own = alike[first : first + width]
                yield own, self.chosen(own[np.minimum(np.arange(width), len(own) - 1)])

    def for_compiler(self) -> Task:
        """One task whose leaves hold every run's."""
        first = self.tasks[0]
        env, references = jax.tree.map(
            lambda *leaves: PerRun(np.stack(leaves), self.variants),
            *((task.env, task.references) for task in self.tasks),
        )
        agent = with_numbers(first.agent, [*map(PerRun, self.numbers)])
        return first.unchecked(env=env, agent=agent, references=references)


def is_number(leaf: Any) -> bool:
    return not np.ndim(leaf)


def with_numbers(agent: Agent, numbers: list[Any]) -> Agent:
    """`agent` with its scalar leaves replaced in order, and then its `PerSeed` weights."""
    replacements = iter(numbers)
    agent = jax.tree.map(lambda leaf: next(replacements) if is_number(leaf) else leaf, agent)

    def filled(node: Any) -> Any:
        return node.unchecked(weights=next(replacements)) if is_per_seed(node) else node

    return jax.tree.map(filled, agent, is_leaf=is_per_seed)


def canonical(column: Any) -> np.ndarray:
    """Some numbers as an array of the type that JAX would give them."""
    values = np.asarray(column)
    return values.astype(jax.dtypes.canonicalize_dtype(values.dtype))
