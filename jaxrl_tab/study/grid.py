"""The dimensions that sweeps span, and the setting at each point of them."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.core.component import Component, children
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.loop.metrics import RESERVED

MOST_SETTINGS = 10**6
Path = tuple[str, ...]


class Axis(NamedTuple):
    """One swept field."""

    name: str
    path: Path
    values: tuple[Any, ...]
    labels: list[Any]


class Grid:
    """Every combination of the sweeps in one environment and one agent. The environment's lead."""

    def __init__(self, env: Any, agent: Any, taken: Sequence[str] = ()) -> None:
        self.parts = {"env": env, "agent": agent}
        sweeps = dict(_sweeps(self.parts, ()))
        names = _names(list(sweeps), (*RESERVED, *taken))
        self.axes = [
            Axis(name, path, sweep.values, _labels(name, sweep))
            for name, (path, sweep) in zip(names, sweeps.items(), strict=True)
        ]
        self.shape = tuple(len(axis.values) for axis in self.axes)
        if (size := math.prod(self.shape)) > MOST_SETTINGS:
            cause = f"make {size:,} settings; the limit is {MOST_SETTINGS:,}"
            raise ConfigError(f"the sweeps of {', '.join(names)} {cause}")

    def variants(self, part: str) -> list[Any]:
        """Each setting of `"env"` or `"agent"`, built and so checked, in row-major order."""
        axes = [axis for axis in self.axes if axis.path[0] == part]
        return [
            _filled(
                self.parts[part],
                {a.path[1:]: a.values[i] for a, i in zip(axes, point, strict=True)},
            )
            for point in np.ndindex(*(len(axis.values) for axis in axes))
        ]


def _sweeps(value: Any, path: Path) -> Iterator[tuple[Path, Sweep]]:
    if isinstance(value, Sweep):
        yield path, value
    for name, child in children(value).items():
        yield from _sweeps(child, (*path, name))


def _filled(value: Any, choices: dict[Path, Any]) -> Any:
    if () in choices or not choices:
        return choices.get((), value)
    changes = {
        name: _filled(children(value)[name], {p[1:]: v for p, v in choices.items() if p[0] == name})
        for name in {path[0] for path in choices}
    }
    return value.replace(**changes) if isinstance(value, Component) else value | changes


def _names(paths: list[Path], taken: Sequence[str]) -> list[str]:
    """Each field's own name, or its dotted path where that would be ambiguous."""

    def short(path: Path) -> str:
        if path[-1] == "value":  # as in alpha=PerFeature(sweep(...))
            return path[-2]
        return ".".join(path[-2:]) if path[-2:-1] == ("rewards",) else path[-1]

    uses = collections.Counter([*map(short, paths), *taken])
    return [short(path) if uses[short(path)] == 1 else ".".join(path) for path in paths]


def _labels(name: str, sweep: Sweep) -> list[Any]:
    labels = list(sweep.values if sweep.labels is None else sweep.labels)
    if sweep.labels is None and not all(
        isinstance(v, int | float | str | tuple | None) for v in labels
    ):
        raise ConfigError(f"{name}: these values need labels, as in sweep({{'a': ..., 'b': ...}})")
    if not all(isinstance(label, int | float) for label in labels):
        labels = [str(label) for label in labels]
    if repeated := [label for label, uses in collections.Counter(labels).items() if uses > 1]:
        raise ConfigError(f"{name}: the sweep lists {repeated[0]!r} twice")
    return labels
