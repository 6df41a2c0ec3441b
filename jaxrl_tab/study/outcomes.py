"""Collecting one agent's blocks into a dataset."""

import math
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.study.grid import Grid

if TYPE_CHECKING:
    import xarray as xr

_WEIGHT_DIMENSIONS = ("feature", "action")


class Outcomes:
    """Arrays over `[setting, seed, ...]`. Weights are padded with NaN to `weights_shape`."""

    def __init__(
        self, grid: Grid, seeds: np.ndarray, budget: Budget, weights_shape: tuple[int, ...]
    ) -> None:
        self.grid, self.seeds, self.budget, self.weights_shape = grid, seeds, budget, weights_shape
        self.arrays: dict[str, np.ndarray] = {}
        self._allocating = threading.Lock()

    def put(
        self, settings: np.ndarray, seed_positions: np.ndarray, outcome: dict[str, np.ndarray]
    ) -> None:
        """Store the outcome of some runs."""
        for name, values in outcome.items():
            with self._allocating:
                if name not in self.arrays:
                    own = self.weights_shape if name == "weights" else values.shape[1:]
                    shape = math.prod(self.grid.shape), len(self.seeds), *own
                    self.arrays[name] = np.full(
                        shape, np.nan if values.dtype.kind == "f" else 0, values.dtype
                    )
            place: Any = settings, seed_positions, *map(slice, values.shape[1:])
            self.arrays[name][place] = values

    def dataset(self, attributes: dict[str, Any]) -> "xr.Dataset":
        import xarray as xr

        coordinates = {a.name: a.fields[0].labels for a in self.grid.axes} | {"seed": self.seeds}
        variables = {}
        for name, values in self.arrays.items():
            own = _WEIGHT_DIMENSIONS if name == "weights" else (self.budget.unit,)
            dimensions = (*coordinates, *own[: values.ndim - 2])
            variables[name] = dimensions, values.reshape(self.grid.shape + values.shape[1:])
        return xr.Dataset(
            variables, coordinates | {self.budget.unit: self.budget.edges}, attributes
        )
