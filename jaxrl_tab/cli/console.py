"""Printing: tables, warnings, and errors as one message."""

import contextlib
import functools
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from jaxrl_tab.core.errors import ConfigError

_INTERRUPTED = 130


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], left: bool = False, file_width: int = 240
) -> None:
    """Print cells as they are, never as markup, and never cut short.

    Rows wrap at a terminal's edge, or at `file_width` where the output is not a terminal.
    """
    columns = (
        Column(Text(h), justify="left" if left else "right", overflow="fold") for h in header
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else file_width).print(table)


def assignments(arguments: Iterable[str]) -> dict[str, str]:
    """`NAME=VALUE` arguments by name."""
    found = {}
    for argument in arguments:
        parts = re.fullmatch(r"([^=]+\.=|[^=]+)=(.*)", argument, re.DOTALL)  # `=` may be a symbol
        if not parts or parts[1] in found:
            raise ConfigError(f"{argument!r}: write NAME=VALUE, with no spaces, once for each name")
        found[parts[1]] = parts[2]
    return found


def check_suffix(path: Path, *allowed: str) -> str:
    """The kind of file that `--out` asks for."""
    if path.suffix.lower() not in allowed:
        raise ConfigError(f"--out: must end in {' or '.join(allowed)}; got {path}")
    return path.suffix.lower()


@contextlib.contextmanager
def plain_messages() -> Iterator[None]:
    """Show each warning as a line, and end on any error with one message and a non-zero exit."""
    os.environ["MPLBACKEND"] = "agg"
    say_once = functools.cache(lambda text: typer.echo(text, err=True))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            yield
        except KeyboardInterrupt:
            typer.echo("Stopped. Finished runs are kept, and the same command resumes.", err=True)
            raise typer.Exit(_INTERRUPTED) from None
        except Exception as error:
            if os.environ.get("JAXRL_TAB_TRACEBACK") or isinstance(error, BrokenPipeError):
                raise
            typer.echo(f"Error: {_explain(error)}", err=True)
            raise typer.Exit(1) from None


def _explain(error: Exception) -> str:
    if isinstance(error, ConfigError | OSError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix))
    ]
    place = (own or frames)[-1]
    return (
        f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]} "
        f"({place.filename}, line {place.lineno}; JAXRL_TAB_TRACEBACK=1 shows more)"
    )
