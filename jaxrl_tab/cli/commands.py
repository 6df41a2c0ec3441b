"""The commands and their options. Each imports its work when called, so that help is instant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jaxrl_tab.cli.console import plain_messages

app = typer.Typer(
    help="Tabular and linear reinforcement learning, batched over seeds and settings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyName = Annotated[str, Argument(help="A study file, or a ready-made study's name.")]
Folder = Annotated[Path, Argument(help="A stored study's folder.")]
Budget = Annotated[int | None, Option(help="Which steps or episodes, in a continued folder.")]
Seeds = Annotated[int | None, Option(help="Use this many seeds, in place of the study's.")]
Workers = Annotated[int | None, Option(help="Blocks to run at once. [default: one for each core]")]
Device = Annotated[str | None, Option(help="cpu, or gpu for all local GPUs. [default: cpu]")]
ScoreText = Annotated[
    str | None,
    Option(
        help="The curve to rank by, as [min:|max:][final:|last:|step_weighted:]NAME, "
        "or your function, as [min:|max:]MODULE:NAME."
    ),
]
Across = Annotated[
    str | None, Option(metavar="env", help="Rank by the mean normalized score over all tasks.")
]
Diverged = Annotated[
    float | None, Option(help="A diverged run's score. Without one, its setting ranks last.")
]


@app.command()
@plain_messages()
def run(
    study: StudyName,
    out: Annotated[Path, Option(help="The folder to store in. The same command resumes.")],
    seeds: Seeds = None,
    score: ScoreText = None,
    diverged: Diverged = None,
    across: Across = None,
    workers: Workers = None,
    device: Device = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do only share I of N.")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address, to run on.")] = None,
) -> None:
    """Run a study, rank its settings, and write its data and a figure."""
    from jaxrl_tab.cli import running

    running.run(study, out, seeds, score, diverged, across, workers, device, shard, scheduler)


@app.command()
@plain_messages()
def plan(
    study: StudyName,
    out: Annotated[Path | None, Option(help="A folder that may hold some of the runs.")] = None,
    seeds: Seeds = None,
    workers: Workers = None,
    device: Device = None,
) -> None:
    """Check a study, and say what it will take: runs, compiles, engine, memory and disk."""
    from jaxrl_tab.cli import running

    running.plan(study, out, seeds, workers, device)


@app.command()
@plain_messages()
def search(
    study: StudyName,
    out: Annotated[Path, Option(help="The folder to store in. The same command resumes.")],
    seeds: Seeds = None,
    score: ScoreText = None,
    factor: Annotated[float, Option(help="Each rung keeps one setting in this many.")] = 2,
    rungs: Annotated[int, Option(help="How many budgets, the study's own included.")] = 4,
    across: Across = None,
    diverged: Diverged = None,
    workers: Workers = None,
    device: Device = None,
) -> None:
    """Find a study's best setting in a fraction of its steps, by successive halving."""
    from jaxrl_tab.cli import searching

    options = {"factor": factor, "rungs": rungs, "across": across, "diverged": diverged}
    searching.search(study, out, seeds, score=score, workers=workers, device=device, **options)


@app.command("list")
@plain_messages()
def list_(
    name: Annotated[str | None, Argument(help="A kind, a component or a study to show.")] = None,
) -> None:
    """List the components with their defaults, the ready-made studies and the reproductions."""
    from jaxrl_tab.cli import catalogue

    catalogue.show(name)


@app.command()
@plain_messages()
def report(
    folder: Folder,
    out: Annotated[Path | None, Option(help="The page. [default: FOLDER/report.html]")] = None,
    score: ScoreText = None,
    diverged: Diverged = None,
    across: Across = None,
) -> None:
    """Write one self-contained HTML page on a stored study."""
    from jaxrl_tab.cli import reading

    reading.report(folder, out, score, diverged, across)


@app.command()
@plain_messages()
def export(
    folder: Folder,
    out: Annotated[
        Path | None, Option(help="A .csv or .nc file. [default: FOLDER/data.csv]")
    ] = None,
    budget: Budget = None,
) -> None:
    """Write a stored study as tidy CSV, or as netCDF."""
    from jaxrl_tab.cli import reading

    reading.export(folder, out, budget)


@app.command()
@plain_messages()
def withdraw(folder: Folder, budget: Budget = None) -> None:
    """Take back an unfinished folder's last request, such as a mistyped count of seeds."""
    from jaxrl_tab.study import withdrawal

    print(f"{folder} now holds a study of {withdrawal.withdraw(folder, budget).runs:,} runs")


@app.command()
@plain_messages()
def replay(
    folder: Folder,
    setting: Annotated[
        list[str] | None,
        Argument(help="The run, as in: agent=sarsa alpha=0.1 seed=17, or seed=worst"),
    ] = None,
    seed: Annotated[int | None, Option(help="The same as seed=N.")] = None,
    first: Annotated[int | None, Option(help="The first step to list.")] = None,
    last: Annotated[int | None, Option(help="The last step to list.")] = None,
    episode: Annotated[int | None, Option(help="Only this episode.")] = None,
    out: Annotated[
        Path | None, Option(help="A .csv of the steps, or a .gif of an episode.")
    ] = None,
    study: Annotated[str | None, Option(help="The study file, if its code is needed.")] = None,
) -> None:
    """Repeat one stored run step by step, and check it against what was stored."""
    from jaxrl_tab.cli import reading

    labels = [*(setting or []), *([] if seed is None else [f"seed={seed}"])]
    reading.replay(folder, labels, slice(first, last), episode, out, study)


@app.command()
@plain_messages()
def solve(
    world: Annotated[str, Argument(help="An environment's name, or a study.")],
    fields: Annotated[list[str] | None, Argument(help="Fields to set, as in: gamma=0.9")] = None,
    out: Annotated[Path | None, Option(help="A picture to write: .png, .svg or .pdf.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="For a world drawn per run.")] = 0,
) -> None:
    """Print and draw a finite world's optimal values and policy."""
    from jaxrl_tab.cli import solving

    solving.solve(world, fields or [], out, seed)


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None, Argument(help="From `jaxrl-tab list reproductions`. [default: all]")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the figures.")] = Path("out/figures"),
) -> None:
    """Redraw well-known figures, and check their numbers against references."""
    with plain_messages():
        from jaxrl_tab.cli import reproducing

        passed = reproducing.reproduce(names or [], out)
    raise typer.Exit(0 if passed else 1)
