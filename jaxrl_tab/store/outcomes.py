"""Collecting one agent's blocks into a dataset."""

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl_tab.engines.runs import Outcome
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
            for name, (dtype, shape) in layout.variables.items()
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
        rows, settings = _matches(keys, self.keys, self._key_order)
        kept, seed_positions = _matches(seeds[rows], self.layout.seeds, self._seed_order)
        if len(kept):
            wanted = {name: values[rows[kept]] for name, values in outcome.items()}
            self.put(settings[kept], seed_positions, wanted)

    def dataset(self, partial: bool) -> xr.Dataset:
        """The labelled data. A `partial` study's also says which runs are `finished`."""
        import xarray as xr

        layout, budget = self.layout, self.layout.budget
        arrays = self.arrays
        for array in arrays.values():
            array[np.nonzero(~self.finished)] = _gap(array)
        if partial:  # a count that is not yet known must not read as 0
            arrays = {
                name: np.where(self.finished[..., None], values, np.nan)
                if values.dtype.kind == "i"
                else values
                for name, values in arrays.items()
            } | {"finished": self.finished}
        runs = *(dimension.name for dimension in layout.dimensions), "seed"
        variables = {}
        for name, values in arrays.items():
            own = _WEIGHT_DIMENSIONS if name == "weights" else (budget.unit,)
            shape = layout.shape + values.shape[1:]
            variables[name] = (*runs, *own[: values.ndim - 2]), values.reshape(shape)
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
