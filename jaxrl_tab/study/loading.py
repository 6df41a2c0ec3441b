"""Opening a stored study."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.core.authorship import is_our_module
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.engines.runs import KEPT_STATE
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.names import resolve
from jaxrl_tab.store.description import Known, Rebuilder
from jaxrl_tab.store.folder import Store, StoreWarning
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.store.manifest import Manifest
from jaxrl_tab.store.outcomes import Outcomes
from jaxrl_tab.study.limits import check_memory
from jaxrl_tab.study.ranges import stored_range_attributes
from jaxrl_tab.study.result import Origin, Result


def load(folder: str | Path, budget: int | None = None) -> Result:
    """Open all that a study's folder holds, whatever versions and code computed it.

    Args:
        folder: A folder that `Study.run` or `jaxrl-tab run` has written.
        budget: If the study was continued, the steps or episodes of the runs to open. By default
            it is the longest.

    Returns:
        The result. A partial study warns, and `missing` counts its runs that are not done.
    """
    result = read_folder(store := store_of(folder, budget))
    if result.missing:
        message = f"{folder}: {result.progress}"
        if store.is_searched():
            message += ", as a search ran only its most promising settings for this long"
        elif store.earlier_manifest() or store.home != store.folder:
            message += ". If the last request was a mistake, `jaxrl-tab withdraw` takes it back"
        warnings.warn(message, StoreWarning, stacklevel=2)
    return result


def store_of(folder: str | Path, budget: int | None) -> Store:
    """A folder's runs of a `budget` that it must have, or else of its longest."""
    if budget is None:
        return Store(folder)
    if budget not in (totals := [one.total for one in Store(folder).budgets()]):
        raise ConfigError(f"budget: {folder} holds runs of {totals}; got {budget!r}")
    return Store(folder, int(budget))


def read_folder(store: Store) -> Result:
    """As `load`, without the warning."""
    manifest = store.manifest()
    layouts = {name: _less_state(_with_ranges(store, manifest, name)) for name in manifest.layouts}
    check_memory(sum(layout.runs * layout.run_bytes for layout in layouts.values()))
    outcomes = {name: Outcomes(layout) for name, layout in layouts.items()}
    store.read(outcomes, manifest.programs)
    tasks = StoredTasks(store.afresh(), manifest)
    return as_result(outcomes, Origin(tasks.for_replay, manifest.conditions))


def is_finished(store: Store) -> bool:
    """Found with no room for the curves, since a mistaken request may be too large to load."""
    layouts = store.manifest().layouts.items()
    outcomes = {agent: Outcomes(layout._replace(variables={})) for agent, layout in layouts}
    for _, block in store.afresh().blocks():
        if block.agent in outcomes:
            outcomes[block.agent].put_stored(block.keys, block.seeds, {})
    return all(found.finished.all() for found in outcomes.values())


def as_result(outcomes: Mapping[str, Outcomes], origin: Origin) -> Result:
    partial = not all(found.finished.all() for found in outcomes.values())
    return Result({name: found.dataset(partial) for name, found in outcomes.items()}, origin)


@dataclass(frozen=True)
class StoredTasks:
    """Builds a folder's tasks again, from the values that are `known` and from imports."""

    store: Store
    manifest: Manifest
    known: Known = field(default_factory=dict)

    def whole(self, agent: str, point: Sequence[int]) -> Task:
        return self._task(agent, point, with_users_metrics=True)

    def for_replay(self, agent: str, point: Sequence[int]) -> Task:
        """A run is the same without users' metrics, so their code is not needed."""
        try:
            return self._task(agent, point, with_users_metrics=False)
        except ConfigError as error:
            remedy = (
                "Restore the code if it has changed. If not, replay from the study itself: "
                "study.run(folder).replay(...), or jaxrl-tab replay with --study"
            )
            raise ConfigError(f"{error}. {remedy}") from None

    def _task(self, agent: str, point: Sequence[int], with_users_metrics: bool) -> Task:
        layout = self.manifest.layouts[agent]
        described = layout.settings(point)
        rebuild = Rebuilder(self.manifest.modules[agent], self.store.array, self.known)
        chosen = {
            name: rebuild(described, f"metrics.{name}")
            for name in described["metrics"]
            if with_users_metrics or described[f"metrics.{name}"] == name
        }
        env, learner = (rebuild(described, part) for part in ("env", "agent"))
        return checked_task(env, learner, layout.budget, resolve(chosen))


def _less_state(layout: Layout) -> Layout:
    """Only continuing needs the runs' states, which may be most of the folder."""
    return layout._replace(variables={k: v for k, v in layout.variables.items() if k != KEPT_STATE})


def _with_ranges(store: Store, manifest: Manifest, agent: str) -> Layout:
    """Format 1 has no record of where a sweep must end, so a built-in agent is asked again."""
    layout = manifest.layouts[agent]
    if not manifest.is_of_format_1:
        return layout
    ours = {key: module for key, module in manifest.modules[agent].items() if is_our_module(module)}
    rebuild = Rebuilder(ours, store.array, {})
    try:
        ranges = stored_range_attributes(layout, lambda at: rebuild(layout.settings(at), "agent"))
    except KeyError, ConfigError:  # it has a user's part, which loading never imports
        return layout
    return layout._replace(attributes=layout.attributes | ranges)
