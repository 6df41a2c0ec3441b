"""One block of finished runs as a file."""

import io
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.engines.runs import Outcome
from jaxrl_tab.store.files import whole_file

_MEMBER_COUNT = slice(-12, -10)  # in the record that ends a zip file


class StoredBlock(NamedTuple):
    """Some of an agent's runs, by their settings' keys and their seeds, and what computed them."""

    agent: str
    program: str
    keys: np.ndarray
    seeds: np.ndarray
    outcome: Outcome

    @property
    def file_name(self) -> str:
        return f"{digest_of(self.keys.tobytes() + self.seeds.tobytes())}.npz"

    def write(self, path: Path) -> None:
        members: Any = {f"data.{name}": values for name, values in self.outcome.items()}
        members |= {"agent": self.agent, "program": self.program}
        with whole_file(path) as file:
            np.savez(file, setting=self.keys, seed=self.seeds, **members)

    def only(self, rows: np.ndarray) -> StoredBlock:
        outcome = {name: values[rows] for name, values in self.outcome.items()}
        return self._replace(keys=self.keys[rows], seeds=self.seeds[rows], outcome=outcome)

    @classmethod
    def parse(cls, content: bytes) -> StoredBlock | None:
        """The block in a file, or `None` if the file is damaged."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = {  # reading a member to its end checks its CRC
                    name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
            # The directory has no checksum, and a wrong length in it hides the entries that follow.
            if len(members) != int.from_bytes(content[_MEMBER_COUNT], "little"):
                return None
            agent, program = members.pop("agent").item(), str(members.pop("program", ""))
            keys, seeds = members.pop("setting"), members.pop("seed")
        except MemoryError:
            raise
        except Exception:  # damage can send the reader into any decoder, each with its own errors
            return None
        outcome = {name.removeprefix("data."): values for name, values in members.items()}
        return cls(agent, program, keys, seeds, outcome)
