"""Making sure that the code, as it stands, computes what a folder holds.

A folder keeps the digests of some settings' programs, its witnesses, which are traced again before
it is used. Where digests cannot settle the matter, stored runs are repeated.
"""

import dataclasses
import enum
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.authorship import has_users_code, is_ours
from jaxrl_tab.core.component import Component, children, structure_of
from jaxrl_tab.core.digest import array_digest
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.tracing import is_opaque
from jaxrl_tab.engines.devices import devices_for
from jaxrl_tab.engines.runs import Runs, is_number
from jaxrl_tab.engines.stages import Report
from jaxrl_tab.loop.task import Task
from jaxrl_tab.store.conditions import software
from jaxrl_tab.store.description import Known, users_parts
from jaxrl_tab.store.folder import Store
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.store.manifest import Code, Manifest
from jaxrl_tab.store.outcomes import Outcomes
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.execution.snapshot import Snapshot
from jaxrl_tab.study.execution.workers import progress_bar, work_through
from jaxrl_tab.study.groups import Group
from jaxrl_tab.study.loading import StoredTasks
from jaxrl_tab.study.replay import first_difference

_SAMPLED_SETTINGS, _SAMPLED_SEEDS = 3, 8


class Repeat(enum.IntEnum):
    """Which of an agent's stored runs must come out the same again."""

    NONE = 0
    SAMPLE = 1
    ALL = 2


class Audit:
    """A study's code, set against that of the `stored` manifest. A known change is refused."""

    def __init__(
        self,
        design: Design,
        layouts: Mapping[str, Layout],
        snapshot: Snapshot,
        known: Known,
        store: Store,
        stored: Manifest | None,
    ) -> None:
        self._design, self._layouts, self._snapshot = design, layouts, snapshot
        self._known, self._store, self._stored = known, store, stored
        self._code: dict[str, Code] = {}
        self._repeats: dict[str, Repeat] = {}
        self._keys = {name: layout.keys() for name, layout in layouts.items()}
        self._grows = False
        added = [task for agent in layouts for task in self._check(agent)]
        # Agents share the environment and the metrics, so none may join with other code there.
        if stored and any(has_users_code(task.unchecked(agent=None)) for task in added):
            for agent in [name for name in stored.layouts if name not in layouts]:
                self._check(agent)

    @property
    def programs(self) -> dict[str, list[str]]:
        """By agent, the programs whose blocks count."""
        return {agent: code.programs for agent, code in self._code.items()}

    def settle(self, has_work: bool, workers: int, progress: bool | None) -> dict[str, Code]:
        """Repeat the runs that are in doubt, and give what the folder should then record."""
        code = dict(self._code)
        for agent, which in self._repeats.items():
            if which == Repeat.SAMPLE and not (has_work or self._grows):
                del code[agent]  # nothing is added, so nothing can be mixed
            elif which:
                self._repeat(agent, which, workers, progress)
        return code

    def _check(self, agent: str) -> list[Task]:
        """Trace one agent's witnesses. Returns its tasks that no stored digest vouches for."""
        was = self._stored.code.get(agent) if self._stored else None
        witnesses, repeat = dict(was.witnesses if was else {}), Repeat.NONE
        kinds, unproven, lost = set(), [], None
        for key, (layout, setting) in self._stored_witnesses(agent):
            try:
                task = self._task(agent, layout, setting, int(key, 16))
            except ConfigError as error:
                lost = error
                continue
            kinds.add(_kind(task))
            if was and (has_users_code(task) or self._snapshot.has_traced(task)):
                witnesses[key] = self._snapshot.digest(task)
                needed = _doubt(task, was, key, witnesses[key], layout, setting)
                unproven += [task] * (needed == Repeat.ALL)
                repeat = max(repeat, needed)
        for key, task in self._asked_witnesses(agent):
            if (kind := _kind(task)) not in kinds:
                kinds.add(kind)
                witnesses[key], self._grows = self._snapshot.digest(task), True
                unproven.append(task)
        if lost and (agent not in self._layouts or any(map(has_users_code, unproven))):
            raise _unchecked(agent, lost)
        groups = self._design.groups.get(agent, ())
        programs = {self._snapshot.program_digest(group.task) for group in groups}
        self._code[agent] = Code(
            software(), witnesses, sorted(programs.union(was.programs if was else ()))
        )
        self._repeats[agent] = repeat
        return unproven

    def _stored_witnesses(self, agent: str) -> Iterator[tuple[str, tuple[Layout, int]]]:
        if self._stored and (layout := self._stored.layouts.get(agent)):
            keys = layout.keys()
            for key in self._stored.code[agent].witnesses:
                for setting in np.flatnonzero(keys == int(key, 16))[:1].tolist():
                    yield key, (layout, setting)

    def _asked_witnesses(self, agent: str) -> Iterator[tuple[str, Task]]:
        for group in self._design.groups.get(agent, ()):
            for setting in group.settings[_rows_that_may_differ(group)]:
                task = self._design.task(agent, self._layouts[agent].point(setting))
                yield f"{self._keys[agent][setting]:016x}", task

    def _task(self, agent: str, layout: Layout, setting: int, key: int) -> Task:
        """A stored setting's task: the study's own if it has that setting, or else built again."""
        if agent in self._keys and len(own := np.flatnonzero(self._keys[agent] == key)):
            return self._design.task(agent, self._layouts[agent].point(int(own[0])))
        assert self._stored
        tasks = StoredTasks(self._store, self._stored, self._known)
        return tasks.whole(agent, layout.point(setting))

    def _repeat(self, agent: str, which: Repeat, workers: int, progress: bool | None) -> None:
        assert self._stored
        stored = Outcomes(layout := self._stored.layouts[agent])
        self._store.afresh().read({agent: stored}, self.programs)
        chosen = stored.finished if which == Repeat.ALL else _sample(stored.finished)

        def jobs() -> Iterator[Any]:
            for setting in np.flatnonzero(chosen.any(1)).tolist():
                try:
                    task = self._task(agent, layout, setting, stored.keys[setting])
                except ConfigError as error:
                    if which == Repeat.ALL:
                        raise _unchecked(agent, error) from None
                    continue
                program, positions = self._snapshot.program(task), np.flatnonzero(chosen[setting])
                solved, width = self._snapshot.solved(task), program.width(task)
                for some in np.split(positions, range(width, len(positions), width)):
                    runs = Runs.one(solved, layout.seeds[some])
                    yield program, runs, {n: v[setting, some] for n, v in stored.arrays.items()}

        def work(job: Any, worker: int, report: Report) -> None:
            program, runs, expected = job
            outcome = program.run(runs, devices_for(program, None)[0], lambda _: report(0))
            if name := first_difference(program, outcome, expected):
                assert self._stored
                cause = _changes(self._stored.code[agent].software)
                raise ConfigError(f"{agent}'s stored runs now give another {name}, as {cause}")
            report(len(runs.seeds))

        with progress_bar(int(chosen.sum()), progress) as advance:
            work_through(jobs(), work, workers, advance)


