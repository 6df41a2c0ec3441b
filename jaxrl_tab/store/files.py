"""Writing a file so that it is either whole or absent."""

import contextlib
import io
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

_ABANDONED_AFTER_SECONDS = 3600


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` only once all of it is on the disk."""
    path = path.expanduser()
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_whole(path: Path, text: str) -> None:
    with whole_file(path) as file:
        file.write(text.encode())


def check_writable(folder: Path) -> None:
    """Fail now if `folder` could not be made or written to. This leaves nothing behind."""
    with _writing(folder):
        existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        tempfile.TemporaryFile(dir=existing).close()


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror or error}. What was saved before is intact"
        raise OSError(error.errno, cause) from error


class LateErrors(io.FileIO):
    """A view of an open file that holds back a failed write until the `with` block ends.

    HDF5 crashes the process if a write fails under it.
    """

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file.fileno(), "r+", closefd=False)
        self._error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: Any = None) -> int:
        return size if self._error else super().truncate(size)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._error:
            raise self._error


def remove_abandoned_drafts(folder: Path) -> None:
    """Clear up after killed processes. A recent draft may be a live process's."""
    for draft in folder.glob(".*.draft"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                draft.unlink()
