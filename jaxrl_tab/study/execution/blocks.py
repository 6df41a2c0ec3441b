"""Dividing a group's runs into blocks, each of which is run and saved as one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_tab.engines.program import Leg
from jaxrl_tab.engines.runs import UNDER_WAY, Outcome, Runs
from jaxrl_tab.study.groups import Group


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

    def after(self, leg: Leg) -> tuple[Block, Block, Block]:
        """Those of its runs that a `leg` has finished, has paused, and has not touched."""
        done = len(leg.finished["diverged"])
        begun = done + (len(leg.paused[UNDER_WAY]) if leg.paused else 0)
        paused = self.only(slice(done, begun))._replace(earlier=leg.paused)
        return self.only(slice(done)), paused, self.only(slice(begun, None))


def blocks(group: Group, wanted: np.ndarray, width: int) -> Iterator[Block]:
    """The runs that a `[row, seed]` mask marks, at most `width` at a time."""
    runs = np.flatnonzero(wanted)
    for first in range(0, len(runs), width):
        yield Block(group, *np.divmod(runs[first : first + width], wanted.shape[1]))
