"""Dividing a group's runs into blocks, each of which is run and saved as one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_tab.engines.program import Leg, Program
from jaxrl_tab.engines.runs import UNDER_WAY, Outcome, Runs
from jaxrl_tab.engines.stages import Report
from jaxrl_tab.study.groups import Group


class Part(NamedTuple):
    """A group of one agent's settings, with its references solved.

    `width` is the runs in a block on a CPU, by which shards divide the work.
    """

    agent: str
    group: Group
    program: Program
    width: int


class Block(NamedTuple):
    """Some runs of a group: for each, its row in the group and its position among the seeds.

    `earlier` is what they go on from, as in `Runs`.
    """

    group: Group
    rows: np.ndarray
    seed_positions: np.ndarray
    earlier: Outcome | None = None

    @property
    def settings(self) -> np.ndarray:
        return self.group.settings[self.rows]

    def runs(self, seeds: np.ndarray) -> Runs:
        """These runs for an engine, given the study's `seeds`."""
        tasks, _, variants, numbers = self.group
        used, variants = np.unique(variants[self.rows], return_inverse=True)
        numbers = [column[self.rows] for column in numbers]
        runs = Runs.of([tasks[n] for n in used], variants, numbers, seeds[self.seed_positions])
        return runs._replace(earlier=self.earlier)

    def only(self, chosen: slice | np.ndarray) -> Block:
        earlier = self.earlier and {name: rows[chosen] for name, rows in self.earlier.items()}
        return Block(self.group, self.rows[chosen], self.seed_positions[chosen], earlier)


def blocks(group: Group, wanted: np.ndarray, width: int) -> Iterator[Block]:
    """The runs that a `[row, seed]` mask marks, at most `width` at a time."""
    runs = np.flatnonzero(wanted)
    for first in range(0, len(runs), width):
        yield Block(group, *np.divmod(runs[first : first + width], wanted.shape[1]))


def in_legs(
    whole: Block, leg: Callable[[Block, Report], Leg], report: Report
) -> Iterator[tuple[Block, Outcome, Block]]:
    """After each `leg`, the runs that it has finished, their outcome, and those that it has paused.

    `report` hears how many more runs' worth of work has been done.
    """
    pending, done, reported = [whole], 0, 0.0

    def report_share(share: float) -> None:
        nonlocal reported
        more = max(done + min(share, 1) * len(block.rows) - reported, 0)
        reported += more
        report(more)

    while pending:
        outcome, states = leg(block := pending.pop(), report_share)
        finished = len(outcome["diverged"])
        begun = finished + (len(states[UNDER_WAY]) if states else 0)
        paused = block.only(slice(finished, begun))._replace(earlier=states)
        yield block.only(slice(finished)), outcome, paused
        pending += [left for left in (block.only(slice(begun, None)), paused) if len(left.rows)]
        done += finished
        report_share(0)
