"""Rankings, intervals and other tables as LaTeX."""

import itertools
import math
import numbers
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis.latex_text import escaped
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.store.files import write_whole

_ESTIMATES = ("score", "estimate")
_MEASURED = (*_ESTIMATES, "low", "high", "standard_error")
_MATHEMATICS = re.compile(r"((?<!\\)\$.+?(?<!\\)\$)")
_USUAL_DIGITS, _MOST_DIGITS = 4, 6  # significant ones
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-4, 1e7  # beyond these, numbers get a power of ten


class _Column(NamedTuple):
    """`heading` has an entry for each row of the header. It and `cells` are LaTeX already."""

    heading: tuple[str, ...]
    cells: list[str]
    alignment: str


def to_latex(
    table: pd.DataFrame | pd.Series | xr.Dataset,
    path: str | Path | None = None,
    *,
    caption: str | None = None,
    label: str | None = None,
    labels: Mapping[str, str] | None = None,
    columns: str | None = None,
    digits: int | None = None,
) -> str:
    r"""Write a table for a paper, which needs only `\usepackage{booktabs}`.

    A `score` or `estimate` shares one cell with its `low` and `high`, and reads "diverged" or
    "missing" if there is none. All text is escaped, so it prints as it is under pdflatex.

    Args:
        table: The table that `rank` gives, any other pandas table, or the dataset of an interval.
        path: A file to write as well, for `\input`.
        caption: The caption, as plain text. With this or a `label`, the table is a float.
        label: The key for `\ref`.
        labels: Text to show in place of a heading or a name, as for the plots. Whatever it has
            between dollar signs is passed on as mathematics.
        columns: A dimension of the dataset to spread across the page, with a column for each value.
        digits: The decimal places of scores, or of all floats in a table without scores. By
            default a score is rounded to the second digit of its interval's half-width.

    Returns:
        The LaTeX.

    Warns:
        UserWarning: If there are characters that pdflatex has no font for, such as Chinese ones.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import xarray as xr
        >>> scores = xr.DataArray([[7.0, 7.2, 7.7]], {"agent": ["TD_0"]}, ("agent", "seed"))
        >>> print(rl.stats.to_latex(rl.stats.confidence_interval(scores)), end="")
        \begin{tabular}{lrr}
        \toprule
        agent & estimate & runs \\
        \midrule
        TD\_0 & $7.30$ $[6.40, 8.20]$ & $3$ \\
        \bottomrule
        \end{tabular}
    """
    with naming("digits"):
        digits = None if digits is None else fields.Range(0, 17, whole=True)(digits)
    names = _names({} if labels is None else labels)
    if columns is None:
        lines = _tabular(_columns(_frame(table), names, digits))
    else:
        lines = _tabular(_spread(table, columns, names, digits))
    if caption is not None or label is not None:
        lines = [r"\begin{table}", r"\centering", *_caption(caption, label), *lines, r"\end{table}"]
    text = "\n".join(lines) + "\n"
    if foreign := "".join(dict.fromkeys(re.findall(r"[^\x00-\x7f]", text))):
        remedy = "rename them with labels=, or load a font that has them"
        warnings.warn(f"plain pdflatex may not print {foreign!r}; {remedy}", stacklevel=2)
    if path is not None:
        write_whole(Path(path), text)
    return text


def _names(labels: Any) -> dict[str, str]:
    if not isinstance(labels, Mapping) or not all(isinstance(v, str) for v in labels.values()):
        raise ConfigError(f"labels: must be a dict from names to the text to show; got {labels!r}")
    return {
        name: "".join(
            part if is_math else escaped(part.replace(r"\$", "$"))
            for part, is_math in zip(_MATHEMATICS.split(text), itertools.cycle((False, True)))
        )
        for name, text in labels.items()
    }


def _caption(caption: Any, label: Any) -> list[str]:
    if not isinstance(caption, str | None):
        raise ConfigError(f"caption: must be text; got {caption!r}")
    lines = [rf"\caption{{{escaped(caption or '')}}}"]  # which gives a label its number
    if label is None:
        return lines
    if not isinstance(label, str) or not re.fullmatch(r"[\w :./+-]+", label, re.ASCII):
        raise ConfigError(f"label: must be a key of letters, digits and _:./+-; got {label!r}")
    return [*lines, rf"\label{{{label}}}"]


