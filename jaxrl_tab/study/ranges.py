"""Where a sweep cannot be widened, because the agent would accept nothing beyond its end."""

import math

from jaxrl_tab.study.grid import Axis, Grid, SweptField, filled

_SIDES = (("least", min, -1), ("most", max, 1))


def range_attributes(grid: Grid) -> dict[str, str]:
    """For the dataset, such as `{"most_lam": "1.0"}` if the sweep of `lam` reaches its limit."""
    return {
        f"{word}_{field.name}": str(float(field.labels[position]))
        for axis in grid.axes
        for field in filter(_is_a_number_of_the_agent, axis.fields)
        for word, extreme, side in _SIDES
        if _is_limit(grid, axis, field, position := field.values.index(extreme(field.values)), side)
    }


def range_ends(attributes: dict[str, str], name: str) -> list[float]:
    """The values of a swept field that a dataset's `attributes` give as its limits."""
    keys = (f"{word}_{name}" for word, _, _ in _SIDES)
    return [float(attributes[key]) for key in keys if key in attributes]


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
