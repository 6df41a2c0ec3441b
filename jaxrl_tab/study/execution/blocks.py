"""Dividing a group's runs into blocks, each of which is run and saved as one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_tab.engines.runs import Runs
from jaxrl_tab.study.groups import Group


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


def blocks(group: Group, wanted: np.ndarray, width: int) -> Iterator[Block]:
    """The runs that a `[row, seed]` mask marks, at most `width` at a time."""
    runs = np.flatnonzero(wanted)
    for first in range(0, len(runs), width):
        yield Block(group, *np.divmod(runs[first : first + width], wanted.shape[1]))
