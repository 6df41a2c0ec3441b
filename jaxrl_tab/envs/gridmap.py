"""Text maps."""

import numpy as np

from jaxrl_tab.core.errors import ConfigError

WALL, FLOOR, START, GOAL = "#", ".", "S", "G"
MOST_CELLS = 2**24


def tidy(text: object) -> str:
    """The map with one character a cell, and with no indentation or blank lines round it."""
    if isinstance(text, np.ndarray):
        text = (text.astype(str) if text.dtype.kind == "S" else text).tolist()
    if isinstance(text, list | tuple) and all(isinstance(row, str | list | tuple) for row in text):
        text = "\n".join(_as_line(row, number) for number, row in enumerate(text, 1))
    if not isinstance(text, str):
        raise ConfigError(f"must be text, one row a line, or a list of rows; got {text!r:.60}")
    text = text.removeprefix("\ufeff")
    rows = [row.strip() for row in text.strip().splitlines()]
    if not rows:
        raise ConfigError("is empty")
    if len(rows) == 1 and rows[0].endswith(".txt"):
        raise ConfigError(f"{rows[0]!r} looks like a file's name; give the map's own text")
    if _has_cells_in_its_margins(text):
        raise ConfigError(
            f"has spaces at its edges that may be cells; write {FLOOR!r} for the floor, or indent "
            "all rows alike and end them with no spaces"
        )
    if _has_spaces_between_cells(rows):
        rows = ["".join(row.split()) for row in rows]
    for number, row in enumerate(rows, 1):
        if len(row.split()) > 1:
            raise ConfigError(f"row {number} has a space in it; write {FLOOR!r} for the floor")
        if len(row) != len(rows[0]):
            raise ConfigError(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    if (count := len(rows) * len(rows[0])) > MOST_CELLS:
        raise ConfigError(f"has {count:,} cells; the limit is {MOST_CELLS:,}")
    return "\n".join(rows)


def _as_line(row: str | list[object] | tuple[object, ...], number: int) -> str:
    """A row of the map, which may list its symbols one by one."""
    if isinstance(row, str):
        return row
    if not row:
        raise ConfigError(f"row {number} is empty")
    for cell in row:
        if len(str(cell)) != 1 or str(cell).isspace():
            cause = f"a cell is one symbol, such as {FLOOR!r} for the floor"
            raise ConfigError(f"row {number} has {cell!r:.20} in it; {cause}")
    return "".join(map(str, row))


def _has_cells_in_its_margins(text: str) -> bool:
    """Whether it reads as another map if the spaces round its rows are the floor."""
    lines = text.splitlines()
    drawn = [line for line in lines if line.strip()]
    is_staggered = len({len(line) - len(line.lstrip()) for line in drawn}) > 1
    is_rectangle = len(set(map(len, drawn))) == 1
    if FLOOR in text:
        return is_staggered and is_rectangle
    ends_in_a_space = any(line[-1].isspace() for line in lines if len(line) == len(drawn[0]))
    return is_staggered or (is_rectangle and ends_in_a_space)


def _has_spaces_between_cells(rows: list[str]) -> bool:
    """On a map with no floor, spaces are more likely meant as the floor.

    Single ones are not, if the map has a symbol of its own that may stand for it.
    """
    if any(len(cell) > 1 for row in rows for cell in row.split()):
        return False
    text = "\n".join(rows)
    return FLOOR in text or ("  " not in text and bool(set(text.split()) - {WALL, START, GOAL}))


def cells(text: str) -> np.ndarray:
    """A tidy map's symbols by `[row, column]`."""
    rows = text.split("\n")
    return np.array(rows).view("U1").reshape(len(rows), -1)
