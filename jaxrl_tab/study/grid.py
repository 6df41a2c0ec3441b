"""The dimensions that sweeps span, and the setting at each point of them."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.core.component import Component, children
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.sweep import MOST_SETTINGS, Sweep
from jaxrl_tab.metrics.names import RESERVED
from jaxrl_tab.study.labels import labels_for

Path = tuple[str, ...]
# Statistics and their tables use these names beside the dimensions'.
_COLUMNS = ("finished", "rank", "runs", "score", "low", "high", "estimate", "standard_error")


class SweptField(NamedTuple):
    """One swept field, and the name of its coordinate."""

    name: str
    path: Path
    values: tuple[Any, ...]
    labels: list[Any]


class Axis(NamedTuple):
    """One dimension: a field, or several that vary together."""

    name: str
    fields: list[SweptField]

    @property
    def size(self) -> int:
        return len(self.fields[0].values)


class Grid:
    """Every combination of the sweeps in one environment and one agent. The environment's lead."""

    def __init__(self, env: Any, agent: Any, taken: Sequence[str] = ()) -> None:
        self.parts = {"env": env, "agent": agent}
        sweeps = dict(_sweeps(self.parts, ()))
        taken = (*RESERVED, *_COLUMNS, *taken)
        shared = {sweep.along for sweep in sweeps.values() if sweep.along}
        if clash := shared.intersection(taken):
            raise ConfigError(f"along: the name {min(clash)!r} is already taken")
        names = _names(list(sweeps), (*taken, *shared))
        members = collections.defaultdict(list)
        for name, (path, sweep) in zip(names, sweeps.items(), strict=True):
            field = SweptField(name, path, sweep.values, labels_for(sweep))
            members[sweep.along or name].append(field)
        self.axes = [_axis(name, fields) for name, fields in members.items()]
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = math.prod(self.shape)
        if self.size > MOST_SETTINGS:
            cause = f"make {self.size:,} settings; the limit is {MOST_SETTINGS:,}"
            raise ConfigError(f"the sweeps of {', '.join(names)} {cause}")

    def variants(self, part: str) -> list[Any]:
        """Each setting of `"env"` or `"agent"`, built and so checked, in row-major order."""
        return [self.variant(part, point) for point in np.ndindex(*self._shape_of(part))]

    def variant(self, part: str, point: Sequence[int]) -> Any:
        """`"env"` or `"agent"` at one point of the grid."""
        choices = {
            field.path[1:]: field.values[index]
            for axis, index in zip(self.axes, point, strict=True)
            for field in axis.fields
            if field.path[0] == part
        }
        return filled(self.parts[part], choices)

    def variant_positions(self, part: str) -> np.ndarray:
        """For each setting of the grid, the position of its `part` among `variants(part)`."""
        shape = self._shape_of(part)
        return np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), self.shape).ravel()

    def _shape_of(self, part: str) -> list[int]:
        return [
            axis.size if any(field.path[0] == part for field in axis.fields) else 1
            for axis in self.axes
        ]


def _axis(name: str, fields: list[SweptField]) -> Axis:
    if len({len(field.values) for field in fields}) > 1:
        lengths = ", ".join(f"{field.name} has {len(field.values)}" for field in fields)
        raise ConfigError(f"{name}: sweeps that vary together need as many values; {lengths}")
    uses = collections.Counter(fields[0].labels)
    if fields[0].name == name and len(uses) < len(fields[0].labels):
        raise ConfigError(f"{name}: the sweep lists {uses.most_common(1)[0][0]!r} twice")
    return Axis(name, fields)


def _sweeps(value: Any, path: Path) -> Iterator[tuple[Path, Sweep]]:
    if isinstance(value, Sweep):
        yield path, value.drawn(".".join(path))
    for name, child in children(value).items():
        yield from _sweeps(child, (*path, name))


def filled(value: Any, choices: dict[Path, Any]) -> Any:
    if () in choices or not choices:
        return choices.get((), value)
    changes = {
        name: filled(children(value)[name], {p[1:]: v for p, v in choices.items() if p[0] == name})
        for name in {path[0] for path in choices}
    }
    if isinstance(value, Parts):
        return Parts((children(value) | changes).values())
    return value.replace(**changes) if isinstance(value, Component) else value | changes


def _names(paths: list[Path], taken: Sequence[str]) -> list[str]:
    """Each field's own name, or its dotted path where that would be ambiguous."""

    def short(path: Path) -> str:
        if path[-2:-1] == ("rewards",):
            return ".".join(path[-2:])
        # As in alpha=PerFeature(sweep(...)), or at=[sweep(...)].
        return path[-2] if path[-1] == "value" or path[-1].isdecimal() else path[-1]

    uses = collections.Counter([*map(short, paths), *taken])
    return [short(path) if uses[short(path)] == 1 else ".".join(path) for path in paths]
