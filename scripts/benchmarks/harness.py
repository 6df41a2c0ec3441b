"""Timing in a fresh process with a set number of cores, and printing tables. For Linux."""

import multiprocessing
import os
import pkgutil
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple


class Timing(NamedTuple):
    seconds: float  # the best call after the first
    compile_seconds: float  # what the first call took beyond that
    outcome: Any


def timed(job, repeats=2):
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        outcome = job()
        seconds.append(time.perf_counter() - start)
    best = min(seconds[1:])
    return Timing(best, max(seconds[0] - best, 0), outcome)


def peak_megabytes():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def isolated(function, *args, cores=1):
    """Call `"module:function"` of this package in a new process that may use only `cores` cores.

    Libraries size their thread pools when they start, so they are imported after the limit is set.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_pinned, function, args, cores).result()


def _pinned(function, args, cores):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    os.environ["NUMBA_NUM_THREADS"] = str(cores)
    return pkgutil.resolve_name(f"scripts.benchmarks.{function}")(*args)


def print_header(*columns):
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