def _rows_that_may_differ(group: Group) -> np.ndarray:
    """The rows of `group` that may hold values which users' code gave, and no trace shows."""
    if not has_users_code(group.task):
        return np.zeros(1, int)
    if any(map(is_number, _derived(group.task.agent))):  # a group's arrays are all alike
        return np.arange(len(group.settings))
    return np.unique(group.variants, return_index=True)[1]


def _kind(task: Task) -> Any:
    """Tasks of one kind need only one witness."""
    values = jax.tree.leaves((task.env, _derived(task.agent))) if has_users_code(task) else ()
    return structure_of(task), *map(array_digest, values)


def _derived(part: Any) -> list[Any]:
    """The numbers and arrays that users' `validate` has set, which no description holds."""
    is_users = isinstance(part, Component) and not is_ours(part)
    declared = dataclasses.fields(part) if is_users else ()
    own = jax.tree.leaves([getattr(part, field.name) for field in declared if not field.init])
    return own + [value for child in children(part).values() for value in _derived(child)]


def _doubt(task: Task, was: Code, key: str, digest: str, layout: Layout, setting: int) -> Repeat:
    """What it takes to trust the runs behind a witness, whose digest is now `digest`."""
    now = software()
    if is_opaque(digest) or is_opaque(was.witnesses[key]):
        return Repeat.ALL
    if digest == was.witnesses[key]:
        return Repeat.NONE if was.software == now else Repeat.SAMPLE
    if not has_users_code(task):  # the numerics version vouches for a release, but not for an edit
        return Repeat.ALL if was.software["jaxrl_tab"] == now["jaxrl_tab"] else Repeat.SAMPLE
    if was.software != now:  # which may trace the same code in another way
        return Repeat.ALL
    parts = " or ".join(users_parts(layout.settings(layout.point(setting))))
    raise ConfigError(f"the code of {parts}, or a value that it reads, has changed")


def _sample(finished: np.ndarray) -> np.ndarray:
    """A few of the `[setting, seed]` runs that are `finished`."""
    chosen, settings = np.zeros_like(finished), np.flatnonzero(finished.any(1))
    for part in np.array_split(settings, _SAMPLED_SETTINGS):
        for setting in part[-1:]:
            chosen[setting, np.flatnonzero(finished[setting])[:_SAMPLED_SEEDS]] = True
    return chosen


def _changes(was: Mapping[str, str]) -> str:
    now = software()
    changed = [
        "JAX had other settings" if name == "settings" else f"{name} was {was.get(name)}"
        for name in now
        if was.get(name) != now[name]
    ]
    return ", or as ".join([*changed, "the code, or a value that it reads, has changed"])


def _unchecked(agent: str, cause: ConfigError) -> ConfigError:
    return ConfigError(
        f"the code behind {agent}'s runs cannot be checked ({cause}), "
        "unless this study has that agent and those settings too"
    )
