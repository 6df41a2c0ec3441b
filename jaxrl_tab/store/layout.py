"""One agent's part of a study as plain data: its settings, its seeds and its variables."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.description import Description

ENV_FIELD = "env_field"  # the attribute that marks a coordinate as the environment's, by its path
_BUDGET = "steps", "episodes", "bins"
RANGE_ENDS = "least", "most"  # the attributes that give a swept field's limits, if it reaches them


class Point(NamedTuple):
    """One place on a dimension: a label for each of its fields, and their values."""

    labels: list[Any]
    settings: Description


class Dimension(NamedTuple):
    """A sweep of one field, or of several that vary together."""

    name: str
    fields: list[str]
    paths: list[str]
    points: list[Point]

    def coordinates(self) -> dict[str, Any]:
        """As xarray takes them. Fields that vary together lie along a numbered dimension."""
        labels = zip(*(point.labels for point in self.points), strict=True)
        columns = {
            field: (self.name, list(column), {ENV_FIELD: path} if path.startswith("env") else {})
            for field, path, column in zip(self.fields, self.paths, labels, strict=True)
        }
        return {self.name: np.arange(len(self.points))} | columns


class Variable(NamedTuple):
    """What one run records under some name. `axes` names those of a metric's array, after time."""

    dtype: str
    shape: list[int]
    axes: list[str] | None = None

    def covering(self, other: Variable) -> Variable:
        """The variable with room for either. It has no names for axes on which they differ."""
        shape = np.maximum(self.shape, other.shape).astype(int).tolist()
        return Variable(self.dtype, shape, self.axes if self.axes == other.axes else None)


class Layout(NamedTuple):
    """`fixed` has the budget and all that is not swept."""

    agent: str
    fixed: Description
    dimensions: list[Dimension]
    seeds: np.ndarray
    variables: dict[str, Variable]
    attributes: dict[str, str]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(dimension.points) for dimension in self.dimensions)

    @property
    def runs(self) -> int:
        return math.prod(self.shape) * len(self.seeds)

    @property
    def run_bytes(self) -> int:
        """The size of one run's outcome."""
        variables = self.variables.values()
        return sum(np.dtype(one.dtype).itemsize * math.prod(one.shape) for one in variables)

    @property
    def budget(self) -> Budget:
        return Budget.of(*map(self.fixed.get, _BUDGET))

    def with_budget(self, budget: Budget) -> Layout:
        fixed = {path: value for path, value in self.fixed.items() if path not in _BUDGET}
        return self._replace(fixed={f"{budget.unit}s": budget.total, "bins": budget.bins} | fixed)

    def settings(self, point: Sequence[int]) -> Description:
        """The whole description at one point of the grid."""
        chosen = zip(self.dimensions, point, strict=True)
        return self.fixed | {k: v for d, i in chosen for k, v in d.points[i].settings.items()}

    def point(self, setting: int) -> tuple[int, ...]:
        """The point of the grid at a flat position."""
        return tuple(map(int, np.unravel_index(setting, self.shape)))

    def keys(self) -> np.ndarray:
        """A 64-bit key for each setting, in row-major order.

        It is a sum over fields, so it is the same whether a field is fixed or swept, in any grid.
        """

        def key(settings: Description) -> int:
            entries = (json.dumps([self.agent, *item], sort_keys=True) for item in settings.items())
            return sum(int(digest_of(entry), 16) for entry in entries) % 2**64

        keys = np.array([key(self.fixed)], np.uint64)
        for dimension in self.dimensions:
            own = np.array([key(point.settings) for point in dimension.points], np.uint64)
            keys = np.add.outer(keys, own).ravel()
        return keys

    def to_json(self) -> dict[str, Any]:
        counted = np.array_equal(self.seeds, np.arange(len(self.seeds)))
        return self._asdict() | {
            "dimensions": [
                d._asdict() | {"points": [point._asdict() for point in d.points]}
                for d in self.dimensions
            ],
            "seeds": len(self.seeds) if counted else self.seeds.tolist(),
            "variables": {name: variable._asdict() for name, variable in self.variables.items()},
        }

    @classmethod
    def from_json(cls, table: dict[str, Any]) -> Layout:
        seeds = table["seeds"]
        return cls(**table)._replace(
            dimensions=[
                Dimension(**d | {"points": [Point(**point) for point in d["points"]]})
                for d in table["dimensions"]
            ],
            seeds=np.arange(seeds) if isinstance(seeds, int) else np.array(seeds, np.int64),
            variables={name: Variable(**entry) for name, entry in table["variables"].items()},
        )
