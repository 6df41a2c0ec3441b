"""Running blocks on a Dask cluster. Workers only compute, so they need not see the folder."""

import functools
import itertools
import pickle
import threading
from typing import Any

import jax

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.loop.stages import Report
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.description import Describer
from jaxrl_tab.study.devices import devices_for, run_checked
from jaxrl_tab.study.outcomes import Outcome
from jaxrl_tab.study.program import program_for
from jaxrl_tab.study.revision import conditions, our_code
from jaxrl_tab.study.runs import Runs

_POLL_SECONDS = 0.25
_FEWEST_IN_FLIGHT, _MOST_IN_FLIGHT = 32, 1024
_turns = itertools.count()  # a worker's blocks take its devices in turn


class Cluster:
    """Does what `Program.run` does, on one of a client's workers."""

    def __init__(self, client: Any, keep: tuple[str, ...], engine: str, device: str | None) -> None:
        if not isinstance(client, import_extra("distributed", "dask").Client):
            raise ConfigError(f"executor: must be a distributed.Client; got {client!r:.60}")
        self.client, self.options = client, (keep, engine, device)

    @property
    def in_flight(self) -> int:
        """Enough blocks to keep every worker busy, and some that join later."""
        threads = sum(self.client.nthreads().values())
        return min(max(2 * threads, _FEWEST_IN_FLIGHT), _MOST_IN_FLIGHT)

    def run(self, runs: Runs, conditions: dict[str, str], report: Report) -> Outcome:
        """The outcome of `runs`, from a worker that meets these `conditions`."""
        first = runs.tasks[0]
        leaves: list[Any] = [*map(jax.tree.leaves, runs.tasks)]
        skeleton = import_extra("cloudpickle", "dask").dumps(jax.tree.map(lambda _: 0, first))
        job = skeleton, runs._replace(tasks=leaves), conditions | _code_of(first), *self.options
        # As a partial, since Dask would take the tuples and dataclasses among arguments apart.
        future = self.client.submit(functools.partial(_run_block, *job), pure=False)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(_POLL_SECONDS):
                report(0.0)  # raises if the study has been stopped
            outcome = future.result()
            report(1.0)
            return outcome
        finally:
            future.release()


def _code_of(task: Task) -> dict[str, Any]:
    """The code that must be alike on two machines for them to compute alike."""
    describer = Describer()
    skeleton = jax.tree.map(lambda _: 0, task)
    described = describer(skeleton.env, "env") | describer(skeleton.agent, "agent")
    return our_code(describer.modules) | described


@functools.lru_cache(256)
def _structure(skeleton: bytes) -> Any:
    """Unpickled once, or each block would bring new classes and functions, and compile anew."""
    return jax.tree.structure(pickle.loads(skeleton))


def _run_block(
    skeleton: bytes,
    runs: Runs,
    identity: dict[str, Any],
    keep: tuple[str, ...],
    engine: str,
    kind: str | None,
) -> Outcome:
    advice = "Workers need the same packages, and your own components in a module they can import"
    try:
        runs = runs._replace(tasks=[*map(_structure(skeleton).unflatten, runs.tasks)])
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"executor: a worker cannot load the study: {error}. {advice}") from None
    with jax.enable_x64(identity["precision"] == "float64"):
        program = program_for(runs.tasks[0], keep, engine)
        devices = devices_for(program, kind)
        device = devices[next(_turns) % len(devices)]
        own = conditions(None if program.is_fused else device) | _code_of(runs.tasks[0])
        for name in own | {n: v for n, v in identity.items() if n not in ("engine", "device")}:
            if own.get(name) != identity.get(name):
                cause = f"{name} is {own.get(name)} on a worker, and {identity.get(name)} here"
                raise ConfigError(f"executor: {cause}. {advice}")
        return run_checked(program, runs, device, lambda share: None)
