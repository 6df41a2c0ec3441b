"""Where a sweep cannot be widened, because the agent would accept nothing beyond its end."""

import itertools
import math
from typing import TYPE_CHECKING

from jaxrl_tab.study.grid import Axis, Grid, SweptField, filled

if TYPE_CHECKING:
    import xarray as xr

_SIDES = (("least", min, -1), ("most", max, 1))


def range_attributes(grid: Grid) -> dict[str, str]:
    """For the layout, such as `{"most_lam": "1.0"}` if the sweep of `lam` reaches its limit."""
    return {
        f"{word}_{field.name}": str(float(field.labels[position]))
        for axis in grid.axes
        for field in filter(_is_a_number_of_the_agent, axis.fields)
        for word, extreme, side in _SIDES
        if _is_limit(grid, axis, field, position := field.values.index(extreme(field.values)), side)
    }


def with_ranges_on_labels(data: xr.Dataset) -> xr.Dataset:
    """Move those attributes to their coordinates, so that they go when a sweep is selected away."""
    for name, (word, _, _) in itertools.product(data.coords, _SIDES):
        if limit := data.attrs.pop(f"{word}_{name}", None):
            data[name].attrs[word] = float(limit)
    return data


def range_ends(labels: xr.DataArray) -> list[float]:
    """The values of a swept field that are its limits."""
    return [labels.attrs[word] for word, _, _ in _SIDES if word in labels.attrs]


def _is_a_number_of_the_agent(field: SweptField) -> bool:
    both = *field.values, *field.labels
    return field.path[0] == "agent" and all(type(value) in (int, float) for value in both)


def _is_limit(grid: Grid, axis: Axis, field: SweptField, position: int, side: int) -> bool:
    """The agent is asked, so that a schedule's range and a `validate` count like a field's own."""
    agent = grid.variant("agent", [position * (other is axis) for other in grid.axes])
    value = field.values[position]
    beyond = value + side if isinstance(value, int) else math.nextafter(value, side * math.inf)
    try:
        filled(agent, {field.path[1:]: beyond})
    except Exception:  # a user's check may raise anything
        return True
    return False
