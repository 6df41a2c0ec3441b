"""What a run's bits depend on besides its settings and its program."""

import contextlib
import os
import platform
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np

from jaxrl_tab.core import version
from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.engines.identity import jax_settings

NUMERICS = "numerics version"


def conditions(xla_device: Any = None) -> dict[str, str]:
    """What is known to change the bits. XLA's are also tied to its release and its device."""
    found = {
        NUMERICS: str(version.NUMERICS),
        "precision": jnp.result_type(float).name,
        "matrix precision": str(jax.default_matmul_precision.value or "default"),
    }
    if xla_device is not None:
        found["device"] = f"{xla_device.device_kind} on {platform.machine()}"
        found |= {"JAX version": jax.__version__, "jaxlib version": jaxlib.__version__}
    return found


def versions() -> dict[str, str]:
    found = {"jaxrl_tab": version.VERSION, "JAX": jax.__version__, "NumPy": np.__version__}
    return found | {"Python": platform.python_version()}


def software() -> dict[str, str]:
    """What should not change the bits. If it has changed, a folder makes sure."""
    return versions() | {"settings": digest_of(f"{jax_settings()}{os.environ.get('XLA_FLAGS')}")}


@contextlib.contextmanager
def as_under(conditions: Mapping[str, str]) -> Iterator[None]:
    """Take on the precision of some other process."""
    products = conditions.get("matrix precision", "default")
    with (
        jax.enable_x64(conditions.get("precision") == "float64"),
        jax.default_matmul_precision(None if products == "default" else products),
    ):
        yield
