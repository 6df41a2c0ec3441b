"""Optional dependencies."""

import importlib
from typing import Any

from jaxrl_tab.core.errors import ConfigError


def import_extra(module: str, extra: str | None = None) -> Any:
    """Import `module`, or say what is missing and how to install the extra that brings it."""
    requirement = f'"jaxrl-tab[{extra or module}]"'
    try:
        return importlib.import_module(module)
    except (ImportError, AttributeError) as error:  # the second, from a release for an older JAX
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise ConfigError(
                f"{module} is not installed; run: pip install {requirement}"
            ) from None
        raise ConfigError(
            f"{module} is installed, but importing it fails: {error}. Install what it lacks, "
            f"or get releases that fit together: pip install --upgrade {requirement}"
        ) from error
