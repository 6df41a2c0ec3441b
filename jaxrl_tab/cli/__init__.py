"""The command line."""

import gc

from jaxrl_tab.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    """Run `app` as a process of its own."""
    # Imports and tracing make millions of lasting objects, which the collector would keep walking.
    gc.set_threshold(2_000_000, 50, 100)
    try:
        app(prog_name="jaxrl-tab")
    finally:
        gc.freeze()
