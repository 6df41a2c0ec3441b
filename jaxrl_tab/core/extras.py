"""Optional dependencies."""

import importlib
from typing import Any

from jaxrl_tab.core.errors import ConfigError


def import_extra(module: str, extra: str | None = None) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        command = f'pip install "jaxrl-tab[{extra or module}]"'
        raise ConfigError(f"{module} is not installed; run: {command}") from None
