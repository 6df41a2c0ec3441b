"""Refusing a study that is too large, before it starts."""

import psutil

from jaxrl_tab.core.errors import ConfigError

MOST_RUNS = 10**8


def check_memory(needed: int) -> None:
    """Refuse a study whose `needed` bytes exceed this machine's memory."""
    if needed > (available := psutil.virtual_memory().total):
        raise ConfigError(
            f"the result needs {needed / 1e9:,.1f} GB, and this machine has "
            f"{available / 1e9:.1f} GB; use fewer bins, seeds or settings, or keep no weights"
        )
