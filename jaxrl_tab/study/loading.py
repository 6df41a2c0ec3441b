"""Opening a stored study."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.loop import metrics
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.description import rebuild
from jaxrl_tab.study.limits import check_memory
from jaxrl_tab.study.outcomes import Outcomes
from jaxrl_tab.study.result import Origin, Result
from jaxrl_tab.study.store import Manifest, Store, StoreWarning


def load(folder: str | Path) -> Result:
    """All that `folder` holds, whatever versions and code computed it.

    A partial study warns, and its result says what is `missing`.
    """
    result = read_folder(Store(folder))
    if result.missing:
        warnings.warn(f"{folder}: {result.progress}", StoreWarning, stacklevel=2)
    return result


def read_folder(store: Store) -> Result:
    """As `load`, without the warning."""
    manifest = store.manifest()
    check_memory(sum(layout.runs * layout.run_bytes for layout in manifest.layouts.values()))
    outcomes = {name: Outcomes(layout) for name, layout in manifest.layouts.items()}
    store.read(outcomes)
    x64 = manifest.conditions["precision"] == "float64"
    tasks = _StoredTasks(Store(store.folder.resolve()), manifest)
    return as_result(outcomes, Origin(tasks, x64, manifest.conditions.get("engine", "xla")))


def as_result(outcomes: Mapping[str, Outcomes], origin: Origin) -> Result:
    partial = not all(found.finished.all() for found in outcomes.values())
    return Result({name: found.dataset(partial) for name, found in outcomes.items()}, origin)


@dataclass(frozen=True)
class _StoredTasks:
    store: Store
    manifest: Manifest

    def __call__(self, agent: str, point: Sequence[int]) -> Task:
        layout = self.manifest.layouts[agent]
        described = layout.settings(point)
        try:
            env, learner = (
                rebuild(described, part, self.manifest.homes, self.store.array)
                for part in ("env", "agent")
            )
        except ConfigError as error:
            remedy = (
                "Restore the code if it has changed. If not, replay from the study itself: "
                "study.run(folder).replay(...), or jaxrl-tab replay with --study"
            )
            raise ConfigError(f"{error}. {remedy}") from None
        # A run is the same without users' metrics, so their code is not needed.
        ours = [n for n in described["metrics"] if described[f"metrics.{n}"] == n]
        return Task(env, learner, layout.budget, metrics.resolve(ours))
