"""A result as one dataset, and as files for other tools."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from jaxrl_tab.store.files import LateErrors, whole_file

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

type Datasets = Mapping[str, xr.Dataset]
_ROWS_AT_ONCE = 2**18
_FORMULA_STARTS = ("=", "+", "-", "@")
_READ_AS_MISSING = {  # by pandas.read_csv
    *("", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "NaN", "nan"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "1.#QNAN"),
}


def joinable(datasets: Datasets) -> bool:
    """Whether the agents have the same variables over the same dimensions."""
    first, *others = datasets.values()
    return all(
        first.coords.equals(other.coords)
        and set(first) == set(other)
        and first.sizes == other.sizes
        for other in others
    )


def joined(datasets: Datasets) -> xr.Dataset:
    """The one agent's dataset, or all of them along `agent`."""
    import xarray as xr

    if len(datasets) == 1:
        return next(iter(datasets.values()))
    options: Any = {"coords": "minimal", "compat": "override", "combine_attrs": "drop_conflicts"}
    together = xr.concat(list(datasets.values()), "agent", data_vars="all", **options)
    return together.assign_coords(agent=list(datasets))


def write_netcdf(datasets: Datasets, path: Path) -> None:
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    groups: dict[Any, Any] = {_group(agent): dataset for agent, dataset in datasets.items()}
    if joinable(datasets):
        groups = {None: joined(datasets)}
    # Not `to_netcdf`, which takes a lock through the Dask scheduler if a client is open.
    with whole_file(path) as file, LateErrors(file) as view, h5netcdf.File(view, "w") as root:
        for group, dataset in groups.items():
            _with_storable_names(dataset).dump_to_store(
                H5NetCDFStore(root, group, mode="w", lock=False)
            )


def write_csv(datasets: Datasets, path: Path) -> None:
    """Tidy rows of the finished runs. Weights and metrics that are arrays are left out."""
    import pandas as pd

    curves = {
        name: one.drop_dims(set(one.dims).difference(one.episode_return.dims))
        for name, one in datasets.items()
    }
    labels = [name for one in curves.values() for name in one.coords]
    labels.sort(key=lambda name: name in ("seed", "step", "episode"))
    variables = [name for one in curves.values() for name in one if name != "finished"]
    columns = list(dict.fromkeys(["agent", *labels, *variables]))
    with whole_file(path) as file:
        pd.DataFrame(columns=columns).to_csv(file, index=False, lineterminator="\n")
        for agent, dataset in curves.items():
            for rows in _rows(dataset):
                rows = rows.assign(agent=as_text(agent)).reindex(columns=columns)
                rows.to_csv(file, header=False, index=False, lineterminator="\n")


def as_text(cell: Any) -> Any:
    """`cell`, with an apostrophe first if it would be read as a formula or as missing.

    The label of an unset field is spelled as in a study file.
    """
    if not isinstance(cell, str):
        return cell
    if cell == str(None):
        return "none"
    is_misread = cell in _READ_AS_MISSING or cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_misread else cell


def _rows(dataset: xr.Dataset) -> Iterator[pd.DataFrame]:
    words = {name: label for name, label in dataset.coords.items() if label.dtype.kind in "UO"}
    dataset = dataset.assign_coords(
        {n: (label.dims, [as_text(str(v)) for v in label.values]) for n, label in words.items()}
    )
    order = dataset.episode_return.dims
    pending = [dataset]
    while pending:
        piece = pending.pop()
        if math.prod(piece.sizes.values()) > _ROWS_AT_ONCE:
            name = next(name for name in order if piece.sizes[name] > 1)
            half = piece.sizes[name] // 2
            pending += [piece.isel({name: slice(half, None)}), piece.isel({name: slice(half)})]
            continue
        rows = piece.to_dataframe(order).reset_index()
        yield rows[rows.finished] if "finished" in rows else rows


def _with_storable_names(dataset: xr.Dataset) -> xr.Dataset:
    """HDF5 takes a name for a path, so `/`, or a `.` on its own, is percent-encoded."""
    stored = {name: re.sub(r"/|^\.$", _percent_encoded, str(name)) for name in dataset.variables}
    return dataset.rename({name: new for name, new in stored.items() if new != name})


def _percent_encoded(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"


def _group(agent: str) -> str:
    return quote(agent, safe="").replace(".", "%2E")
