"""One run again, step by step.

The run is done again on the engine that did it, so it has the same bits. Before each step that is
listed, the program only looks at the transition that the step is about to make.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.engines.devices import devices_for
from jaxrl_tab.engines.identity import Solver
from jaxrl_tab.engines.program import Program, program_for
from jaxrl_tab.engines.runs import KEPT_STATE, Outcome, Runs
from jaxrl_tab.engines.stages import LISTED
from jaxrl_tab.loop.task import Task

if TYPE_CHECKING:
    import xarray as xr

MOST_STEPS = 10**6
_ROUNDING = 1e-4  # XLA solves for the exact answers, and its last digits differ between machines


class ReplayError(ConfigError):
    """A replay did not reproduce the stored run."""


def replay(task: Task, engine: str, stored: xr.Dataset, window: slice | None) -> xr.Dataset:
    """The steps in `window` of the run whose outcome is `stored`."""
    import xarray as xr

    steps = _steps(stored, task, window)
    task, keep = Solver(task)(task), tuple({"weights"}.intersection(stored))
    run = Runs.one(task, stored.seed.item())
    program = program_for(run.tasks[0], keep, engine)
    columns, outcome = program.replay(run, devices_for(program, None)[0], steps)
    # A folder of an earlier release lacks the curves that have been added since.
    shared = {name: values for name, values in outcome.items() if name in stored}
    if name := first_difference(program, shared, {n: stored[n].values[None] for n in shared}):
        raise ReplayError(
            f"the replay's {name} differs from the stored one. Your code, or what it reads, has "
            f"changed; or the device; or the software, which was jaxrl_tab "
            f"{stored.attrs['jaxrl_tab']} with JAX {stored.attrs['jax']}"
        )
    variables = {
        name: (("step", *_axes(name, columns[name].ndim - 1)), columns[name])
        for name in ("episode", *LISTED)
    }
    labels = {name: label for name, label in stored.coords.items() if not label.ndim}
    return xr.Dataset(variables, labels | {"step": np.array(steps) + 1}, stored.attrs)


def first_difference(program: Program, outcome: Outcome, stored: Outcome) -> str | None:
    """The name of a variable in which `program` has not repeated some `stored` runs."""
    inexact = {m.name for m in program.task.metrics if m.solve or m in program.apart}
    for name, values in outcome.items():
        if name == KEPT_STATE:  # whose form may change between releases
            continue
        slack = _ROUNDING if name in inexact else 0
        if name not in stored or any(np.greater(values.shape, stored[name].shape)):
            return name
        expected = stored[name][*map(slice, values.shape)]
        if not np.allclose(values, expected, rtol=slack, atol=slack, equal_nan=True):
            return name
    return None


def _steps(stored: xr.Dataset, task: Task, window: slice | None) -> range:
    """The steps to list, from 0. The window counts from 1 and has both ends, as `sel` does."""
    total = task.budget.total
    if task.budget.by_episodes:
        episodes = np.diff(task.budget.edges, prepend=0)
        total = round(float(stored.episode_length.values.astype(float) @ episodes))
    if window is not None and (not isinstance(window, slice) or window.step is not None):
        raise ConfigError(f"step: must be slice(first, last); got {window!r}")
    first, last = (None, None) if window is None else (window.start, window.stop)
    steps = range(max(int(first or 1), 1) - 1, total if last is None else min(int(last), total))
    if not steps:
        raise ConfigError(f"step: selects none of the run's steps, 1 to {total:,}")
    if len(steps) > MOST_STEPS:
        cause = f"a replay lists at most {MOST_STEPS:,} steps, and this is {len(steps):,}"
        raise ConfigError(f"step: {cause}; choose the first and the last")
    return steps


def _axes(name: str, count: int) -> list[Any]:
    stem = "component" if name.endswith("observation") else f"{name}_component"
    return [stem] if count == 1 else [f"{stem}_{axis}" for axis in range(count)]
