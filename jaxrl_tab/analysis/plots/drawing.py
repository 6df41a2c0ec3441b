"""What every kind of plot needs."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from jaxrl_tab.analysis.latex_text import escaped


def axes(ax: Axes | None, **options: Any) -> Any:
    """`ax`, or new axes."""
    return plt.subplots(layout="constrained", subplot_kw=options)[1] if ax is None else ax


def literal(value: Any) -> str:
    """`value` as text that matplotlib will not read as mathematics."""
    if isinstance(value, float):
        return f"{value:g}"
    return escaped(str(value)) if plt.rcParams["text.usetex"] else str(value).replace("$", r"\$")


def ink_on(color: Any) -> str:
    """The colour of text that can be read on `color`."""
    return "black" if np.dot(color[:3], (0.3, 0.6, 0.1)) > 0.5 else "white"
