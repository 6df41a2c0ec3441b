"""What every kind of plot needs."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from jaxrl_tab.analysis.latex_text import escaped


def axes(ax: Axes | None, **options: Any) -> Any:
    """`ax`, or new axes."""
    return plt.subplots(layout="constrained", subplot_kw=options)[1] if ax is None else ax


def literal(value: Any) -> str:
    """`value` as text that matplotlib will not read as mathematics."""
    if isinstance(value, float):
        return f"{value:g}"
    return escaped(str(value)) if plt.rcParams["text.usetex"] else str(value).replace("$", r"\$")


def rounded(value: float, among: Iterable[float]) -> str:
    """`value` to three digits, or as many as tell it from those it is `among`, and from 1."""
    if f"{value:.5g}" == f"{value:.7g}":  # short enough to have been typed
        return f"{value:g}"
    others = [other for other in (*among, 1.0) if other != value]
    for digits in range(3, 6):
        if all(f"{other:.{digits}g}" != f"{value:.{digits}g}" for other in others):
            return f"{float(f'{value:.{digits}g}'):g}"  # 3160, and not 3.16e+03
    return f"{value:g}"


def width_on(ax: Axes, texts: Iterable[str], size: str | float) -> float:
    """Roughly the share of the axes' width that the longest text needs, with a space after it."""
    points = 0.6 * FontProperties(size=size).get_size_in_points() * (max(map(len, texts)) + 1)
    return points / 72 * ax.figure.dpi / ax.bbox.width


def ink_on(color: Any) -> str:
    """The colour of text that can be read on `color`."""
    return "black" if np.dot(color[:3], (0.3, 0.6, 0.1)) > 0.5 else "white"
