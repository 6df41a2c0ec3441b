"""A study's outcome as labelled data."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from jaxrl_tab.core.errors import ConfigError, unknown

if TYPE_CHECKING:
    import xarray as xr


class Result(Mapping[str, "xr.Dataset"]):
    """One `xarray.Dataset` for each agent, by name."""

    def __init__(self, datasets: Mapping[str, "xr.Dataset"]) -> None:
        self._datasets = dict(datasets)

    @property
    def data(self) -> "xr.Dataset":
        """The one agent's data, or all agents' along `agent` if they share their dimensions."""
        import xarray as xr

        first, *others = datasets = list(self.values())
        if not others:
            return first
        if any(
            not first.coords.equals(other.coords) or set(first) != set(other) for other in others
        ):
            choices = " or ".join(f"result[{name!r}]" for name in self)
            raise ConfigError(f"data: the agents' sweeps or variables differ; use {choices}")
        joined = xr.concat(datasets, "agent", data_vars="all", combine_attrs="drop_conflicts")
        return joined.assign_coords(agent=list(self))

    def __getitem__(self, agent: str) -> "xr.Dataset":
        if agent not in self._datasets:
            raise KeyError(str(unknown("agent", agent, self)))
        return self._datasets[agent]

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}: {dataset!r}" for name, dataset in self.items())
