"""Where a sweep cannot be widened, because the agent would accept nothing beyond its end."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxrl_tab.store.layout import RANGE_ENDS, Layout
from jaxrl_tab.study.grid import Axis, Grid, SweptField, filled

type AgentAt = Callable[[Sequence[int]], Any]
_SIDES = tuple(zip(RANGE_ENDS, (min, max), (-1, 1), strict=True))


def range_attributes(grid: Grid) -> dict[str, str]:
    """For the layout, such as `{"most_lam": "1.0"}` if the sweep of `lam` reaches its limit."""
    return _attributes(grid.axes, functools.partial(grid.variant, "agent"))


def stored_range_attributes(layout: Layout, agent_at: AgentAt) -> dict[str, str]:
    """The same for a stored layout, whose agents `agent_at` builds."""
    axes = []
    for name, names, paths, points in layout.dimensions:
        fields = [
            SweptField(
                names[column],
                tuple(path.split(".")),
                tuple(point.settings.get(path) for point in points),
                [point.labels[column] for point in points],
            )
            for column, path in enumerate(paths)
        ]
        axes.append(Axis(name, fields))
    return _attributes(axes, agent_at)


def _attributes(axes: Sequence[Axis], agent_at: AgentAt) -> dict[str, str]:
    found = {}
    for axis, (word, extreme, side) in itertools.product(axes, _SIDES):
        for field in filter(_is_a_number_of_the_agent, axis.fields):
            position = field.values.index(value := extreme(field.values))
            agent = agent_at([position * (other is axis) for other in axes])
            if _is_limit(agent, field, value, side):
                found[f"{word}_{field.name}"] = str(float(field.labels[position]))
    return found


def _is_a_number_of_the_agent(field: SweptField) -> bool:
    both = *field.values, *field.labels
    return field.path[0] == "agent" and all(type(value) in (int, float) for value in both)


def _is_limit(agent: Any, field: SweptField, value: float, side: int) -> bool:
    """The agent is asked, so that a schedule's range and a `validate` count like a field's own."""
    beyond = value + side if isinstance(value, int) else math.nextafter(value, side * math.inf)
    try:
        filled(agent, {field.path[1:]: beyond})
    except Exception:  # a user's check may raise anything
        return True
    return False
