"""Which fields a study's data sweeps, and its settings in words."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from jaxrl_tab.analysis.stats.scores import Data, by_agent


def dimensions(dataset: xr.Dataset) -> list[str]:
    """The dimensions that one agent's settings span."""
    return [str(name) for name in dataset.diverged.dims if name != "seed"]


def all_swept(data: Data) -> list[str]:
    """The names of the fields that any agent sweeps."""
    return list(dict.fromkeys(name for one in by_agent(data).values() for name in swept(one)))


def swept(dataset: xr.Dataset) -> list[str]:
    """The names of the swept fields."""
    along = [(name,) for name in dimensions(dataset)]
    names = (name for name in dataset.coords if dataset[name].dims in along)
    return [str(name) for name in names if not is_numbering(dataset, name)]


def describe(setting: Mapping[Any, Any]) -> str:
    """A setting as `alpha=0.1, lam=0.9`."""
    return ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in setting.items()
    )


def is_numbering(data: xr.Dataset | xr.DataArray, name: Any) -> bool:
    """Whether `name` only numbers the points of fields that vary together."""
    others = (data[other].dims for other in data.coords if other != name)
    return name in data.dims and (name,) in others
