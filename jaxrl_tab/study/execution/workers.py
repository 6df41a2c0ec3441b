"""Running blocks side by side, with a progress bar."""

import collections
import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from jaxrl_tab.core.threads import in_this_context
from jaxrl_tab.engines.stages import Report

while_compiling: collections.deque[str] = collections.deque(["xarray"])
"""Modules that will soon be needed. They load while compiling and running leave Python idle."""


class _StoppedError(Exception):
    """Ends a job because another has failed, or the user has interrupted."""


def use_the_wait() -> None:
    """Import the modules listed in `while_compiling`."""
    with contextlib.suppress(IndexError):
        while True:
            importlib.import_module(while_compiling.popleft())


def work_through[T](
    jobs: Iterable[T], work: Callable[[T, int, Report], None], workers: int, advance: Report
) -> None:
    """Call `work(job, worker, report)` for each job, and stop all at the first error or interrupt.

    A job reports how many more runs' worth of work it has done, and that is passed to `advance`.
    """
    queue, taking, stopped = iter(jobs), threading.Lock(), threading.Event()

    def report(runs: float) -> None:
        if stopped.is_set():
            raise _StoppedError
        advance(runs)

    def take() -> T | None:
        with taking:
            return None if stopped.is_set() else next(queue, None)

    @in_this_context
    def serve(worker: int) -> None:
        try:
            with contextlib.suppress(_StoppedError):
                while (job := take()) is not None:
                    work(job, worker, report)
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            serving = [pool.submit(serve, worker) for worker in range(workers)]
            use_the_wait()
            for worker in serving:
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
