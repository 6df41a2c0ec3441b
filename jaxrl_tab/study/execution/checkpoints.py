"""The states of runs that are under way, saved so that a kill loses little."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.tracing import combined, is_opaque
from jaxrl_tab.store.block_files import StoredBlock
from jaxrl_tab.store.folder import Store
from jaxrl_tab.store.outcomes import Outcomes
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.execution.blocks import Block
from jaxrl_tab.study.execution.snapshot import Snapshot
from jaxrl_tab.study.groups import Group

_STAMP = "code stamp"


class Checkpoints:
    """Those of one folder and budget.

    They come before the manifest, so that a study whose code is mended after a kill is not refused.
    Each run is stamped with its code and conditions instead, and is taken up only under the same.
    """

    seconds_apart = 30.0

    def __init__(
        self,
        store: Store,
        design: Design,
        outcomes: Mapping[str, Outcomes],
        snapshot: Snapshot,
        conditions: dict[str, str],
    ) -> None:
        self._store, self._design, self._outcomes = store, design, outcomes
        self._snapshot, self._conditions = snapshot, json.dumps(conditions, sort_keys=True)
        self._stamps: dict[tuple[str, int], str] = {}
        self._found = store.checkpoints()

    def save(self, agent: str, block: Block) -> Path:
        """Store a `block` of paused runs."""
        keys, seeds = self._outcomes[agent].keys, self._design.seeds[block.seed_positions]
        content = (block.earlier or {}) | {_STAMP: self._stamped(agent, block)}
        stored = StoredBlock(agent, "", keys[block.settings], seeds, content)
        return self._store.save_checkpoint(stored)

    def blocks(self, agent: str, group: Group, wanted: np.ndarray) -> Iterator[Block]:
        """Those runs of a `[row, seed]` mask that are under way. Each is taken off the mask."""
        outcomes = self._outcomes[agent]
        for _, stored in self._found:
            if stored.agent != agent:
                continue
            row_of = np.full(len(outcomes.finished), -1)
            row_of[group.settings] = np.arange(len(group.settings))
            places, settings, seed_positions = outcomes.find(stored.keys, stored.seeds)
            earlier = stored.only(places).outcome
            stamps, rows = earlier.pop(_STAMP), row_of[settings]
            block = Block(group, rows, seed_positions, earlier)
            chosen = np.flatnonzero((rows >= 0) & wanted[rows, seed_positions])
            now = self._stamped(agent, block.only(chosen))
            chosen = chosen[(stamps[chosen] == now) & ~np.array([*map(is_opaque, now)], bool)]
            # Each run once, and in the order of its group.
            _, firsts = np.unique((rows * wanted.shape[1] + seed_positions)[chosen], True)
            if len(chosen := chosen[firsts]):
                wanted[rows[chosen], seed_positions[chosen]] = False
                yield block.only(chosen)

    def drop_finished(self) -> None:
        """Delete those that were there at first, if all their runs have since finished."""
        for path, stored in self._found:
            if outcomes := self._outcomes.get(stored.agent):
                places, *positions = outcomes.find(stored.keys, stored.seeds)
                if len({*places}) == len(stored.keys) and outcomes.finished[*positions].all():
                    path.unlink(missing_ok=True)

    def _stamped(self, agent: str, block: Block) -> np.ndarray:
        return np.array([self._stamp(agent, block.group, n) for n in block.settings.tolist()], str)

    def _stamp(self, agent: str, group: Group, setting: int) -> str:
        if (agent, setting) not in self._stamps:
            task = group.task
            if has_users_code(task):  # which may derive other values for each setting
                task = self._design.task(agent, self._outcomes[agent].layout.point(setting))
            self._stamps[agent, setting] = combined(self._snapshot.digest(task), self._conditions)
        return self._stamps[agent, setting]
