"""The `reproduce` command."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import typer

from jaxrl_tab.analysis.plots.style import forget_colors
from jaxrl_tab.cli.console import print_table
from jaxrl_tab.reproductions import REPRODUCTIONS, heading
from jaxrl_tab.reproductions.checks import Check
from jaxrl_tab.store.files import whole_file
from jaxrl_tab.study import Result
from jaxrl_tab.study_files import load_study, names
from jaxrl_tab.study_files.ready_made import ready_made

_STUDIES_AT_ONCE = 2  # compiling leaves cores idle, which another study can use
_INTERRUPTED = 130


def reproduce(asked: list[str], out: Path) -> bool:
    """Draw and check the reproductions named, or else all. Gives whether every check passed."""
    known = {name: name for name in REPRODUCTIONS}
    found = (names.look_up("reproduction", name.replace(".", "-"), known) for name in asked)
    chosen = list(dict.fromkeys(found) or known)
    out.expanduser().mkdir(parents=True, exist_ok=True)  # a bad folder fails before any work
    pool, checks = ThreadPoolExecutor(_STUDIES_AT_ONCE), {}
    try:
        for name, result in zip(chosen, pool.map(_run, chosen), strict=True):
            checks[name] = present(name, result, out)
    except KeyboardInterrupt:  # other threads cannot be interrupted, and have nothing to save
        typer.echo(f"Stopped. The figures drawn so far are in {out}.", err=True)
        os._exit(_INTERRUPTED)
    finally:
        pool.shutdown(cancel_futures=True)
    verdicts = [check.passed for name in chosen for check in checks[name]]
    print(f"{sum(verdicts)} of {len(verdicts)} checks passed. The figures are in {out}.")
    if failed := [name for name in chosen if not all(check.passed for check in checks[name])]:
        print(f"Failed: {', '.join(failed)}")
    return not failed


def _run(name: str) -> Result | None:
    """Nothing is stored, so that a verdict is always on today's code."""
    path = ready_made().get(name)
    return load_study(path).run(progress=False) if path else None


def present(name: str, result: Result | None, out: Path) -> list[Check]:
    """Write one reproduction's figure, and print its checks."""
    forget_colors()  # a figure looks the same whichever others were asked for
    draw = REPRODUCTIONS[name]
    figure, checks = draw() if result is None else draw(result)
    figure.suptitle(heading(name))
    with whole_file(out / f"{name}.png") as file:
        figure.savefig(file, format="png", dpi=100)
    plt.close(figure)
    size = "" if result is None else f", {result.runs:,} runs"
    print(f"{heading(name)} ({name}{size})\n")
    header = "check", "ours", "reference", "allowed", "reference is", "verdict"
    print_table(header, map(_cells, checks), left=True)
    print(flush=True)
    return checks


def _cells(check: Check) -> tuple[str, ...]:
    """Numbers have enough decimals to show the width of what is allowed."""
    width = check.high - check.low
    decimals = max(1 - math.floor(math.log10(0.99 * width)), 0) if 0 < width < math.inf else 0
    ours, low, high = (f"{number:.{decimals}f}" for number in (check.ours, check.low, check.high))
    reference, verdict = f"{check.reference:.7g}", "pass" if check.passed else "FAIL"
    return check.what, ours, reference, f"{low} to {high}", check.source, verdict
