"""Arrays that a study file keeps in files beside it, or takes from a stored study."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.study import load

_KEYS = "file", "array"
_NAMES_IN_A_SPARSE_MATRIX = {"format", "shape", "data"}


def with_arrays(entry: Any, folder: Path) -> Any:
    """`entry`, with each `{ file = "...", array = "..." }` in it read from `folder`.

    `{ study = "...", alpha = 0.5 }` stands for the weights that a study kept at that setting.
    """
    if isinstance(entry, list):
        return [with_arrays(item, folder) for item in entry]
    if not isinstance(entry, dict):
        return entry
    if isinstance(entry.get("file"), str) and "name" not in entry:
        for key in entry:
            if key not in _KEYS:
                raise unknown("key", key, _KEYS)
        path = folder / Path(entry["file"]).expanduser()
        with naming(str(path)):
            return _read(path, entry.get("array"))
    if isinstance(entry.get("study"), str) and "name" not in entry:
        setting = dict(entry)
        path, budget = Path(setting.pop("study")).expanduser(), setting.pop("budget", None)
        return load(folder / path, budget).one_setting(**setting)
    read = {}
    for key, value in entry.items():
        with naming(key):
            read[key] = with_arrays(value, folder)
    return read


def _read(path: Path, name: Any) -> Any:
    if not path.is_file():
        raise ConfigError("no such file")
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            if isinstance(stored, np.ndarray):
                if name is not None:
                    raise ConfigError("holds one array with no name, so leave out `array`")
                return stored
            if name is None and set(stored.files) >= _NAMES_IN_A_SPARSE_MATRIX:
                from scipy import sparse  # slow to import

                return sparse.load_npz(path)
            if name is None and len(stored.files) != 1:
                raise ConfigError(f'needs array = "..." to choose among {", ".join(stored.files)}')
            if name is not None and name not in stored.files:
                raise unknown("array", name, stored.files)
            return stored[name or stored.files[0]]
    except ConfigError:
        raise
    except ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error:
        raise ConfigError(
            "must hold arrays of numbers from numpy.save or numpy.savez, or one matrix from "
            "scipy.sparse.save_npz. Python objects are not loaded"
        ) from None
