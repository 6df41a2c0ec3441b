"""Extending what a folder holds by what a study asks for, or naming the conflict."""

import json
from typing import Any

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.description import Description, shown
from jaxrl_tab.store.layout import Dimension, Layout, Point

_SHARED_BY_AGENTS = ("env", "steps", "episodes", "bins")
_MOST_NAMED = 4


def merged(stored: Layout, asked: Layout) -> Layout:
    """The layout that holds both. Only their seeds and the values in their sweeps may differ."""
    refuse_differences(
        {path: value for path, value in stored.fixed.items() if path in asked.fixed},
        {path: value for path, value in asked.fixed.items() if path in stored.fixed},
    )
    stored = _also_swept(stored, asked, "there, and is swept here")
    asked = _also_swept(asked, stored, "here, and is swept there")
    refuse_differences(stored.fixed, asked.fixed)
    by_paths = {frozenset(dimension.paths): dimension for dimension in stored.dimensions}
    return asked._replace(
        dimensions=[_joined(by_paths[frozenset(d.paths)], d) for d in asked.dimensions],
        seeds=_union(stored.seeds, asked.seeds),
        attributes=stored.attributes | asked.attributes,
        variables={
            name: variable.covering(stored.variables.get(name, variable))
            for name, variable in (stored.variables | asked.variables).items()
        },
    )


def check_same_task(stored: Layout, asked: Layout) -> None:
    """Refuse a new agent whose environment or budget is not that of the folder's agents."""
    merged(_task_of(stored), _task_of(asked))


def refuse_differences(stored: Description, asked: Description, *, advice: str = "") -> None:
    """Name what differs. The fields of a component that is itself different go unsaid."""

    def said(described: Description, path: str) -> str:
        return shown(described[path]) if path in described else "not set"

    paths = [p for p in stored | asked if _text(stored.get(p, ...)) != _text(asked.get(p, ...))]
    outermost = [p for p in paths if not any(p.startswith(f"{other}.") for other in paths)]
    if outermost:
        named = outermost[:_MOST_NAMED]
        differences = (f"{p} is {said(stored, p)} there and {said(asked, p)} here" for p in named)
        raise ConfigError("; ".join(filter(None, [*differences, advice])))


def _also_swept(layout: Layout, other: Layout, where: str) -> Layout:
    """`layout`, with any fixed field that `other` sweeps made a sweep of its one value."""
    own = [set(dimension.paths) for dimension in layout.dimensions]
    for dimension in other.dimensions:
        if set(dimension.paths) in own:
            continue
        fixed, path = layout.fixed, dimension.paths[0]
        matches = [
            point
            for point in sorted(dimension.points, key=lambda point: not point.settings)
            if all(fixed.get(p, ...) == value for p, value in point.settings.items())
        ]
        if not matches:
            if path not in fixed:
                raise ConfigError(f"{path} is swept in another way there than here")
            raise ConfigError(f"{path} is {shown(fixed[path])} {where} without that value")
        layout = layout._replace(
            fixed={p: value for p, value in fixed.items() if p not in matches[0].settings},
            dimensions=[*layout.dimensions, dimension._replace(points=matches[:1])],
        )
    return layout


def _joined(stored: Dimension, asked: Dimension) -> Dimension:
    order = [stored.paths.index(path) for path in asked.paths]
    kept = [Point([point.labels[i] for i in order], point.settings) for point in stored.points]
    by_labels = {_text(point.labels): point for point in kept}
    for point in asked.points:
        refuse_differences(by_labels.get(_text(point.labels), point).settings, point.settings)
    old, new = ({_text(point.settings) for point in side} for side in (kept, asked.points))
    if new >= old:
        return asked
    points = kept + [point for point in asked.points if _text(point.settings) not in old]
    if len({isinstance(point.labels[0], str) for point in points}) > 1:
        points = [point._replace(labels=list(map(str, point.labels))) for point in points]
    return asked._replace(points=points)


def _union(stored: np.ndarray, asked: np.ndarray) -> np.ndarray:
    if np.isin(stored, asked).all():
        return asked
    return np.concatenate([stored, asked[~np.isin(asked, stored)]])


def _task_of(layout: Layout) -> Layout:
    def shared(described: Description) -> Description:
        return {p: v for p, v in described.items() if p.partition(".")[0] in _SHARED_BY_AGENTS}

    dimensions = []
    for dimension in layout.dimensions:
        if paths := list(shared(dict.fromkeys(dimension.paths))):
            parts = [shared(point.settings) for point in dimension.points]
            points = [Point([_text(part)] * len(paths), part) for part in parts]
            dimensions.append(Dimension(dimension.name, paths, paths, points))
    return layout._replace(fixed=shared(layout.fixed), dimensions=dimensions, variables={})


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)
