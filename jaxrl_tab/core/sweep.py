"""The marker that turns a field into a dimension of a study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.errors import ConfigError


@dataclass(frozen=True, eq=False)
class Sweep:
    """Values to try for one field. Without `labels`, each value is its own label."""

    values: tuple[Any, ...]
    labels: tuple[Any, ...] | None = None


def sweep(values: Iterable[Any] | Mapping[Any, Any]) -> Any:
    """Try each of `values` in a field. A mapping labels them, as components and arrays need."""
    if isinstance(values, Mapping):
        return Sweep(tuple(values.values()), tuple(values))
    if isinstance(values, np.ndarray | jax.Array):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ConfigError(f"sweep: needs a list of values or a mapping of labels, got {values!r}")
    return Sweep(tuple(values))
