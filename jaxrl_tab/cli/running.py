"""The `run` and `plan` commands."""

import contextlib
import shlex
from pathlib import Path
from typing import Any

from jaxrl_tab.cli.console import print_table
from jaxrl_tab.cli.folder import FIGURE, RANKING, check_free
from jaxrl_tab.cli.study_file import load_with_text
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.store.files import whole_file
from jaxrl_tab.store.folder import DATA, Store
from jaxrl_tab.study import Result
from jaxrl_tab.study.execution.workers import while_compiling
from jaxrl_tab.study.loading import is_finished
from jaxrl_tab.study_files import load_study

_MOST_PRINTED = 40
_CONNECT_SECONDS = 10


def run(
    name: str,
    out: Path,
    seeds: int | None,
    score: str | None,
    diverged: float | None,
    across: str | None,
    workers: int | None,
    device: str | None,
    shard: str | None,
    scheduler: str | None,
) -> None:
    study, text = load_with_text(name, seeds)
    check_free(out := out.expanduser())
    if across not in (None, "env"):
        raise unknown("value of --across", across, ["env"])
    if score is not None:
        from jaxrl_tab.analysis.stats.scores import parse_score

        parse_score(score)
    while_compiling.extend(["h5netcdf", "jaxrl_tab.analysis.plots.study_plots"])
    with _client(scheduler) as executor:
        result = study.run(out, workers=workers, device=device, executor=executor, shard=shard)
    command = ["jaxrl-tab", "run", name, "--out", str(out)]
    command += [] if seeds is None else ["--seeds", str(seeds)]
    (store := Store(out, study.budget.total)).note_source(shlex.join(command), text, study.runs)
    if result.missing:
        print(f"Shard {shard} is done. Other shards have yet to finish: {result.progress}.")
    elif not store.is_longest():
        _print_ranking(result, score, diverged, across)
        print(f"{DATA}, {RANKING} and {FIGURE} are of the folder's longest budget, so they stay.")
    else:
        _write_summary(
            result, out, _print_ranking(result, score, diverged, across), score, diverged
        )
        if (asked := store.manifest().runs) > study.runs and not is_finished(store):
            print(
                f"{DATA} has only these runs, as {out} was asked for {asked:,} and is unfinished. "
                "If that was a mistake, `jaxrl-tab withdraw` takes the last request back."
            )


def plan(
    name: str, out: Path | None, seeds: int | None, workers: int | None, device: str | None
) -> None:
    study = load_study(name, seeds)
    if out is not None:
        check_free(out.expanduser())
    print(study.plan(out, workers=workers, device=device))


def _client(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConfigError(f"--scheduler: cannot reach {address}: {error}") from None


def _print_ranking(
    result: Result, score: str | None, diverged: float | None, across: str | None
) -> Any:
    from jaxrl_tab.analysis import summary

    table, basis = summary.ranking(result, score, diverged, across)
    print(f"{result.runs:,} runs, {basis}\n")
    print_table(*summary.cells(table, _MOST_PRINTED))
    if len(table) > _MOST_PRINTED:
        print(f"and {len(table) - _MOST_PRINTED:,} more in {RANKING}")
    notes = summary.divergence(table, diverged), *summary.findings(result, score, diverged, across)
    print("", *notes, sep="\n")
    return table


def _write_summary(
    result: Result, out: Path, table: Any, score: str | None, diverged: float | None
) -> None:
    from jaxrl_tab.analysis.plots import study_plots
    from jaxrl_tab.store.export import as_text

    with whole_file(out / RANKING) as file:
        table.map(as_text).to_csv(file, lineterminator="\n")
    with whole_file(out / FIGURE) as file:
        study_plots.overview(result, score, diverged=diverged).savefig(file, format="png", dpi=120)
    written = [name for name in (DATA, RANKING, FIGURE) if (out / name).exists()]
    print(f"Wrote {', '.join(str(out / name) for name in written)}")
