"""Running blocks side by side, with a progress bar."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import jax
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

T = TypeVar("T")
Report = Callable[[float], None]


def default_workers() -> int:
    """One for each core that this process may use. A GPU takes one block at a time."""
    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def work_through(
    jobs: Iterable[T], work: Callable[[T, Report], None], workers: int, advance: Report
) -> None:
    """Call `work(job, report)` for each job, and stop them all at the first error or interrupt.

    A job reports how many more runs' worth of work it has done, and that is passed to `advance`.
    """
    queue, taking, stopped = iter(jobs), threading.Lock(), threading.Event()
    x64, device = jax.enable_x64.value, jax.default_device.value

    def report(runs: float) -> None:
        if stopped.is_set():
            raise CancelledError
        advance(runs)

    def take() -> T | None:
        with taking:
            return None if stopped.is_set() else next(queue, None)

    def serve() -> None:
        try:  # these two settings belong to the caller's thread
            with (
                jax.enable_x64(x64),
                jax.default_device(device),
                contextlib.suppress(CancelledError),
            ):
                while (job := take()) is not None:
                    work(job, report)
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(serve) for _ in range(workers)]:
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
