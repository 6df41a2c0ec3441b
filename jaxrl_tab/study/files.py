"""Writing a file so that it is either whole or absent."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ABANDONED_AFTER_SECONDS = 3600


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` only once all of it is on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror or error}. What was saved before is intact"
        raise OSError(error.errno, cause) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Clear up after killed processes. A recent draft may be a live process's."""
    for draft in folder.glob(".*.draft"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                draft.unlink()
