"""Running blocks on a Dask cluster. Workers only compute, so they need not see the folder."""

import functools
import pickle
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.description import Describer
from jaxrl_tab.study.outcomes import Outcome
from jaxrl_tab.study.program import program_for
from jaxrl_tab.study.revision import conditions, our_code

_POLL_SECONDS = 0.25
_FEWEST_IN_FLIGHT, _MOST_IN_FLIGHT = 32, 1024


class Cluster:
    """Does what `Program.run` does, on one of a client's workers."""

    def __init__(self, client: Any, keep: tuple[str, ...]) -> None:
        if not isinstance(client, import_extra("distributed", "dask").Client):
            raise ConfigError(f"executor: must be a distributed.Client; got {client!r:.60}")
        self.client, self.keep = client, keep

    @property
    def in_flight(self) -> int:
        """Enough blocks to keep every worker busy, and some that join later."""
        threads = sum(self.client.nthreads().values())
        return min(max(2 * threads, _FEWEST_IN_FLIGHT), _MOST_IN_FLIGHT)

    def run(
        self,
        task: Task,
        numbers: list[np.ndarray],
        seeds: np.ndarray,
        report: Callable[[float], None],
    ) -> Outcome:
        skeleton = import_extra("cloudpickle", "dask").dumps(jax.tree.map(lambda _: 0, task))
        job = skeleton, jax.tree.leaves(task), numbers, seeds, self.keep, _identity(task)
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


def _identity(task: Task) -> dict[str, Any]:
    """All that must be alike on two machines for them to compute alike."""
    describer = Describer()
    skeleton = jax.tree.map(lambda _: 0, task)
    described = describer(skeleton.env, "env") | describer(skeleton.agent, "agent")
    return conditions() | our_code(describer.modules) | described


@functools.lru_cache(256)
def _structure(skeleton: bytes) -> Any:
    """Unpickled once, or each block would bring new classes and functions, and compile anew."""
    return jax.tree.structure(pickle.loads(skeleton))


def _run_block(
    skeleton: bytes,
    leaves: list[Any],
    numbers: list[np.ndarray],
    seeds: np.ndarray,
    keep: tuple[str, ...],
    identity: dict[str, Any],
) -> Outcome:
    advice = "Workers need the same packages, and your own components in a module they can import"
    try:
        task = _structure(skeleton).unflatten(leaves)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"executor: a worker cannot load the study: {error}. {advice}") from None
    with jax.enable_x64(identity["precision"] == "float64"):
        own = _identity(task)
        if differing := [name for name in identity if own.get(name) != identity[name]]:
            name = differing[0]
            cause = f"{name} is {own.get(name)} on a worker, and {identity[name]} here"
            raise ConfigError(f"executor: {cause}. {advice}")
        return program_for(task, keep).run(task, numbers, seeds, lambda share: None)
