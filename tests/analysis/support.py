"""Datasets with a known truth."""

import numpy as np
import xarray as xr


def runs(values, diverged=False, **labels):
    """A study in which each run's one bin of `reward` holds its entry of `[..., seed]` values."""
    values = np.asarray(values, float)
    dimensions = *labels, "seed"
    return xr.Dataset(
        {
            "reward": ((*dimensions, "step"), values[..., None]),
            "terminations": ((*dimensions, "step"), np.zeros((*values.shape, 1), int)),
            "diverged": (dimensions, np.broadcast_to(diverged, values.shape).astype(bool)),
        },
        labels | {"seed": np.arange(values.shape[-1]), "step": [10]},
    )


def samples(values):
    return xr.DataArray(values, dims=("trial", "seed"))
