"""A study's folder. docs/studies.md gives the format.

Blocks name their runs by setting and seed, and every file is written whole, so processes can share
a folder with no locks.
"""

import contextlib
import copy
import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_tab.core.digest import array_digest
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.block_files import StoredBlock
from jaxrl_tab.store.export import Datasets, write_netcdf
from jaxrl_tab.store.files import remove_abandoned_drafts, whole_file, write_whole
from jaxrl_tab.store.manifest import FORMAT, Manifest
from jaxrl_tab.store.outcomes import Outcomes

MANIFEST, BLOCKS, ARRAYS, DATA = "study.json", "blocks", "arrays", "data.nc"
CHECKSUM, EARLIER, SOURCE = "data.nc.sha256", "earlier", "last-command.json"
BUDGETS, CHECKPOINTS, SEARCHED = "budgets", "checkpoints", "searched"


class StoreWarning(UserWarning):
    """A folder lacks some of its runs."""


class Store:
    """Reads and writes one folder's runs of one budget, by default the longest.

    Attributes:
        home: Where their manifest and blocks lie. For the first budget, that is the folder itself.
    """

    def __init__(self, folder: str | Path, total: int | None = None) -> None:
        self.folder = self.home = Path(folder).expanduser()
        self._seen: set[Path] = set()
        self._damaged: list[Path] = []
        if (self.folder / MANIFEST).is_file() and (total or (self.folder / BUDGETS).exists()):
            homes = self._homes()
            total = total or max(homes)
            self.home = homes.get(total, self.folder / BUDGETS / str(total))

    def afresh(self) -> Store:
        """The same runs, with none yet seen, and by a path that holds in any directory."""
        twin = copy.copy(self)
        twin.folder, twin.home, twin._seen = self.folder.resolve(), self.home.resolve(), set()
        return twin

    def budgets(self) -> list[Budget]:
        """All that the folder has been asked for, from the shortest."""
        homes = self._homes() if (self.folder / MANIFEST).is_file() else {}
        return [read_manifest(homes[total] / MANIFEST).budget for total in sorted(homes)]

    def is_longest(self) -> bool:
        """Whether these are the runs that the folder's joined data shows."""
        return Store(self.folder).home == self.home

    def other_manifests(self) -> list[Manifest]:
        """Those of the folder's other budgets."""
        homes = self._homes().values() if (self.folder / MANIFEST).is_file() else ()
        return [read_manifest(home / MANIFEST) for home in homes if home != self.home]

    def manifest(self) -> Manifest:
        if not (self.home / MANIFEST).is_file():
            raise ConfigError(f"{self.folder}: holds no study; it has no {MANIFEST}")
        return read_manifest(self.home / MANIFEST)

    def manifest_if_any(self) -> Manifest | None:
        """The manifest, or `None` if a study may begin here."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ConfigError(f"{self.folder}: is a file, not a folder")
        # In this order, since another process writes the manifest before any of these.
        taken = [name for name in (BLOCKS, BUDGETS, DATA, CHECKSUM) if (self.home / name).exists()]
        if (self.home / MANIFEST).exists():
            return self.manifest()
        if taken:
            raise ConfigError(f"{self.home}: has {taken[0]} but no {MANIFEST}; use another")
        return None

    @contextlib.contextmanager
    def refusing_conflicts(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            raise ConfigError(
                f"{self.folder} holds a different study: {error}. "
                "Nothing was changed; use another folder"
            ) from None

    def record(self, manifest: Manifest, before: Manifest | None, has_work: bool) -> None:
        """Put `manifest` in place of the one `before`, and drop joined data that is out of date."""
        text, earlier = manifest.text(), before and before.text()
        if (text != earlier or has_work) and manifest.budget.total >= max(self._homes(), default=0):
            self.drop_data()
        if before and before.runs < manifest.runs:  # named by its size, so that shards agree
            write_whole(self.home / EARLIER / f"{before.runs}.json", before.text())
        if text != earlier:
            write_whole(self.home / MANIFEST, text)
        for part in ("", BLOCKS, ARRAYS, EARLIER, CHECKPOINTS):
            remove_abandoned_drafts(self.home / part)

    def drop_data(self) -> None:
        for name in (DATA, CHECKSUM):
            (self.folder / name).unlink(missing_ok=True)

    def earlier_manifest(self) -> Path | None:
        """Where the manifest lies that the last request to add runs replaced."""
        paths = (self.home / EARLIER).glob("[0-9]*.json")
        return max(paths, key=lambda path: (len(path.name), path.name), default=None)

    def note_search(self) -> None:
        """Mark these runs as a search's, which leaves most settings undone on purpose."""
        write_whole(self.home / SEARCHED, "")

    def is_searched(self) -> bool:
        return (self.home / SEARCHED).exists()

    def note_source(self, command: str, study: str, runs: int) -> None:
        """Keep the command that ran here, its study file and its size, for the report."""
        source = {"command": command, "study": study, "runs": runs}
        write_whole(self.home / SOURCE, json.dumps(source, indent=1))

    def source(self) -> dict[str, Any] | None:
        if not (path := self.home / SOURCE).exists():
            return None
        with contextlib.suppress(ValueError):
            match json.loads(path.read_bytes()):
                case {"command": str(), "study": str(), "runs": _} as source:
                    return source
        cause = "cut short or damaged, so the command that made the runs is left out"
        remedy = "The runs are intact, and jaxrl-tab run writes it again"
        warnings.warn(f"{path}: {cause}. {remedy}", StoreWarning, stacklevel=2)
        return None

    def array(self, digest: str) -> np.ndarray:
        """An array that a description refers to."""
        path = self._array_path(digest)
        with contextlib.suppress(Exception):  # NumPy parses the header as Python
            if array_digest(array := np.load(path)) == digest:
                return array
        raise ConfigError(f"{path} is missing or damaged, until the study is run again")

    def save_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Write those that the folder lacks, or has in a damaged file."""
        for digest, array in arrays.items():
            try:
                self.array(digest)
            except ConfigError:
                with whole_file(self._array_path(digest)) as file:
                    np.save(file, array, allow_pickle=False)

    def save(self, block: StoredBlock) -> None:
        block.write(path := self.home / BLOCKS / block.file_name)
        self._seen.add(path)

    def save_checkpoint(self, block: StoredBlock) -> Path:
        block.write(path := self.home / CHECKPOINTS / block.file_name)
        return path

    def checkpoints(self) -> list[tuple[Path, StoredBlock]]:
        """The intact ones, newest first. The runs of a damaged one only begin further back."""
        found = []
        for path in (self.home / CHECKPOINTS).glob("[!.]*.npz"):
            with contextlib.suppress(FileNotFoundError):  # another process has finished its runs
                if block := StoredBlock.parse(path.read_bytes()):
                    found.append((-path.stat().st_mtime_ns, path, block))
        return [(path, block) for _, path, block in sorted(found)]

    def blocks(self) -> Iterator[tuple[Path, StoredBlock]]:
        """The intact blocks that have not yet been seen. The others are named in a warning."""
        self._damaged = damaged = []
        for path in sorted(set((self.home / BLOCKS).glob("[!.]*.npz")) - self._seen):
            try:
                block = StoredBlock.parse(path.read_bytes())
            except FileNotFoundError:  # another process has set it aside
                continue
            if block is None:
                damaged.append(path)
                continue
            self._seen.add(path)
            yield path, block
        if damaged:
            more = f" and {len(damaged) - 1:,} more" if damaged[1:] else ""
            cause = "cut short or damaged. The other blocks are intact, and a run redoes the rest"
            warnings.warn(f"{damaged[0]}{more}: {cause}", StoreWarning, stacklevel=5)

    def read(self, outcomes: Mapping[str, Outcomes], programs: Mapping[str, list[str]]) -> None:
        """Fill `outcomes` from the blocks that each agent's `programs` computed."""
        for _, (agent, program, keys, seeds, outcome) in self.blocks():
            if agent in outcomes and program in programs[agent]:
                outcomes[agent].put_stored(keys, seeds, outcome)

    def set_damaged_aside(self) -> None:
        for path in self._damaged:
            with contextlib.suppress(FileNotFoundError):
                path.replace(path.with_suffix(".damaged"))

    def has_data(self) -> bool:
        """Whether the joined data is there, and as it was written."""
        try:
            return (self.folder / CHECKSUM).read_bytes() == self._checksum().encode()
        except FileNotFoundError:
            return False

    def save_data(self, datasets: Datasets) -> None:
        write_netcdf(datasets, self.folder / DATA)
        with contextlib.suppress(FileNotFoundError):  # another process has more to add
            write_whole(self.folder / CHECKSUM, self._checksum())

    def _homes(self) -> dict[int, Path]:
        """By the total of each budget."""
        homes = {
            int(p.parent.name): p.parent
            for p in self.folder.glob(f"{BUDGETS}/*/{MANIFEST}")
            if p.parent.name.isdecimal()
        }
        is_begun = (self.folder / MANIFEST).is_file()
        return (
            homes | {read_manifest(self.folder / MANIFEST).budget.total: self.folder}
            if is_begun
            else homes
        )

    def _checksum(self) -> str:
        """As `sha256sum` writes it."""
        with (self.folder / DATA).open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {DATA}\n"

    def _array_path(self, digest: str) -> Path:
        return self.folder / ARRAYS / f"{digest}.npy"


def read_manifest(path: Path) -> Manifest:
    try:
        table = json.loads(path.read_bytes())
        if (found := table["format"]) in range(1, FORMAT + 1):
            return Manifest.from_json(table)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ConfigError(
            f"{path}: is damaged, or not a study's ({cause}). Restore it from a copy, or run into "
            f"another folder. If the study had finished, xarray still opens its {DATA}"
        ) from None
    raise ConfigError(f"{path}: has format {found!r}; this version reads {FORMAT}, so upgrade")
