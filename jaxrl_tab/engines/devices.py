"""Where blocks run, and the check that a GPU gives a CPU's bits."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxrl_tab.compiler import Cpu
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import Choice
from jaxrl_tab.core.machine import usable_cores
from jaxrl_tab.core.threads import in_this_context
from jaxrl_tab.engines.program import Leg, Program
from jaxrl_tab.engines.runs import Runs
from jaxrl_tab.engines.stages import Report

_CHECKED_RUNS = 16


class _AbandonedError(Exception):
    """Ends a check whose block has stopped."""


def device_kind(kind: Any) -> str | None:
    with naming("device"):
        return None if kind is None else Choice(("cpu", "gpu"))(kind)


def devices_for(program: Program, kind: str | None) -> list[Any]:
    """This machine's devices of this `kind` for `program`. By default XLA takes JAX's own."""
    if program.is_fused and kind == "gpu":
        from jaxrl_tab.compiler.driver import local_gpus

        return local_gpus()
    if program.is_fused:
        return [Cpu.host()]
    chosen = kind or jax.default_device.value
    try:
        return jax.local_devices(backend=chosen) if isinstance(chosen, str | None) else [chosen]
    except RuntimeError:
        raise ConfigError(
            f"device: this study runs on XLA, as {program.cause}, and JAX has no GPU here; "
            "install JAX's CUDA build, or use the CPU"
        ) from None


def platform_of(device: Any) -> str:
    """`"cpu"`, or the kind of accelerator."""
    return "cpu" if isinstance(device, Cpu) else getattr(device, "platform", "gpu")


def default_workers(devices: list[Any]) -> int:
    """One for each core that this process may use, or one for each GPU."""
    return max(usable_cores(), len(devices)) if platform_of(devices[0]) == "cpu" else len(devices)


def run_checked(program: Program, runs: Runs, device: Any, report: Report, seconds: float) -> Leg:
    """`program.leg`. While a GPU does a fused leg, a CPU repeats a sample, for any that finish."""
    if not program.is_fused or platform_of(device) == "cpu":
        return program.leg(runs, device, report, seconds)
    sample = np.unique(np.linspace(0, len(runs.seeds) - 1, _CHECKED_RUNS).astype(int))
    abandoned = threading.Event()

    def keep_going(share: float) -> None:
        if abandoned.is_set():
            raise _AbandonedError

    with ThreadPoolExecutor(1) as beside:
        repeat = in_this_context(program.run)
        expected = beside.submit(repeat, runs.chosen(sample), Cpu.host(), keep_going)
        try:
            leg = program.leg(runs, device, report, seconds)
            done = sample[sample < len(leg.finished["diverged"])]
            for name in program.engine.outcome_shapes if len(done) else ():
                own, cpus = leg.finished[name][done], expected.result()[name][: len(done)]
                if own.tobytes() != cpus.tobytes():
                    raise ConfigError(
                        f"device: {device.name} gave other bits than the CPU for {name}, so its "
                        "block was not kept. This is a fault of the GPU, its driver or jaxrl_tab; "
                        "use the CPU, and please report it"
                    )
            return leg
        finally:
            abandoned.set()
