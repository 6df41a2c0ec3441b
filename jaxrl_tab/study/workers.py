"""Running blocks side by side, with a progress bar."""

import collections
import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

type Report = Callable[[float], None]


while_compiling: collections.deque[str] = collections.deque(["xarray"])
"""Modules that will soon be needed. XLA leaves Python idle while it compiles, so they load then."""


class _StoppedError(Exception):
    """Ends a job because another has failed, or the user has interrupted."""


def use_the_wait() -> None:
    """Import the modules listed in `while_compiling`."""
    with contextlib.suppress(IndexError):
        while True:
            importlib.import_module(while_compiling.popleft())


def local_devices() -> list[Any]:
    """This process's devices, or only the one that `jax.default_device` names."""
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


def default_workers() -> int:
    """One for each core that this process may use, or one for each GPU."""
    devices = local_devices()
    if devices[0].platform != "cpu":
        return len(devices)
    return max(os.process_cpu_count() or 1, len(devices))


def work_through[T](
    jobs: Iterable[T],
    work: Callable[[T, Report], None],
    workers: int,
    devices: Sequence[Any],
    advance: Report,
) -> None:
    """Call `work(job, report)` for each job, and stop them all at the first error or interrupt.

    Workers take `devices` in turn. A job reports how many more runs' worth of work it has done, and
    that is passed to `advance`.
    """
    queue, taking, stopped = iter(jobs), threading.Lock(), threading.Event()
    x64, precision = jax.enable_x64.value, jax.default_matmul_precision.value

    def report(runs: float) -> None:
        if stopped.is_set():
            raise _StoppedError
        advance(runs)

    def take() -> T | None:
        with taking:
            return None if stopped.is_set() else next(queue, None)

    def serve(device: Any) -> None:
        try:  # JAX's settings belong to the caller's thread
            with (
                jax.enable_x64(x64),
                jax.default_matmul_precision(precision),
                jax.default_device(device),
                contextlib.suppress(_StoppedError),
            ):
                while (job := take()) is not None:
                    work(job, report)
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(serve, devices[n % len(devices)]) for n in range(workers)]:
                worker.result()
        finally:
            stopped.set()


@contextlib.contextmanager
def progress_bar(runs: int, shown: bool | None) -> Iterator[Report]:
    """A bar to advance by runs. Unless told, it shows only on a terminal or in a notebook."""
    console = Console(stderr=True)
    shown = (console.is_terminal or console.is_jupyter) if shown is None else shown
    columns = TextColumn(f"{runs:,} runs"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        yield functools.partial(bar.advance, bar.add_task("", total=runs))
