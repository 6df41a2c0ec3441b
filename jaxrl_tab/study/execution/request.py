"""A study's request for a place in a folder, which is recorded only once it has runs to show."""

import threading
from collections.abc import Mapping

from jaxrl_tab.store.block_files import StoredBlock
from jaxrl_tab.store.budgets import check_budget
from jaxrl_tab.store.conditions import versions
from jaxrl_tab.store.description import Describer
from jaxrl_tab.store.files import check_writable
from jaxrl_tab.store.folder import DATA, Store
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.store.manifest import Manifest
from jaxrl_tab.store.outcomes import Outcomes
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.execution.audit import Audit
from jaxrl_tab.study.execution.snapshot import Snapshot
from jaxrl_tab.study.loading import is_finished, read_folder
from jaxrl_tab.study.result import Result


class Request:
    """Making one refuses any known conflict with what the folder holds, and writes nothing."""

    def __init__(
        self,
        store: Store,
        design: Design,
        layouts: dict[str, Layout],
        describers: Mapping[str, Describer],
        snapshot: Snapshot,
        conditions: dict[str, str],
    ) -> None:
        self._store, self._design, self._snapshot = store, design, snapshot
        self._arrays = {k: v for one in describers.values() for k, v in one.arrays.items()}
        self._known = {k: v for one in describers.values() for k, v in one.known.items()}
        modules = {agent: describer.modules for agent, describer in describers.items()}
        self._asked = Manifest(layouts, conditions, versions(), {}, modules)
        self._recording, self._is_recorded = threading.Lock(), False
        check_budget(store, self._asked)
        self._admit(store.manifest_if_any())

    def read(self, outcomes: Mapping[str, Outcomes]) -> None:
        """Take the runs that have been stored since the last call."""
        self._store.read(outcomes, self._audit.programs)

    def begin(self, has_work: bool, workers: int, progress: bool | None) -> None:
        """Settle any doubt about the stored runs. `workers` and `progress` are for that."""
        self._has_work, self._workers = has_work, workers
        if has_work:
            check_writable(self._store.folder)
        self._settle(progress)
        self._store.set_damaged_aside()

    def save(self, block: StoredBlock) -> None:
        self._record()
        self._store.save(block)

    def finish(self, result: Result) -> None:
        """Join the folder's data, if the study's `result` is complete."""
        self._record()
        if result.missing or not (store := self._store).is_longest() or store.has_data():
            return
        if self._manifest.runs == self._design.runs:
            store.save_data(result)
        elif is_finished(store):
            store.save_data(read_folder(store.afresh()))
        else:  # with no checksum, so that the request which finishes the folder replaces it
            result.to_netcdf(store.folder / DATA)

    def _admit(self, stored: Manifest | None) -> None:
        asked, store, self._stored = self._asked, self._store, stored
        with store.refusing_conflicts():
            self._manifest = stored.extended(asked) if stored else asked
            self._audit = Audit(
                self._design, asked.layouts, self._snapshot, self._known, store, stored
            )

    def _settle(self, progress: bool | None) -> None:
        with self._store.refusing_conflicts():
            code = self._audit.settle(self._has_work, self._workers, progress)
        self._manifest = self._manifest._replace(code=self._manifest.code | code)

    def _record(self) -> None:
        with self._recording:
            if self._is_recorded:
                return
            stored = self._store.manifest_if_any()
            text = stored and stored.text()
            # Another process may have written there while the first block ran.
            if text not in (self._stored and self._stored.text(), self._manifest.text()):
                self._admit(stored)
                self._settle(progress=False)
            self._store.save_arrays(self._arrays)
            self._store.record(self._manifest, stored, self._has_work)
            self._is_recorded = True
