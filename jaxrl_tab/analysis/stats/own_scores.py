"""Scores that users write as functions: finding one, naming it, and checking what it gives."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_tab.core.errors import ConfigError

ScoreFunction = Callable[[xr.Dataset], Any]


def name_of(function: Any) -> str:
    """The function's name, or its class's."""
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return getattr(function, "__name__", type(function).__name__).replace("<lambda>", "own_score")


def imported(module: str, name: str) -> ScoreFunction | None:
    """The function `module:name`, or `None` if there is no such module."""
    if not all(part.isidentifier() for part in module.split(".")):
        return None
    try:
        function = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:  # the user's module may raise anything
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            return None
        cause = f"{type(error).__name__}: {error}"
        raise ConfigError(f"score: cannot import '{module}:{name}': {cause}") from error
    if not callable(function):
        raise ConfigError(f"score: '{module}:{name}' is not a function")
    return function


def scores_from(function: ScoreFunction, data: xr.Dataset) -> xr.DataArray:
    """What `function` gives for each run, with the runs' labels and flags."""
    flags = [flag for flag in ("diverged", "finished") if flag in data]
    runs = data.set_coords(flags)["diverged"]
    found, name = function(data.copy()), name_of(function)
    if isinstance(found, xr.DataArray) and dict(found.sizes) == dict(runs.sizes):
        found = found.reindex_like(runs).transpose(*runs.dims).values
    if isinstance(found, xr.DataArray):
        given = f"an array over {_sizes(found)}"
    elif not hasattr(found, "dtype"):
        given = f"a value of type {type(found).__name__}"
    elif found.shape != runs.shape or found.dtype.kind not in "biuf":
        given = f"{found.dtype} values of shape {found.shape}"
    else:
        # A comparison turns the NaN of a run that is not done into a number.
        done = runs.coords["finished"].transpose(*runs.dims) if "finished" in flags else True
        return runs.copy(data=np.where(done, np.asarray(found, float), np.nan)).rename(name)
    raise ConfigError(
        f"score: {name} must give one number for each run, over {_sizes(runs)}; it gave {given}"
    )


def _sizes(array: xr.DataArray) -> str:
    return f"({', '.join(f'{name}: {size}' for name, size in array.sizes.items())})"
