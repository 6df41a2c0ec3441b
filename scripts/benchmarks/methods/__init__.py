"""Further families of methods on a small and a large task, each beside its plain form.

Each module here is a family. Its `CASES` maps a name to a function of `is_large`, which gives two
`Job`s: ours, and the textbook's rule under a plain `jit(vmap(scan))`.
"""

import importlib
import pkgutil
import time
from collections.abc import Callable
from typing import NamedTuple

from scripts.benchmarks.harness import isolated, print_header, print_row


class Job(NamedTuple):
    run: Callable[[], float]  # does the work, and gives a number that shows what was learned
    steps: int  # of all its runs together


def family(name):
    return importlib.import_module(f"{__name__}.{name}").CASES


def cost(job):
    """Nanoseconds of the processor for a step, once compiled, and what was learned."""
    job.run()
    start = time.process_time()
    learned = float(job.run())
    return (time.process_time() - start) / job.steps * 1e9, learned


def measure(name):
    """A row for each case of a family."""
    rows = []
    for case, jobs in family(name).items():
        small, large = ([*map(cost, jobs(is_large))] for is_large in (False, True))
        times = [f"{ours[0]:,.0f}" for ours, _ in (small, large)]
        ratios = [f"{plain[0] / ours[0]:.1f}" for ours, plain in (small, large)]
        rows.append([case, *times, *ratios, *(f"{learned:.3g}" for _, learned in small)])
    return rows


def main(names=()):
    print_header(
        *("Method", "Small, ns", "Large, ns", "× plain, small", "× plain, large"),
        *("Learned, ours", "Learned, plain"),
    )
    for name in names or [module.name for module in pkgutil.iter_modules(__path__)]:
        for row in isolated("methods:measure", name):
            print_row(*row)
