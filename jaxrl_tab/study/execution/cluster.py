"""Running blocks on a Dask cluster. Workers only compute, so they need not see the folder."""

import functools
import itertools
import pickle
import threading
import uuid
from typing import Any

import jax

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.core.tracing import is_opaque
from jaxrl_tab.engines.devices import devices_for, run_checked
from jaxrl_tab.engines.identity import Signature, signature
from jaxrl_tab.engines.program import Leg, Program, program_for
from jaxrl_tab.engines.runs import Runs
from jaxrl_tab.engines.stages import Report
from jaxrl_tab.store.conditions import as_under, conditions

_POLL_SECONDS = 0.25
_FEWEST_IN_FLIGHT, _MOST_IN_FLIGHT = 32, 1024
_turns = itertools.count()  # a worker's blocks take its devices in turn


class Cluster:
    """Does what `Program.leg` does, on one of a client's workers."""

    def __init__(self, client: Any, keep: tuple[str, ...], device: str | None) -> None:
        if not isinstance(client, import_extra("distributed", "dask").Client):
            raise ConfigError(f"executor: must be a distributed.Client; got {client!r:.60}")
        self.client, self.options = client, (keep, device)
        self._request, self._skeletons = uuid.uuid4().hex, dict[Program, bytes]()

    @property
    def in_flight(self) -> int:
        """Enough blocks to keep every worker busy, and some that join later."""
        threads = sum(self.client.nthreads().values())
        return min(max(2 * threads, _FEWEST_IN_FLIGHT), _MOST_IN_FLIGHT)

    def admit(self, program: Program) -> None:
        """Take a copy of the code that `program` was just traced from."""
        if is_opaque(program.digest):
            raise ConfigError(
                "executor: the study's results depend on a callback or on a primitive of your own, "
                "so nothing shows whether a worker has the same code; use shards"
            )
        skeleton = jax.tree.map(lambda _: 0, program.task)
        self._skeletons[program] = import_extra("cloudpickle", "dask").dumps(skeleton)

    def run(
        self,
        program: Program,
        runs: Runs,
        conditions: dict[str, str],
        report: Report,
        seconds: float,
    ) -> Leg:
        """A leg of `runs`, from a worker that meets these `conditions`."""
        leaves: list[Any] = [*map(jax.tree.leaves, runs.tasks)]
        code = self._request, self._skeletons[program], program.digest
        job = *code, runs._replace(tasks=leaves), conditions, *self.options, seconds
        # As a partial, since Dask would take the tuples and dataclasses among arguments apart.
        future = self.client.submit(functools.partial(_run_block, *job), pure=False)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(_POLL_SECONDS):
                report(0.0)  # raises if the study has been stopped
            return future.result()
        finally:
            future.release()


# A worker outlives edits to users' code, so it unpickles and traces once for each request.
@functools.lru_cache(256)
def _structure(request: str, skeleton: bytes) -> Any:
    return jax.tree.structure(pickle.loads(skeleton))


@functools.lru_cache(256)
def _program(request: str, signature: Signature, keep: tuple[str, ...], engine: str) -> Program:
    return program_for(signature.shapes, keep, engine)


def _run_block(
    request: str,
    skeleton: bytes,
    digest: str,
    runs: Runs,
    wanted: dict[str, str],
    keep: tuple[str, ...],
    kind: str | None,
    seconds: float,
) -> Leg:
    advice = "Workers need the same packages, and your own components in a module they can import"
    try:
        runs = runs._replace(tasks=[*map(_structure(request, skeleton).unflatten, runs.tasks)])
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"executor: a worker cannot load the study: {error}. {advice}") from None
    with as_under(wanted):
        program = _program(request, signature(runs.tasks[0]), keep, wanted["engine"])
        devices = devices_for(program, kind)
        device = devices[next(_turns) % len(devices)]
        for name, own in conditions(None if program.is_fused else device).items():
            if own != wanted.get(name, own):
                cause = f"{name} is {own} on a worker, and {wanted[name]} here"
                raise ConfigError(f"executor: {cause}. {advice}")
        if program.digest != digest:
            raise ConfigError(
                "executor: a worker traces another program than this process does. Restart the "
                "workers if your code, or a value that it reads, has changed since they imported "
                "it. They also need the same packages, files and settings of JAX"
            )
        return run_checked(program, runs, device, lambda share: None, seconds)