def _frame(table: Any) -> pd.DataFrame:
    """A dataset gets a row for each point, and its coordinates as the index."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.to_frame(table.name or "") if table.ndim == 1 else table
    if not isinstance(table, xr.Dataset) or not {"estimate", "low", "high"} <= set(table):
        kinds = "a pandas table, such as rank gives, or a dataset from confidence_interval"
        raise ConfigError(f"table: must be {kinds}; got a {type(table).__name__}")
    table = table.drop_vars("standard_error", errors="ignore")
    if not table.dims:
        return pd.DataFrame([{name: table[name].item() for name in table}])
    further = [name for name in table.coords if table[name].ndim and name not in table.dims]
    frame = table.to_dataframe(table.estimate.dims)[[*further, *table]]
    return frame.set_index(further, append=True) if further else frame


def _columns(frame: pd.DataFrame, names: dict[str, str], digits: int | None) -> list[_Column]:
    depth, found = frame.columns.nlevels, _index_columns(frame.index, names)
    found = [one._replace(heading=("",) * (depth - 1) + one.heading) for one in found]
    estimate = next((name for name in _ESTIMATES if _has_numbers(frame, name)), None)
    has_interval = estimate and _has_numbers(frame, "low") and _has_numbers(frame, "high")
    for name, values in frame.items():
        heading = tuple(_cell(part, names) for part in (name if depth > 1 else [name]))
        if has_interval and (name in ("low", "high") or (name == "diverged" and not values.any())):
            continue
        if estimate and name == estimate:
            found.append(_Column(heading, _estimates(frame, estimate, digits), "r"))
        else:  # `digits` would round a swept value, such as a small step size, away
            places = digits if not estimate or name in _MEASURED else None
            found.append(_column(heading, values, names, places))
    if not found:
        raise ConfigError("table: has no columns")
    return found


def _spread(table: Any, across: str, names: dict[str, str], digits: int | None) -> list[_Column]:
    """A dataset's estimates, with a column for each value of the dimension `across`."""
    if not isinstance(table, xr.Dataset):
        raise ConfigError("columns: is for a dataset; reshape a pandas table with its own pivot")
    if across not in table.dims:
        raise ConfigError(f"columns: {unknown('dimension', across, map(str, table.dims))}")
    frames = [_frame(table.isel({across: at})) for at in range(table.sizes[across])]
    found = [c._replace(heading=("", *c.heading)) for c in _index_columns(frames[0].index, names)]
    for value, frame in zip(table[across].values, frames, strict=True):
        cells = _estimates(frame, "estimate", digits)
        for row, count in enumerate(frame.get("diverged", ())):  # they have no column here
            if count and cells[row] != "diverged":
                cells[row] += f" ({count} diverged)"
        found.append(_Column((_cell(across, names), _cell(value, names)), cells, "r"))
    return found


def _index_columns(index: pd.Index, names: dict[str, str]) -> list[_Column]:
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))):  # it only counts rows
        return []
    return [
        _column(("" if name is None else _cell(name, names),), index.get_level_values(at), names)
        for at, name in enumerate(index.names)
    ]


def _has_numbers(frame: pd.DataFrame, name: str) -> bool:
    return list(frame.columns).count(name) == 1 and frame[name].dtype.kind in "iuf"


def _column(
    heading: tuple[str, ...], values: Any, names: dict[str, str], places: int | None = None
) -> _Column:
    is_numeric = all(_is_number(value) or _is_missing(value) for value in values)
    cells = [_cell(value, names, places) for value in values]
    return _Column(heading, cells, "r" if is_numeric else "l")


def _estimates(frame: pd.DataFrame, name: str, digits: int | None) -> list[str]:
    """Each row's estimate and any interval that it has, or why it has none."""
    gap = np.full(len(frame), np.nan)
    columns = (
        frame[one].to_numpy(float, na_value=np.nan) if _has_numbers(frame, one) else gap
        for one in (name, "low", "high", "diverged")
    )
    cells = []
    for estimate, low, high, diverged in zip(*(one.tolist() for one in columns), strict=True):
        if math.isnan(estimate):
            cells.append("diverged" if diverged > 0 else "missing")
            continue
        places = _places(estimate, (high - low) / 2) if digits is None else digits
        middle, *ends = (_number(value, places) for value in (estimate, low, high))
        has_ends = not (math.isnan(low) or math.isnan(high))
        cells.append(f"${middle}$" + f" $[{', '.join(ends)}]$" * has_ends)
    return cells


def _places(estimate: float, half_width: float) -> int | None:
    """The decimal places that show two digits of an interval's half-width, if it has a width."""
    if not (0 < half_width < math.inf and math.isfinite(estimate)):
        return None
    size = max(abs(estimate), half_width)
    if not _SMALLEST_PLAIN <= size < _LARGEST_PLAIN:
        return None
    wanted = 1 - math.floor(math.log10(half_width))
    return max(min(wanted, _MOST_DIGITS - 1 - math.floor(math.log10(size))), 0)


def _cell(value: Any, names: dict[str, str], places: int | None = None) -> str:
    if _is_missing(value):
        return "--"
    if _is_number(value):
        return (
            f"${value if isinstance(value, numbers.Integral) else _number(float(value), places)}$"
        )
    return names.get(str(value), escaped(str(value)))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_missing(value: Any) -> bool:
    return pd.isna(value) is True


def _number(value: float, places: int | None) -> str:
    """A float in math mode. Without `places`, a short one such as 0.015625 is kept whole."""
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    if places is not None and abs(value) < _LARGEST_PLAIN:
        return f"{value:z.{places}f}"
    if 10**_USUAL_DIGITS <= abs(value) < _LARGEST_PLAIN:
        return f"{value:.0f}"
    is_short = math.isclose(float(f"{value:.{_MOST_DIGITS}g}"), value, rel_tol=1e-12)
    text = f"{value:z.{_MOST_DIGITS if is_short else _USUAL_DIGITS}g}"
    mantissa, _, exponent = text.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _tabular(columns: list[_Column]) -> list[str]:
    def row(cells: Any) -> str:
        return " & ".join(cells) + r" \\"

    lines = [rf"\begin{{tabular}}{{{''.join(one.alignment for one in columns)}}}", r"\toprule"]
    for depth in range(1, len(columns[0].heading)):  # headings that span several columns
        spans, rules, first = [], [], 1
        for (*_, text), group in itertools.groupby(one.heading[:depth] for one in columns):
            width = len(list(group))
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{text}}}")
            rules += [rf"\cmidrule(lr){{{first}-{first + width - 1}}}"] * bool(text)
            first += width
        lines += [row(spans), *rules]
    lines += [row(one.heading[-1] for one in columns), r"\midrule"]
    lines += map(row, zip(*(one.cells for one in columns), strict=True))
    return [*lines, r"\bottomrule", r"\end{tabular}"]
