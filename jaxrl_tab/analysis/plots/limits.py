"""Ending the vertical axis short of far-out bad values, which would flatten all the others.

Values are compared as costs, so that more is worse whichever way the score points.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import CARETDOWN, CARETUP

_FAR = 4  # how many times their size a value must lie beyond the others
_OPENING = 0.05  # the share of a run's episodes that may be far out
_BANDS_SHOWN = 0.95  # the widest bands, as at a spike, would flatten the curves again


def scores_reach(scores: Sequence[np.ndarray], sign: int) -> float:
    """The worst cost to show: the better half of the scores, and the rest up to a wide gap."""
    costs = np.sort(_costs(scores, sign))
    for place in range(len(costs) // 2, len(costs) - 1):
        if _is_far(costs[place + 1], costs[: place + 1]):
            return costs[place]
    return np.inf


def curves_reach(curves: Sequence[np.ndarray], sign: int, variable: str, time: str) -> float:
    """The worst cost to show. Only two kinds of curve are cut, since others may be steep."""
    if time == "episode" and variable in ("episode_return", "episode_length"):
        # Until an agent has found the goal, an episode can take any time.
        later = _costs([curve[int(np.ceil(_OPENING * len(curve))) :] for curve in curves], sign)
        if len(later) > len(curves) and _is_far(_costs(curves, sign).max(), later):
            return later.max()
    elif "error" in variable and "cumulative" not in variable:
        # An unstable error grows far beyond where the curves that fall began.
        starts = [curve[:1] for curve in curves if sign * curve[-1] > sign * curve[0]]
        shown = _costs(starts, sign)
        each = [costs for curve in curves if len(costs := _costs([curve], sign))]
        for place, costs in enumerate(sorted(each, key=np.max)):
            if place and _is_far(costs.max(), shown):
                return shown.max()
            shown = np.append(shown, costs)
    return np.inf


def end_axis(ax: Axes, drawn: Sequence[np.ndarray], sign: int, reach: float) -> None:
    """Fit the axis to the points that cost at most `reach`, and to their bands.

    Each of `drawn` has rows of estimates, lows and highs.
    """
    points = np.hstack(drawn)
    points = points[:, np.isfinite(points[0]) & (-sign * points[0] <= reach)]
    widths = np.nan_to_num(abs(points[1:] - points[0]), posinf=0)
    widest = np.quantile(widths, _BANDS_SHOWN, method="higher")
    below, above = np.minimum(widths, widest)
    shown = np.append(points[0] - below, points[0] + above)
    margin = ax.get_ymargin() * np.ptp(shown)
    # Autoscaling stays on, so that nothing that is drawn here later is hidden.
    ax.set_ylim(shown.min() - margin, shown.max() + margin, auto=None)


def is_unclaimed(ax: Axes) -> bool:
    """Whether the vertical axis is still linear and free, with nothing else that must fit on it."""
    is_alone = len(ax.get_shared_y_axes().get_siblings(ax)) == 1 and not ax.has_data()
    return is_alone and ax.get_autoscaley_on() and ax.get_yscale() == "linear"


def mark_beyond(ax: Axes, x: np.ndarray, y: np.ndarray, sign: int, color: str) -> None:
    """Point from the bad edge to each value beyond it, also after the caller has set limits."""
    marker, place = CARETDOWN if sign > 0 else CARETUP, ax.get_xaxis_transform()
    (marks,) = ax.plot(x, np.full(len(x), sign < 0), marker=marker, color=color, transform=place)
    marks.set(linestyle="", markersize=8)

    def update(ax: Axes) -> None:
        low, high = ax.get_ybound()
        marks.set_markevery((y < low if sign > 0 else y > high).tolist())

    ax.callbacks.connect("ylim_changed", update)
    update(ax)


def _costs(values: Sequence[np.ndarray], sign: int) -> np.ndarray:
    costs = -sign * np.concatenate([[], *values])
    return costs[np.isfinite(costs)]


def _is_far(cost: float, others: np.ndarray) -> bool:
    """Their size counts as well as their spread, or any drop from a plateau would be far."""
    return 0 < _FAR * max(np.ptp(others), abs(others.max())) < cost - others.max()
