"""What a study will take, and refusing one that is too large before it starts."""

import shutil
from pathlib import Path
from typing import NamedTuple

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.machine import usable_memory

MOST_RUNS = 10**8
_REMEDY = "use fewer bins, seeds, settings or workers, or keep no weights"


class Plan(NamedTuple):
    """A study's size. `to_run` leaves out what a folder already has, and sizes are in bytes.

    `working_bytes` is the state of the blocks that run at once, or the copy that joins several
    agents' data. `disk_bytes` is what is still to be written. `engines` says which are used, and
    why anything is on XLA.
    """

    settings: int
    runs: int
    to_run: int
    blocks: int
    compiles: int
    result_bytes: int
    working_bytes: int
    disk_bytes: int
    engines: tuple[str, ...]

    def __str__(self) -> str:
        memory = f"{size(self.result_bytes)} for the result, {size(self.working_bytes)} to work in"
        lines = {
            "settings": f"{self.settings:,}",
            "runs": f"{self.runs:,}",
            "to run": f"{self.to_run:,}",
            "blocks": f"{self.blocks:,}",
            "compiles": f"{self.compiles:,}",
            "engine": f"\n{'':10}".join(self.engines),
            "memory": memory,
            "disk": size(self.disk_bytes),
        }
        return "\n".join(f"{name:9} {value}" for name, value in lines.items())


def check_memory(result_bytes: int, working_bytes: int = 0) -> None:
    """Refuse a study that needs more memory than this process may use."""
    if (needed := result_bytes + working_bytes) > (total := usable_memory()):
        raise ConfigError(
            f"the study needs at least {size(needed)} of memory, {size(result_bytes)} of it for "
            f"the result, and this process may use {size(total)}; {_REMEDY}"
        )


def check_disk(folder: Path, needed: int) -> None:
    """Refuse a study that needs more than the free space at `folder`."""
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        cause = f"the study needs {size(needed)} of disk space, and {size(free)} is free"
        raise ConfigError(f"{folder}: {cause}; make room, or {_REMEDY}")


def size(count: float) -> str:
    """A number of bytes, as people say it."""
    for unit in ("kB", "MB", "GB"):
        count /= 1000
        if count < 1000 or unit == "GB":
            break
    return f"{count:,.1f} {unit}"
