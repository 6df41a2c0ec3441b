"""The commands. Each imports its work when called, so that help is instant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jaxrl_tab.cli.console import plain_messages, print_table

app = typer.Typer(
    help="Tabular and linear reinforcement learning, batched over seeds and settings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def main() -> None:
    pass


@app.command()
@plain_messages()
def run(
    study: Annotated[str, Argument(help="A study file, or a ready-made study's name.")],
    out: Annotated[Path, Option(help="The folder for the data and the figure.")],
    seeds: Annotated[int | None, Option(help="Run this many seeds.")] = None,
) -> None:
    """Run a study, rank its settings, and write its data and a figure."""
    from jaxrl_tab.analysis import plot, stats, summary
    from jaxrl_tab.cli.study_file import load_study

    result = load_study(study, seeds).run()
    out.mkdir(parents=True, exist_ok=True)
    result.data.to_netcdf(out / "data.nc", engine="h5netcdf")
    score, table = stats.default_score(result), stats.rank(result)
    print(f"Ranked by {score}")
    print_table(*summary.cells(table))
    print(summary.divergence(table, None), *summary.findings(result, score, None), sep="\n")
    plot.overview(result).savefig(out / "figure.png", dpi=120)
