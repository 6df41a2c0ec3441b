"""The command line."""

import gc
import sys

from jaxrl_tab.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    """Run `app` as a process of its own."""
    # Imports and tracing make millions of lasting objects, which the collector would keep walking.
    gc.set_threshold(2_000_000, 50, 100)
    # Arrows and Greek letters are in few other encodings, and a listed study file must be UTF-8.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jaxrl-tab")
    finally:
        gc.freeze()
