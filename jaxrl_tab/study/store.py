"""A study's folder. docs/studies.md gives the format.

Blocks name their runs by setting and seed, and every file is written whole, so processes can share
a folder with no locks.
"""

import io
import json
import platform
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.version import VERSION
from jaxrl_tab.study.description import Describer
from jaxrl_tab.study.files import remove_abandoned_drafts, whole_file
from jaxrl_tab.study.layout import Layout
from jaxrl_tab.study.merging import check_same_task, merged, refuse_differences
from jaxrl_tab.study.outcomes import Outcome, Outcomes
from jaxrl_tab.study.revision import digest_of, our_code

FORMAT = 1
MANIFEST, BLOCKS, ARRAYS, DATA = "study.json", "blocks", "arrays", "data.nc"
SOURCE = "last-command.json"
_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)


class StoreWarning(UserWarning):
    """A folder lacks some of its runs."""


class Manifest(NamedTuple):
    """All that a folder has been asked to hold, and what computed it."""

    layouts: dict[str, Layout]
    conditions: dict[str, str]
    versions: dict[str, str]
    code: dict[str, str]
    homes: dict[str, str]

    @classmethod
    def of(
        cls, layouts: dict[str, Layout], describer: Describer, conditions: dict[str, str]
    ) -> Manifest:
        versions = {"jaxrl_tab": VERSION, "Python": platform.python_version()}
        versions["NumPy"] = np.__version__
        return cls(layouts, conditions, versions, our_code(describer.modules), describer.homes)

    def extended(self, asked: Manifest) -> Manifest:
        """This manifest with what `asked` adds. A conflict is refused."""
        conditions = asked.conditions | self.conditions  # only some studies depend on the device
        refuse_differences(conditions, self.conditions | asked.conditions)
        layouts = dict(self.layouts)
        for name, layout in asked.layouts.items():
            if name not in layouts:
                check_same_task(next(iter(self.layouts.values())), layout)
            layouts[name] = merged(layouts[name], layout) if name in layouts else layout
        if changed := [
            name for name, code in asked.code.items() if self.code.get(name, code) != code
        ]:
            more = f" and {len(changed) - 1} more" if changed[1:] else ""
            raise ConfigError(
                f"another revision of jaxrl_tab {self.versions['jaxrl_tab']} computed it, "
                f"in which the code of {changed[0]}{more} differs"
            )
        if asked.layouts.keys() >= layouts.keys():
            layouts = {name: layouts[name] for name in asked.layouts}
        code, homes = self.code | asked.code, self.homes | asked.homes
        return self._replace(layouts=layouts, conditions=conditions, code=code, homes=homes)

    def text(self) -> str:
        agents = [layout.to_json() for layout in self.layouts.values()]
        rest = {name: value for name, value in self._asdict().items() if name != "layouts"}
        return json.dumps({"format": FORMAT, "agents": agents, **rest}, indent=1) + "\n"


class Store:
    """Reads and writes one folder."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self._seen: set[Path] = set()

    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        if not path.is_file():
            raise ConfigError(f"{self.folder}: holds no study; it has no {MANIFEST}")
        try:
            table = json.loads(path.read_bytes())
            if (found := table["format"]) == FORMAT:
                layouts = {entry["agent"]: Layout.from_json(entry) for entry in table["agents"]}
                return Manifest(layouts, *(table[name] for name in Manifest._fields[1:]))
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(f"{path}: is damaged, or not a study's ({error!r})") from None
        raise ConfigError(f"{path}: has format {found!r}; this version reads {FORMAT}, so upgrade")

    def admit(self, asked: Manifest) -> Manifest:
        """What the folder would hold with `asked` in it. Nothing is written."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ConfigError(f"{self.folder}: is a file, not a folder")
        # In this order, since another process writes the manifest before any of these.
        taken = [name for name in (BLOCKS, DATA) if (self.folder / name).exists()]
        if not (self.folder / MANIFEST).exists():
            if taken:
                raise ConfigError(f"{self.folder}: has {taken[0]} but no {MANIFEST}; use another")
            return asked
        stored = self.manifest()
        try:
            return stored.extended(asked)
        except ConfigError as error:
            raise ConfigError(
                f"{self.folder} holds a different study: {error}. "
                "Nothing was changed; use another folder"
            ) from None

    def begin(self, manifest: Manifest, arrays: Mapping[str, np.ndarray], has_work: bool) -> None:
        """Record the manifest, and drop the joined data if it is about to be out of date."""
        path, text = self.folder / MANIFEST, manifest.text().encode()
        changed = not path.exists() or path.read_bytes() != text
        if changed or has_work:
            (self.folder / DATA).unlink(missing_ok=True)
        for digest, array in arrays.items():
            if not self._array_path(digest).exists():
                with whole_file(self._array_path(digest)) as file:
                    np.save(file, array, allow_pickle=False)
        if changed:
            with whole_file(path) as file:
                file.write(text)
        for part in ("", BLOCKS, ARRAYS):
            remove_abandoned_drafts(self.folder / part)

    def note_source(self, command: str, study: str, runs: int) -> None:
        """Keep the command that ran here, its study file and its size, for the report."""
        source = {"command": command, "study": study, "runs": runs}
        with whole_file(self.folder / SOURCE) as file:
            file.write(json.dumps(source, indent=1).encode())

    def source(self) -> dict[str, Any] | None:
        path = self.folder / SOURCE
        return json.loads(path.read_bytes()) if path.exists() else None

    def array(self, digest: str) -> np.ndarray:
        """An array that a description refers to."""
        return np.load(self._array_path(digest), allow_pickle=False)

    def save(self, agent: str, keys: np.ndarray, seeds: np.ndarray, outcome: Outcome) -> None:
        """Write one block."""
        path = self.folder / BLOCKS / f"{digest_of(keys.tobytes() + seeds.tobytes())}.npz"
        members: Any = {f"data.{name}": values for name, values in outcome.items()}
        with whole_file(path) as file:
            np.savez(file, agent=np.array(agent), setting=keys, seed=seeds, **members)
        self._seen.add(path)

    def read(self, outcomes: Mapping[str, Outcomes]) -> list[Path]:
        """Fill `outcomes` from the blocks not yet seen, and return those that are damaged."""
        damaged = []
        for path in sorted(set((self.folder / BLOCKS).glob("[!.]*.npz")) - self._seen):
            try:
                agent, keys, seeds, outcome = _read_block(path)
            except FileNotFoundError:  # another process has set it aside
                continue
            except _DAMAGE:
                damaged.append(path)
                continue
            self._seen.add(path)
            if agent in outcomes:
                outcomes[agent].put_stored(keys, seeds, outcome)
        if damaged:
            more = f" and {len(damaged) - 1:,} more" if damaged[1:] else ""
            cause = "cut short or damaged. The other blocks are intact, and a run redoes the rest"
            warnings.warn(f"{damaged[0]}{more}: {cause}", StoreWarning, stacklevel=4)
        return damaged

    def _array_path(self, digest: str) -> Path:
        return self.folder / ARRAYS / f"{digest}.npy"


def _read_block(path: Path) -> tuple[str, np.ndarray, np.ndarray, Outcome]:
    """Reading a member to its end checks its CRC."""
    with zipfile.ZipFile(path) as archive:
        members = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
    agent, keys, seeds = (members.pop(name) for name in ("agent", "setting", "seed"))
    return agent.item(), keys, seeds, {n.removeprefix("data."): v for n, v in members.items()}
