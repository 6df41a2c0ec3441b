"""Collecting one agent's blocks into a dataset."""

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl_tab.engines.runs import KEPT_STATE, Outcome
from jaxrl_tab.store.layout import RANGE_ENDS, Layout

if TYPE_CHECKING:
    import xarray as xr

_WEIGHT_DIMENSIONS = ("feature", "action")


class Outcomes:
    """Arrays over `[setting, seed, ...]`, and which runs are `finished`.

    Nothing is written before it must be: a GPU makes curves faster than a core can fill memory.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.finished = np.zeros((math.prod(layout.shape), len(layout.seeds)), bool)
        self.arrays = {
            name: np.empty((*self.finished.shape, *shape), dtype)
            for name, (dtype, shape, _) in layout.variables.items()
        }

    @functools.cached_property
    def keys(self) -> np.ndarray:
        return self.layout.keys()

    def put(self, settings: np.ndarray, seed_positions: np.ndarray, outcome: Outcome) -> None:
        """Take the outcome of the runs at these positions. Its arrays may be kept as they are."""
        runs = settings * self.finished.shape[1] + seed_positions
        is_everything = len(runs) == self.finished.size and (np.diff(runs) == 1).all()
        for name, array in self.arrays.items():
            values = outcome.get(name)
            if values is None or values.shape[1:] != array.shape[2:]:
                array[settings, seed_positions] = _gap(array)
            elif is_everything:
                self.arrays[name] = np.require(values, array.dtype, ["C", "W"]).reshape(array.shape)
                continue
            if values is not None:
                own: Any = (settings, seed_positions, *map(slice, values.shape[1:]))
                array[own] = values
        self.finished[settings, seed_positions] = True

    def put_stored(self, keys: np.ndarray, seeds: np.ndarray, outcome: Outcome) -> None:
        """Take the outcome of those of these runs that the layout has."""
        rows, settings, seed_positions = self.find(keys, seeds)
        if len(rows):
            wanted = {name: outcome[name][rows] for name in outcome.keys() & self.arrays.keys()}
            self.put(settings, seed_positions, wanted)

    def rows(self, settings: np.ndarray, seed_positions: np.ndarray) -> Outcome:
        """The outcome of the runs at these positions."""
        return {name: array[settings, seed_positions] for name, array in self.arrays.items()}

    def find(
        self, keys: np.ndarray, seeds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which of these runs the layout has, and their settings and positions among its seeds."""
        rows, settings = _matches(keys, self.keys, self._key_order)
        kept, seed_positions = _matches(seeds[rows], self.layout.seeds, self._seed_order)
        return rows[kept], settings[kept], seed_positions

    def dataset(self, partial: bool) -> xr.Dataset:
        """The labelled data. A `partial` study's also says which runs are `finished`."""
        import xarray as xr

        layout, budget = self.layout, self.layout.budget
        arrays = {name: array for name, array in self.arrays.items() if name != KEPT_STATE}
        for array in arrays.values():
            array[np.nonzero(~self.finished)] = _gap(array)
        if partial:  # a count that is not yet known must not read as 0
            arrays = {
                name: np.where(self.finished.T, values.T, np.nan).T
                if values.dtype.kind == "i"
                else values
                for name, values in arrays.items()
            } | {"finished": self.finished}
        runs, own = (*(dimension.name for dimension in layout.dimensions), "seed"), _axes(layout)
        variables = {
            name: ((*runs, *own.get(name, ())), values.reshape(layout.shape + values.shape[1:]))
            for name, values in arrays.items()
        }
        labels = {k: v for d in layout.dimensions for k, v in d.coordinates().items()}
        labels |= {"seed": layout.seeds, budget.unit: budget.edges}
        attributes = layout.attributes | {"agent": layout.agent}
        return with_ranges_on_labels(xr.Dataset(variables, labels, attributes))

    @functools.cached_property
    def _key_order(self) -> np.ndarray:
        return np.argsort(self.keys)

    @functools.cached_property
    def _seed_order(self) -> np.ndarray:
        return np.argsort(self.layout.seeds)


def with_ranges_on_labels(data: xr.Dataset) -> xr.Dataset:
    """Move each sweep's limits to its coordinate, so that they go when it is selected away."""
    for name, end in itertools.product(data.coords, RANGE_ENDS):
        if limit := data.attrs.pop(f"{end}_{name}", None):
            data[name].attrs[end] = float(limit)
    return data


def _axes(layout: Layout) -> dict[str, list[str]]:
    """Each variable's dimensions within a run. A name that is in other use gets the metric's."""
    swept = (name for one in layout.dimensions for name in (one.name, *one.fields))
    sizes = dict.fromkeys([*swept, *layout.variables, "agent", "seed", "step", "episode"], -1)
    found = {}
    for name in sorted(layout.variables, key=lambda name: name != "weights"):
        _, shape, axes = layout.variables[name]
        if name == "weights":
            found[name] = list(_WEIGHT_DIMENSIONS[: len(shape)])
            sizes |= dict(zip(found[name], shape, strict=True))
            continue
        found[name] = [layout.budget.unit] * bool(shape)
        for n, size in enumerate(shape[1:]):
            axis = axes[n] if axes else f"{name}_axis_{n}"
            found[name].append(axis if sizes.setdefault(axis, size) == size else f"{name}_{axis}")
    return found


def _gap(array: np.ndarray) -> float:
    """What stands where a run has no value."""
    return np.nan if array.dtype.kind == "f" else 0


def _matches(values: np.ndarray, among: np.ndarray, order: np.ndarray) -> tuple[Any, Any]:
    """Every pair of positions at which the two are equal. `order` sorts `among`."""
    first = np.searchsorted(among, values, "left", order)
    counts = np.searchsorted(among, values, "right", order) - first
    rows = np.repeat(np.arange(len(values)), counts)
    within = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    return rows, order[first[rows] + within]
